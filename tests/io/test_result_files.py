"""Results read back as labels, and never replace a user's work."""

import csv
import errno
import io
import itertools
import json
import os
import pickle
import shutil
import stat
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import label_samples as samples
import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from label_samples import NAMES, TRUTH, contents, truth
from PIL import Image

from covcascade.atomic import replacing
from covcascade.detections import Detections
from covcascade.errors import InputError
from covcascade.io.inputs import collect_inputs
from covcascade.io.labels import read_labels
from covcascade.io.results import ImageResult, check_output, claim_output, write_results, write_table
from covcascade.io.tables import unmarked, write_rows
from covcascade.io.video import video_writer
from covcascade.models import SHIPPED

OUTPUTS = [("out.json", None), ("out.csv", None), ("out", "yolo"), ("out", "labelme"), ("out", "imagej")]
each_output = pytest.mark.parametrize(("name", "format"), OUTPUTS)
each_folder_format = pytest.mark.parametrize("format", ["yolo", "labelme", "imagej", "masks", "geojson"])


@pytest.fixture
def images(tmp_path):
    samples.save_images(tmp_path / "photos")
    return tmp_path / "photos"


def detect(*inputs, names=tuple(NAMES), shift=0.0):
    """The true boxes of a sample image, or one box in any other picture."""
    for source in pickle.loads(pickle.dumps(collect_inputs(inputs).sources)):
        for frame, pixels in source.frames():
            objects = TRUTH.get(source.path.name, [((2, 3, 12.5, 13), "white")])
            boxes = np.reshape([box for box, _ in objects], (-1, 4)).astype(np.float32) + shift
            classes = np.array([NAMES.index(label) for _, label in objects], int)
            found = Detections(boxes, np.full(len(boxes), 0.9, np.float32), classes, names)
            yield ImageResult(source.name, source.path, source.image_id, frame, *pixels.shape[:2], found)


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@each_output
def test_an_export_trains_again(images, tmp_path, name, format):
    output = tmp_path / "deep" / "down" / name
    write_results(output, detect(images, shift=1), format)
    write_results(output, detect(images), format)
    expected = {image: objects for image, objects in truth().items() if objects or name != "out.json"}
    assert contents(read_labels(output)) == expected


@each_output
@pytest.mark.parametrize("names", [("007", "=1+1"), ("no", 'a, "b"/ø #2'), ("'x", "type 2")])
def test_class_names_survive(images, tmp_path, name, format, names):
    write_results(tmp_path / name, detect(images, names=names), format)
    assert [label for _, label in contents(read_labels(tmp_path / name))["a ø.png"]] == list(names)


@each_output
def test_frames_photos_and_equal_names_train_again_on_the_same_pixels(tmp_path, name, format):
    inputs = tmp_path / "in"
    samples.save_images(inputs / "1", ["x.png", "x.bmp"])
    samples.save_images(inputs / "2", ["y.png", "x.png"])
    tifffile.imwrite(inputs / "stack.tif", np.arange(1600, dtype=np.uint16).reshape(2, 20, 40))
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.open(inputs / "1" / "x.png").save(inputs / "turned.jpg", exif=exif)
    with video_writer(inputs / "clip.mp4", 10) as write:
        for level in (50, 200):
            write(np.full((32, 48, 3), level, np.uint8))
    write_results(tmp_path / name, detect(inputs), format)

    def summaries(pictures):
        return sorted((picture.shape, round(picture.mean(), 1)) for picture in pictures)

    scenes = read_labels(tmp_path / name).scenes
    searched = [pixels for source in collect_inputs([inputs]).sources for _, pixels in source.frames()]
    assert summaries(scene.load() for scene in scenes) == summaries(searched)
    np.testing.assert_allclose([scene.boxes for scene in scenes], [[[2, 3, 12.5, 13]]] * 9, atol=1e-4)


@pytest.mark.parametrize("format", ["labelme", "imagej"])
def test_labels_can_go_beside_the_images(images, format):
    write_results(images, detect(images), format)
    assert len(list(images.glob("*.png"))) == 3
    assert contents(read_labels(images)) == truth()


