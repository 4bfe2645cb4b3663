"""`measure`, on pictures whose answers are known."""

import csv
import subprocess
import sys
import tracemalloc
from html.parser import HTMLParser

import bright_boxes
import numpy as np
import pytest
import tifffile
from bright_boxes import BrightBoxes, picture_of, row_of
from PIL import Image
from skimage import data
from typer.testing import CliRunner

import covcascade
from covcascade.applications.measuring.distribution import Distribution
from covcascade.applications.measuring.measurements import Measurements
from covcascade.applications.measuring.report import summary_rows
from covcascade.applications.measuring.search import measured
from covcascade.cli import app
from covcascade.detections import Detections
from covcascade.errors import InputError
from covcascade.io.results import ImageResult
from covcascade.io.video import read_video, video_writer

BUBBLES = [(10, 10, 20, 20), (30, 10, 50, 30), (0, 40, 16, 56)]


def read_rows(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def column(rows, name):
    return [float(row[name]) if row[name] else None for row in rows]


def save_tiff(path, image, pixel=(1, 1), unit="um", axes="YX"):
    resolution = (1 / pixel[0], 1 / pixel[1])
    tifffile.imwrite(path, image, imagej=True, resolution=resolution, metadata={"unit": unit, "axes": axes})


def survey_of(pictures, shape=(100, 100)):
    measurements = Measurements()
    for found in pictures:
        measurements.add(
            ImageResult("a", None, 1, None, *shape, measured(found, np.zeros(shape, np.uint8), None))
        )
    return measurements


def test_files_of_every_kind_make_one_table(tmp_path):
    folder, plain = tmp_path / "in", picture_of(BUBBLES)
    folder.mkdir()
    save_tiff(folder / "a.tif", plain, (0.5, 2))
    channels = np.stack([plain.astype(np.uint16), np.full(plain.shape, 60001, np.uint16)])
    save_tiff(folder / "b.tif", channels, (250, 250), "nm", "CYX")
    save_tiff(folder / "c.tif", np.stack([row_of(2), row_of(0)]), axes="TYX")
    Image.fromarray(plain).save(folder / '=d, "e".png')
    (folder / "f.png").write_bytes(b"damaged")
    done = covcascade.measure(BrightBoxes(), folder, tmp_path / "out")
    objects, images, summary = (
        read_rows(tmp_path / "out" / f"{n}.csv") for n in ("objects", "images", "summary")
    )
    assert [row["filename"] for row in images] == ['\'=d, "e".png', "a.tif", "b.tif", "c.tif", "c.tif"]
    assert column(images, "count") == [3, 3, 3, 2, 0] and column(images, "frame")[2:] == [None, 0, 1]
    assert column(images, "d50")[-1] is None and column(images, "image_area")[1] == 64 * 96
    assert column(objects, "diameter") == pytest.approx([10, 20, 16, 10, 20, 16, 2.5, 5, 4, 8, 8])
    assert column(objects, "aspect_ratio")[3:6] == pytest.approx([4] * 3)
    assert column(objects, "x")[3:6] == [15, 40, 8] and column(objects, "id")[:4] == [1, 2, 3, 1]
    assert [(row["cut"], row["unit"]) for row in objects[1:4]] == [
        ("false", "px"),
        ("true", "px"),
        ("false", "µm"),
    ]
    assert column(objects, "intensity_mean_2") == [None] * 6 + [60001] * 3 + [None] * 2
    assert [(row["unit"], row["images"], row["count"]) for row in summary] == [
        ("px", "1", "3"),
        ("µm", "4", "8"),
    ]
    assert list(done.objects) == list(objects[0]) and list(done.images) == list(images[0])
    assert done.objects["area"] == pytest.approx(column(objects, "area"))
    assert len(done.failures) == 1 and "1 of the pictures" in done.notes[-1]
    assert len(list((tmp_path / "out/overlays").glob("*.png"))) == 5


@pytest.mark.parametrize(
    ("options", "diameter", "unit"),
    [
        ({"unit": "nanometres"}, 5000, "nm"),
        ({"pixel_size": 3}, 30, "µm"),
        ({"pixel_size": (1, 4), "unit": "cubit"}, 20, "cubit"),
    ],
)
def test_a_given_pixel_size_or_unit_decides(options, diameter, unit, tmp_path):
    save_tiff(tmp_path / "a.tif", picture_of(BUBBLES), (0.5, 0.5))
    objects = covcascade.measure(BrightBoxes(), tmp_path / "a.tif", **options).objects
    assert (objects["diameter"][0], objects["unit"][0]) == (pytest.approx(diameter), unit)
    assert len(list(tmp_path.iterdir())) == 1


@pytest.mark.parametrize(
    ("inputs", "options", "message"),
    [
        ("a.png", {"unit": "cubit"}, "converted to"),
        ("a.png", {"pixel_size": -2}, "above 0"),
        (np.zeros((9, 9)), {}, "found.measure"),
    ],
)
def test_bad_arguments_are_refused(inputs, options, message):
    with pytest.raises(InputError, match=message):
        covcascade.measure(BrightBoxes(), inputs, **options)


def test_slender_objects_get_their_length_and_width_in_the_summary(tmp_path):
    Image.fromarray(picture_of([(10, 10, 40, 20), (50, 10, 60, 40)])).save(tmp_path / "rods.png")
    Image.fromarray(picture_of(BUBBLES)).save(tmp_path / "discs.png")
    rods, discs = (
        covcascade.measure(BrightBoxes(), tmp_path / name, pixel_size=2) for name in ("rods.png", "discs.png")
    )
    shown = dict(zip(*summary_rows(rods), strict=True))
    assert [float(shown["Length"]), float(shown["Width"])] == pytest.approx([60, 20], rel=0.01)
    assert "Length" not in summary_rows(discs)[0]


def test_a_note_warns_of_a_few_objects_that_outweigh_the_rest(tmp_path):
    Image.fromarray(picture_of(BUBBLES)).save(tmp_path / "field.png")
    assert not any("fill" in note for note in covcascade.measure(BrightBoxes(), tmp_path).notes)
    Image.fromarray(picture_of([(6, 6, 90, 58)])).save(tmp_path / "close-up.png")
    assert any("1 of 3 whole" in note for note in covcascade.measure(BrightBoxes(), tmp_path).notes)


def test_a_videos_frames_are_measured_and_drawn_at_their_own_size(tmp_path):
    with video_writer(tmp_path / "a.mp4", 4) as write:
        for count in (2, 0, 3):
            write(np.dstack([row_of(count)] * 3))
    done = covcascade.measure(BrightBoxes(), tmp_path / "a.mp4", tmp_path / "out")
    assert done.images["count"].tolist() == [2, 0, 3] and done.objects["frame"].tolist() == [0, 0, 2, 2, 2]
    assert [frame.shape for frame in read_video(tmp_path / "out/overlays/a.mp4")] == [(64, 96, 3)] * 3


def test_the_report_is_self_contained_and_keeps_names_as_text(tmp_path):
    detector = BrightBoxes()
    detector.class_names = ("<script>a", "<script>b")
    for name, boxes in (("<script>.png", BUBBLES), ("empty.png", [])):
        Image.fromarray(picture_of(boxes)).save(tmp_path / name)
        covcascade.measure(detector, tmp_path / name, tmp_path / "out", pixel_size=2, unit="<script>")
        tags, parser, text = [], HTMLParser(), (tmp_path / "out/report.html").read_text("utf-8")
        parser.handle_starttag = lambda tag, attributes, tags=tags: tags.append((tag, dict(attributes)))
        parser.feed(text)
        assert "<script" not in text and "&lt;script&gt;b" in text and "nan" not in text.split("base64")[0]
        assert [each["src"][:11] for _, each in tags if "src" in each] == ["data:image/"]
        assert ("Diameter (&lt;script&gt;)" in text) == bool(boxes)


def test_small_objects_are_enlarged_and_a_large_picture_gets_a_close_up(tmp_path):
    for name, shape in (("small.png", (64, 96)), ("wide.png", (64, 3000))):
        Image.fromarray(picture_of(BUBBLES, shape)).save(tmp_path / name)
    covcascade.measure(BrightBoxes(), tmp_path.glob("*.png"), tmp_path / "out")
    assert covcascade.read_image(tmp_path / "out/overlays/small.png").shape == (128, 192, 3)
    report = (tmp_path / "out/report.html").read_text("utf-8")
    assert "A part of wide.png" in report and "A part of small.png" not in report


def test_a_stopped_run_goes_on_to_the_same_tables(tmp_path, monkeypatch):
    paths = [tmp_path / f"{count}.tif" for count in range(4)]
    for count, path in enumerate(paths):
        save_tiff(path, row_of(count), (0.5, 0.5))
    covcascade.measure(BrightBoxes(), paths, tmp_path / "whole")
    add = Measurements.add

    def stopping(self, result):
        if result.name == "2.tif":
            raise KeyboardInterrupt
        add(self, result)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Measurements, "add", stopping)
        covcascade.measure(BrightBoxes(), paths, tmp_path / "resumed", jobs=1)
    bright_boxes.searched.clear()
    covcascade.measure(BrightBoxes(), paths, tmp_path / "resumed", jobs=1)
    assert len(bright_boxes.searched) == 1
    for name in ("objects.csv", "images.csv", "summary.csv"):
        assert (tmp_path / "resumed" / name).read_bytes() == (tmp_path / "whole" / name).read_bytes()


