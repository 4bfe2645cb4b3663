import itertools
import json
import shutil
import sqlite3
from contextlib import ExitStack, closing
from dataclasses import asdict, replace
from functools import partial

import bright_boxes
import numpy as np
import pytest
import tifffile
from bright_boxes import BrightBoxes, row_of
from PIL import Image
from scipy import ndimage

import covcascade
from covcascade import synthetic
from covcascade.applications.batch import Batch
from covcascade.applications.batch.journal import journal_path
from covcascade.applications.measuring.search import MeasuringSearch
from covcascade.applications.search import Search
from covcascade.errors import InputError
from covcascade.geometry.outlines import Outlines
from covcascade.io.labels.builder import pixel_size_of
from covcascade.io.video import read_video, video_writer

SEARCH = Search(BrightBoxes())


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "images").mkdir()
    for count in range(6):
        Image.fromarray(row_of(count)).save(tmp_path / "images" / f"{count}.png")
    return tmp_path / "images"


@pytest.fixture
def clip(tmp_path):
    with video_writer(tmp_path / "clip.mp4", 10) as write:
        for count in range(6):
            write(np.dstack([row_of(count)] * 3))
    return tmp_path / "clip.mp4"


def counts(batch, output=None):
    bright_boxes.searched.clear()
    with batch.running(output) as results:
        return [len(result.detections) for result in results]


def stop_after(count, batch, output):
    with pytest.raises(KeyboardInterrupt), batch.running(output) as results:
        list(itertools.islice(results, count))
        raise KeyboardInterrupt


@pytest.mark.parametrize("jobs", [1, 3])
def test_images_stacks_and_videos_come_in_order(folder, clip, tmp_path, jobs):
    tifffile.imwrite(tmp_path / "stack.tif", np.stack([row_of(2), row_of(1)]), photometric="minisblack")
    with Batch(SEARCH, [folder, tmp_path / "stack.tif", clip], jobs=jobs).running() as results:
        seen = [(result.frame, len(result.detections)) for result in results]
    assert seen == [*((None, n) for n in range(6)), (0, 2), (1, 1), *((n, n) for n in range(6))]


def test_frames_are_searched_only_as_results_are_taken(clip):
    bright_boxes.searched.clear()
    with Batch(SEARCH, [clip], jobs=1).running() as results:
        next(results)
        assert len(bright_boxes.searched) == 1


def test_bad_inputs_are_named_and_the_rest_finish(folder):
    (folder / "2.png").write_bytes((folder / "2.png").read_bytes()[:60])
    (folder / "9.tif").write_bytes(b"")
    (folder / "9.mp4").write_bytes(b"not a video")
    (folder / "9.dm4").write_bytes(b"a picture in a format that is not read")
    batch = Batch(SEARCH, [folder])
    assert counts(batch) == [0, 1, 3, 4, 5]
    assert [failure.split(": ")[0] for failure in batch.failures] == [
        str(folder / name) for name in ("2.png", "9.dm4", "9.mp4", "9.tif")
    ]


def test_a_batch_with_no_good_input_fails_and_leaves_no_journal(tmp_path):
    with pytest.raises(InputError, match="none of the 2 inputs"):
        counts(Batch(SEARCH, [tmp_path / "a.png", tmp_path / "b.png"]), tmp_path / "out.csv")
    assert not list(tmp_path.iterdir())


def test_a_stopped_batch_goes_on_and_then_removes_its_journal(folder, tmp_path):
    output = tmp_path / "out.csv"
    stop_after(4, Batch(SEARCH, [folder]), output)
    assert counts(Batch(SEARCH, [folder]), output) == list(range(6))
    assert len(bright_boxes.searched) == 2
    assert not journal_path(output).exists()


def test_an_image_that_changed_since_is_searched_again(folder, tmp_path):
    stop_after(4, Batch(SEARCH, [folder]), tmp_path / "out.csv")
    Image.fromarray(row_of(5)).save(folder / "1.png")
    assert counts(Batch(SEARCH, [folder]), tmp_path / "out.csv") == [0, 5, 2, 3, 4, 5]
    assert len(bright_boxes.searched) == 3


@pytest.mark.parametrize("other", [Search(BrightBoxes(1, 2)), Search(BrightBoxes(), min_size=20)])
def test_the_journal_of_another_model_or_option_is_not_used(folder, tmp_path, other):
    stop_after(4, Batch(SEARCH, [folder]), tmp_path / "out.csv")
    assert counts(Batch(other, [folder]), tmp_path / "out.csv") == [0] * 6