def test_coco_results_keep_the_inputs_ids_and_load_in_pycocotools(tmp_path):
    from pycocotools.coco import COCO

    samples.save_images(tmp_path / "images")
    path = samples.coco(tmp_path)
    write_results(tmp_path / "out.json", detect(path), category_ids=collect_inputs([path]).category_ids)
    reference = COCO()
    reference.dataset = json.loads(path.read_text()) | {"annotations": []}
    reference.createIndex()
    found = reference.loadRes(str(tmp_path / "out.json")).anns.values()
    assert [(entry["image_id"], entry["category_id"]) for entry in found] == [(10, 7), (10, 8), (11, 7)]


def test_inputs_have_distinct_names_and_ids_and_fail_one_at_a_time(tmp_path, images):
    samples.save_images(tmp_path / "images")
    labels = samples.coco(tmp_path)
    (tmp_path / "images" / "b.png").unlink()
    inputs = collect_inputs([images, labels, images / "b.png"])
    assert [source.image_id for source in inputs.sources] == [13, 14, 15, 10, 11, 12]
    assert len({source.name for source in inputs.sources}) == 6
    assert {labels, images / "c.png"} <= inputs.protected
    with pytest.raises(InputError, match=r"b\.png: no such file"):
        next(inputs.sources[4].frames())


def test_no_output_means_csv_on_standard_output(images, capsys):
    write_results(None, detect(images))
    rows = list(csv.DictReader(capsys.readouterr().out.splitlines()))
    assert [(row["class"], row["score"]) for row in rows] == [
        ("red", "0.9"),
        ("white", "0.9"),
        ("red", "0.9"),
        ("", ""),
    ]


def test_the_library_leaves_standard_output_as_it_is(images, monkeypatch):
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), "latin-1"))
    write_results(None, detect(images))
    assert (sys.stdout.encoding, sys.stdout.errors) == ("latin-1", "strict")


@given(st.lists(st.text(), min_size=2, max_size=4))
def test_any_text_comes_back_from_a_table(cells):
    write_rows(file := io.StringIO(newline=""), cells, [])
    assert [list(map(unmarked, row)) for row in csv.reader(io.StringIO(file.getvalue(), newline=""))] == [
        cells
    ]


def test_a_table_keeps_text_as_text(tmp_path):
    active = ["=A1", "-x", "@x", "007", "1e5", "3/4", "SEPT2", "TRUE"]
    write_table(
        tmp_path / "t.csv", ["name", "value"], [(name, -1.5) for name in [*active, "1.png", "marker2"]]
    )
    rows = list(csv.reader((tmp_path / "t.csv").read_text().splitlines()))[1:]
    assert rows == [[name, "-1.5"] for name in [*(f"'{name}" for name in active), "1.png", "marker2"]]


@each_output
def test_corrected_results_are_never_replaced(images, tmp_path, name, format):
    write_results(tmp_path / name, detect(images), format)
    corrected = {"yolo": "out/labels/b.txt", "labelme": "out/b.json", "imagej": "out/b.zip", None: name}[
        format
    ]
    with (tmp_path / corrected).open("ab") as file:
        file.write(b"\n")
    before = snapshot(tmp_path)
    with pytest.raises(InputError, match="will not overwrite"):
        check_output(tmp_path / name, format=format)
    with pytest.raises(InputError, match="will not overwrite"):
        write_results(tmp_path / name, detect(images, shift=1), format)
    assert snapshot(tmp_path) == before


def test_an_export_never_replaces_a_different_image_of_the_same_name(images, tmp_path):
    samples.save_images(tmp_path / "out", ["b.png"])
    before = snapshot(tmp_path)
    write_results(tmp_path / "out", detect(images), "labelme")
    assert before.items() <= snapshot(tmp_path).items()
    assert contents(read_labels(tmp_path / "out"))["photos_b.png"] == truth()["b.png"]