def test_area_fraction_counts_overlaps_once_and_only_where_there_is_data():
    boxes = np.array([[20.0, 20, 80, 80], [20, 20, 80, 80], [120, 20, 180, 80], [20, 20, 80, 80]])
    image = np.zeros((100, 200))
    image[:, 150:] = np.nan
    found = measured(Detections(boxes, np.ones(4), np.array([0, 0, 0, 1]), ("a", "b")), image, None)
    measurements = Measurements()
    measurements.add(ImageResult("a", None, 1, None, 100, 200, found))
    summary, disc = measurements.summary, np.pi * 30**2 / 15_000
    assert summary["class"].tolist() == ["all", "a", "b"] and measurements.images["count_b"].tolist() == [1]
    assert summary["area_fraction"] == pytest.approx([1.5 * disc, 1.5 * disc, disc], rel=0.01)
    assert summary["density"] * 15_000 == pytest.approx([4, 3, 1])


def test_the_frames_bias_against_large_objects_is_corrected():
    """Discs of a known distribution fall anywhere on a plane, of which each frame shows a part."""
    rng = np.random.default_rng(0)
    diameters = rng.triangular(4, 10, 70, (15, 3000, 1))
    centres = rng.uniform(-40, 140, (15, 3000, 2))
    frames = np.concatenate([centres - diameters / 2, centres + diameters / 2], axis=2).clip(0, 100)
    got = survey_of(Detections.of_boxes(boxes[(boxes[:, 2:] > boxes[:, :2]).all(axis=1)]) for boxes in frames)
    true = np.sort(diameters.ravel())
    by_volume = true[np.searchsorted(np.cumsum(true**3) / np.sum(true**3), [0.1, 0.5, 0.9])]
    expected = [
        *np.percentile(true, [10, 50, 90]),
        *by_volume,
        np.sum(true**3) / np.sum(true**2),
        3000 / 180**2,
    ]
    names = ("d10", "d50", "d90", "dv10", "dv50", "dv90", "sauter_mean", "corrected_density")
    assert [got.summary[name].item() for name in names] == pytest.approx(expected, rel=0.03)
    assert np.percentile(got.objects["diameter"][~got.objects["cut"]], 90) < 0.87 * expected[2]