def test_a_damaged_journal_is_begun_again(folder, tmp_path):
    journal_path(tmp_path / "out.csv").write_bytes(b"damaged" * 100)
    assert counts(Batch(SEARCH, [folder]), tmp_path / "out.csv") == list(range(6))


def test_a_stopped_video_goes_on_to_a_whole_annotated_copy(clip, tmp_path):
    drawn, output = tmp_path / "drawn", tmp_path / "out.csv"
    stop_after(4, Batch(SEARCH, [clip], drawn), output)
    assert not list(drawn.iterdir())
    assert counts(Batch(SEARCH, [clip], drawn), output) == list(range(6))
    assert len(bright_boxes.searched) == 2
    colourful = [np.ptp(frame, axis=2).max() > 60 for frame in read_video(drawn / "clip.mp4")]
    assert colourful == [False] + [True] * 5


def test_overlays_never_replace_the_images(folder):
    with pytest.raises(InputError, match="will not overwrite"):
        Batch(SEARCH, [folder], overlays=folder)


def test_overlays_inside_the_input_folder_are_not_searched_by_the_next_run(folder):
    for _ in range(2):
        assert counts(Batch(SEARCH, [folder], overlays=folder / "drawn")) == list(range(6))
    assert sorted(path.name for path in (folder / "drawn").glob("*.png")) == [f"{n}.png" for n in range(6)]


def test_overlays_stay_in_their_folder_whatever_the_labels_call_an_image(folder, tmp_path):
    labels = tmp_path / "labels" / "set.json"
    labels.parent.mkdir()
    images = [{"id": 7, "file_name": "../images/1.png"}]
    labels.write_text(json.dumps({"images": images, "annotations": [], "categories": []}))
    assert counts(Batch(SEARCH, [labels], overlays=tmp_path / "drawn")) == [1]
    assert [path.name for path in (tmp_path / "drawn").rglob("*.png")] == ["1.png"]


def drawn_counts(folder):
    """The squares that each overlay shows, by its name."""
    files = (path for path in folder.rglob("*.png") if path.is_file())
    return {path.name: ndimage.label(np.array(Image.open(path))[24].max(axis=1) > 0)[1] for path in files}


def test_no_two_pictures_share_an_overlay(tmp_path):
    (folder := tmp_path / "in").mkdir()
    for count, name in enumerate(["a.bmp", "a.bmp.png", "A.bmp.png", "s.tif-0001.png"]):
        Image.fromarray(row_of(count)).save(folder / name)
    tifffile.imwrite(folder / "s.tif", np.stack([row_of(4), row_of(5)]), photometric="minisblack")
    for _ in range(2):
        counts(Batch(SEARCH, [folder], overlays=tmp_path / "drawn"))
        drawn = drawn_counts(tmp_path / "drawn")
        assert sorted(drawn.values()) == list(range(6)) and len(set(map(str.lower, drawn))) == 6


def test_a_later_run_keeps_the_overlay_of_another_picture_of_the_same_name(tmp_path):
    for day, count in (("monday", 1), ("tuesday", 2), ("monday", 3)):
        (tmp_path / day).mkdir(exist_ok=True)
        Image.fromarray(row_of(count)).save(tmp_path / day / "a.png")
        counts(Batch(SEARCH, [tmp_path / day], overlays=tmp_path / "drawn"))
    assert drawn_counts(tmp_path / "drawn") == {"a.png": 3, "a_2.png": 2}


def test_a_later_run_keeps_the_overlay_of_another_video_of_the_same_name(clip, tmp_path):
    (tmp_path / "later").mkdir()
    for source in (clip, shutil.copy(clip, tmp_path / "later"), clip):
        counts(Batch(SEARCH, [source], overlays=tmp_path / "drawn"))
    assert sorted(path.name for path in (tmp_path / "drawn").glob("*.mp4")) == ["clip.mp4", "clip_2.mp4"]


def test_a_real_model_that_has_been_used_goes_on_in_the_same_process(tmp_path):
    (folder := tmp_path / "images").mkdir()
    for scene in synthetic.micrographs(4, shape=(96, 128)).scenes:
        Image.fromarray(scene.load()).save(folder / scene.name)
    search, output = Search(covcascade.load("round")), tmp_path / "out.csv"
    stop_after(3, Batch(search, [folder]), output)
    batch = Batch(search, [folder])
    assert counts(batch, output) == counts(Batch(search, [folder])) and batch.objects
    assert batch.recalled == 3