@each_folder_format
@pytest.mark.parametrize("later", ["a.png", "a.jpg", "A.jpg", "a.tif"])
def test_a_later_export_adds_a_namesake_and_leaves_the_earlier_picture_its_labels(tmp_path, format, later):
    first, second, output = tmp_path / "1" / "a.jpg", tmp_path / "2" / later, tmp_path / "out"
    for path, level in ((first, 50), (second, 200)):
        path.parent.mkdir()
        Image.new("L", (40, 30), level).save(path)
    write_results(output, detect(first), format)
    before = {path: content for path, content in snapshot(output).items() if path.name[0] != "."}
    for _ in range(2):
        write_results(output, detect(second, shift=5), format)
    assert before.items() <= snapshot(output).items()
    pictures = [path for path in snapshot(output) if path.suffix[1:] in ("png", "jpg", "tif")]
    assert sorted(path.stem.lower() for path in pictures if path.parent.name != "masks") == ["2_a", "a"]


@each_folder_format
def test_pictures_that_would_share_a_label_file_are_refused_before_the_search(tmp_path, format):
    samples.save_images(tmp_path / "images", ["a.png", "a.bmp"])
    with pytest.raises(InputError, match=r"a\.bmp would share its label file"):
        check_output(tmp_path, format=format, pictures=[tmp_path / "images" / "a.png"])


@pytest.mark.parametrize(
    ("format", "name"),
    [("yolo", "labels/b.txt"), ("yolo", "data.yaml"), ("labelme", "b.json"), ("geojson", "b.geojson")],
)
def test_an_empty_label_file_is_a_users_label(tmp_path, format, name):
    samples.write(tmp_path / "out" / name, "")
    for output, kind in ((tmp_path / "out", format), (tmp_path / "out" / name, "csv")):
        with pytest.raises(InputError, match="will not overwrite"):
            check_output(output, format=kind)


@pytest.mark.parametrize("name", ["my.model", "my.json", "my"])
def test_only_a_model_replaces_a_model(tmp_path, name):
    path = shutil.copyfile(SHIPPED / "round.model", tmp_path / name)
    with pytest.raises(InputError, match="it is a model"):
        write_results(path, [], "csv")
    with pytest.raises(InputError, match="it is a model"):
        check_output(path)
    with pytest.raises(InputError, match="it is a model"), claim_output(path):
        pass
    with claim_output(path, model=True):
        assert path.read_bytes() == (SHIPPED / "round.model").read_bytes()


@each_folder_format
def test_a_folder_with_labels_in_another_format_gets_no_export(tmp_path, format):
    samples.save_images(tmp_path / "images")
    samples.csv_corners(tmp_path)
    with pytest.raises(InputError, match="holds labels"):
        check_output(tmp_path, format=format)


def test_a_corrected_export_gets_no_second_one_in_another_format(images):
    write_results(images, detect(images), "labelme")
    check_output(images, format="imagej")
    (images / "b.json").write_text((images / "b.json").read_text() + " ")
    with pytest.raises(InputError, match=r"b\.json: will not overwrite"):
        check_output(images, format="imagej")


@each_folder_format
def test_an_export_among_the_inputs_is_not_searched_by_the_next_run(images, format):
    write_results(images / "review", detect(images), format)
    assert [source.path.parent for source in collect_inputs([images]).sources] == [images] * 3
    assert len(collect_inputs([images / "review"]).sources) >= 3


@each_output
def test_a_second_run_to_an_output_is_refused_until_the_first_ends(images, tmp_path, name, format):
    def second_run():
        with ThreadPoolExecutor(1) as pool:
            pool.submit(write_results, tmp_path / "link" / name, detect(images, shift=1), format).result()

    def first_run():
        for result in detect(images):
            yield result
            with pytest.raises(InputError, match="another run is writing it"):
                second_run()

    (tmp_path / "link").symlink_to(tmp_path)
    write_results(tmp_path / name, first_run(), format)
    assert contents(read_labels(tmp_path / name))["b.png"] == truth()["b.png"]
    second_run()
    assert not list(tmp_path.glob(".*.lock"))


def test_a_drive_without_locks_is_written_to(images, tmp_path, monkeypatch):
    def refuse(*_):
        raise OSError(errno.ENOLCK, "No locks available")

    monkeypatch.setattr(pytest.importorskip("fcntl"), "flock", refuse)
    write_results(tmp_path / "out.csv", detect(images))
    assert contents(read_labels(tmp_path / "out.csv")) == truth()