@pytest.mark.parametrize("count", [7, 300_000])
def test_percentiles_equal_numpys_however_many_values_were_pooled(count):
    values, pooled = np.random.default_rng(0).lognormal(3, 1, count).round() + 1, Distribution()
    for part in np.array_split(values, 7):
        pooled.add(part, np.ones(len(part)))
    shares = np.linspace(0, 1, 21)
    assert pooled.percentiles(shares) == pytest.approx(np.quantile(values, shares, method="hazen"), rel=3e-4)


def test_memory_does_not_grow_with_the_batch():
    corners = np.random.default_rng(0).uniform(5, 50, (10_000, 2))
    found = measured(Detections.of_boxes(np.c_[corners, corners * 1.5]), np.zeros((100, 100), np.uint8), None)
    measurements, held = Measurements(), []
    tracemalloc.start()
    for _ in range(44):
        measurements.add(ImageResult("a", None, 1, None, 100, 100, found))
        held.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert max(held[33:]) < 1.1 * max(held[11:22])


def test_the_command_measures_a_photograph_of_coins(tmp_path):
    Image.fromarray(data.coins()).save(tmp_path / "coins.png")
    words = ["measure", "round", str(tmp_path / "coins.png"), "-o", str(tmp_path / "out"), "--unit", "mm"]
    done = CliRunner().invoke(app, [*words, "--pixel-size", "0.5x0.5"])
    assert done.exit_code == 0 and "D50" in done.stdout
    diameters = column(read_rows(tmp_path / "out/objects.csv"), "diameter")
    assert len(diameters) == 24 and 16 < min(diameters) < max(diameters) < 35
    assert CliRunner().invoke(app, [*words, "--pixel-size", "1,5"]).exit_code == 2


def test_the_table_of_objects_loads_no_compiler():
    code = "import sys, covcascade.detections; assert 'numba' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)