class WholeTables(Search):
    def find(self, image, jobs=None):
        found = super().find(image, jobs)
        rows = np.arange(len(found))
        return replace(
            found,
            scores=found.scores.astype(np.float32),
            class_names=("\udcff",),
            outlines=Outlines.of(np.arange(6 * row) / 7 for row in rows),
            points=np.where(rows[:, None] % 2, found.boxes[:, :2], np.nan),
            columns={"row": rows, "cut": rows > 1},
            metadata={"unit": "µm"},
        )


def test_the_journal_keeps_the_whole_table(folder, tmp_path):
    search, output, runs = WholeTables(BrightBoxes()), tmp_path / "out.csv", []
    for _ in range(2):
        batch = Batch(search, [folder])
        with pytest.raises(KeyboardInterrupt), batch.running(output) as results:
            runs.append([result.detections for result in results])
            raise KeyboardInterrupt
    assert batch.recalled == 6
    for found, recalled in zip(*runs, strict=True):
        assert repr(found) == repr(recalled)
        np.testing.assert_equal(asdict(found), asdict(recalled))


@pytest.mark.parametrize("trouble", ["folder", "locked", "full"])
def test_a_journal_that_cannot_be_kept_does_not_stop_the_batch(folder, tmp_path, monkeypatch, trouble):
    output = tmp_path / "out.csv"

    class Full(sqlite3.Connection):
        def commit(self):
            raise sqlite3.OperationalError("database or disk is full")

    with ExitStack() as stack:
        if trouble == "folder":
            journal_path(output).mkdir()
        elif trouble == "locked":
            stack.enter_context(closing(sqlite3.connect(journal_path(output)))).execute("BEGIN EXCLUSIVE")
        else:
            monkeypatch.setattr(sqlite3, "connect", partial(sqlite3.connect, factory=Full))
        batch = Batch(SEARCH, [folder])
        assert counts(batch, output) == list(range(6))
    assert not batch.is_resumable


def test_lack_of_memory_is_named_as_that_and_the_rest_finish(folder):
    class Hungry(Search):
        def find(self, image, jobs=None):
            return super().find(image if image.any() else np.empty(2**60, np.uint8), jobs)

    batch = Batch(Hungry(BrightBoxes()), [folder])
    assert counts(batch) == [1, 2, 3, 4, 5]
    assert ["0.png: there is not enough memory" in failure for failure in batch.failures] == [True]


def test_each_file_is_searched_and_drawn_with_its_own_calibration_also_after_a_stop(tmp_path):
    seen = []

    class Noting(Search):
        def draw(self, image, found):
            seen.append(self.pixel_size)
            return np.dstack([image] * 3)

    (folder := tmp_path / "in").mkdir()
    for name, dots, pixels in (("a", 4, row_of(1)), ("b", 2, np.stack([row_of(1)] * 2))):
        metadata = {"unit": "um", "axes": "TYX"[-pixels.ndim :]}
        tifffile.imwrite(
            folder / f"{name}.tif", pixels, imagej=True, resolution=(dots, dots), metadata=metadata
        )
    Image.fromarray(row_of(1)).save(folder / "c.png")
    for _ in range(2):
        batch = Batch(Noting(BrightBoxes()), [folder], tmp_path / "drawn", jobs=1)
        stop_after(4, batch, tmp_path / "out.csv")
        shutil.rmtree(tmp_path / "drawn")
    assert seen == [0.25, 0.5, 0.5, None] * 2 and batch.recalled == batch.size_tally.total == 4


def test_each_series_of_a_file_has_its_own_magnification(tmp_path):
    with tifffile.TiffWriter(path := tmp_path / "a.ome.tif") as tiff:
        for size in (0.5, 2.0):
            tiff.write(row_of(1), metadata={"PhysicalSizeX": size, "PhysicalSizeY": size})
    batch = Batch(MeasuringSearch(BrightBoxes()), [path], jobs=1)
    with batch.running() as results:
        assert [result.detections.metadata["pixel"] for result in results] == [[0.5, 0.5], [2, 2]]
    table = tmp_path / "a.csv"
    table.write_text("file,frame,x,y,radius\na.ome.tif,0,9,9,4\na.ome.tif,1,9,9,4\n")
    assert list(map(pixel_size_of, covcascade.read_labels(table).scenes)) == [0.5, 2]