@pytest.mark.parametrize("stop", [KeyboardInterrupt, SystemExit])
def test_a_stop_while_files_are_moved_leaves_the_folder_wholly_new(images, tmp_path, monkeypatch, stop):
    write_results(tmp_path / "out", detect(images, shift=1), "yolo")
    move, calls = Path.replace, itertools.count()

    def interrupted(path, target):
        is_final = "partial" not in str(target)
        if is_final and next(calls) % 3 == 0:
            raise stop
        move(path, target)
        if is_final:
            raise stop
        return target

    monkeypatch.setattr(Path, "replace", interrupted)
    with pytest.raises(stop):
        write_results(tmp_path / "out", detect(images), "yolo")
    assert contents(read_labels(tmp_path / "out")) == truth()


def test_yolo_labels_of_other_classes_are_not_mixed_in(images, tmp_path):
    write_results(tmp_path / "out", detect(images), "yolo")
    with pytest.raises(InputError, match="other classes"):
        write_results(tmp_path / "out", detect(images / "b.png", names=("cat", "dog")), "yolo")
    early = partial(check_output, tmp_path / "out", format="yolo", class_names=("cat", "dog"))
    with pytest.raises(InputError, match="other classes"):
        early(pictures=[images / "b.png"])
    early(pictures=list(images.iterdir()))


def test_forbidden_and_unwritable_outputs(images, tmp_path):
    model = samples.write(tmp_path / "a.model", "model")
    (tmp_path / "link.model").symlink_to(images / "b.png")
    for path in (
        images / "b.png",
        samples.coco(tmp_path),
        samples.csv_corners(tmp_path),
        tmp_path / "link.model",
    ):
        with pytest.raises(InputError, match="will not overwrite"):
            check_output(path)
    for path, cause in ((model, "is an input"), (images, "a folder"), (model / "a.csv", "cannot write")):
        with pytest.raises(InputError, match=cause):
            check_output(path, [model])
    with pytest.raises(InputError, match=r"\.json, \.csv"):
        write_results(tmp_path / "out.xlsx", [])


def test_a_results_list_without_file_names_is_replaceable_and_is_no_labels(images, tmp_path):
    path = samples.write(tmp_path / "out.json", '[{"image_id": 1, "bbox": [1, 2, 3, 4], "score": 0.5}]')
    with pytest.raises(InputError, match="results list"):
        read_labels(path)
    write_results(path, detect(images))
    assert len(json.loads(path.read_text())) == 3


@each_output
def test_an_interrupt_leaves_earlier_results_whole(images, tmp_path, name, format):
    def interrupted():
        yield from detect(images, shift=1)
        raise KeyboardInterrupt

    write_results(tmp_path / name, detect(images), format)
    before = snapshot(tmp_path)
    with pytest.raises(KeyboardInterrupt):
        write_results(tmp_path / name, interrupted(), format)
    assert snapshot(tmp_path) == before


@each_output
def test_a_full_disk_leaves_earlier_results_whole(images, tmp_path, name, format):
    resource = pytest.importorskip("resource")
    write_results(tmp_path / name, detect(images), format)
    before, results = snapshot(tmp_path), list(detect(images, shift=1))
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, limits[1]))
    try:
        with pytest.raises(InputError, match="cannot write it"):
            write_results(tmp_path / name, results, format)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert snapshot(tmp_path) == before


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions and pipes")
def test_replacing_keeps_permissions_and_writes_through_a_pipe(tmp_path):
    path = samples.write(tmp_path / "a", "old")
    path.chmod(0o640)
    with replacing(path) as draft:
        draft.write_text("new")
    assert (path.read_text(), stat.S_IMODE(path.stat().st_mode)) == ("new", 0o640)
    reader, writer = os.pipe()
    write_results(f"/dev/fd/{writer}", [], "coco")
    os.close(writer)
    with open(reader) as pipe:
        assert json.load(pipe) == []


def test_an_export_can_be_moved(images, tmp_path):
    write_results(tmp_path / "out", detect(images), "yolo")
    shutil.rmtree(images)
    assert contents(read_labels((tmp_path / "out").rename(tmp_path / "moved"))) == truth()
