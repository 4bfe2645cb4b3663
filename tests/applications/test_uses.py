"""The papers' three uses, on pictures whose answers are known."""

import csv
from functools import partial

import numpy as np
import pytest
import tifffile
from bright_boxes import BrightBoxes, picture_of, row_of
from PIL import Image

from covcascade.applications.batch import Batch
from covcascade.applications.heads import HEAD, PERSON, HeadSearch, link_heads, write_heads
from covcascade.applications.measuring.search import given_calibration
from covcascade.applications.polymers import BubbleSearch, PolymerRule, PolymerSurvey, polymer_errors
from covcascade.applications.search import Search
from covcascade.applications.vehicles import write_vehicles
from covcascade.detections import Detections
from covcascade.drawing import PALETTE
from covcascade.evaluation import evaluate
from covcascade.io.video import video_writer
from covcascade.scenes import LabelledSet, Scene

BUBBLES = [(10, 10, 20, 20), (30, 10, 50, 30), (0, 40, 16, 56)]


def read_rows(path):
    return list(csv.DictReader(path.read_text("utf-8").splitlines()))


def survey_of(folder, calibration=None, **rule):
    search = BubbleSearch(BrightBoxes(), calibration=calibration)
    with Batch(search, [folder], folder / "overlays").running() as results:
        PolymerSurvey(PolymerRule(**rule)).write(results, folder)
    return read_rows(folder / "objects.csv"), read_rows(folder / "images.csv")


def test_polymers_are_sized_in_each_files_unit_without_the_cut_ones(tmp_path):
    calibration = {"imagej": True, "resolution": (2, 2), "metadata": {"unit": "um"}}
    tifffile.imwrite(tmp_path / "a.tif", picture_of(BUBBLES), **calibration)
    Image.fromarray(picture_of([])).save(tmp_path / "b.png")
    objects, (full, empty) = survey_of(tmp_path)
    columns = ("x_px", "diameter", "unit", "cut_by_frame")
    assert [tuple(row[name] for name in columns) for row in objects] == [
        ("15.0", "5.0", "µm", "0"),
        ("40.0", "10.0", "µm", "0"),
        ("8.0", "8.0", "µm", "1"),
    ]
    assert (full["verdict"], full["count"], full["sized"]) == ("polymer", "3", "2")
    small, large = 1 / (84 * 52), 1 / (74 * 42)
    sizes = [
        5,
        5 + 5 * large / (small + large),
        10,
        (125 * small + 1000 * large) / (25 * small + 100 * large),
    ]
    assert [float(full[name]) for name in ("d10", "d50", "d90", "sauter_mean")] == pytest.approx(sizes, 0.005)
    assert (empty["verdict"], empty["count"], empty["d50"], empty["unit"]) == ("no polymer", "0", "", "px")
    colors = {color for _, color in Image.open(tmp_path / "overlays/a.tif.png").getcolors(9999)}
    assert colors > set(PALETTE[:2])
    assert "Diameter (µm)" in (tmp_path / "histograms.svg").read_text("utf-8")


def test_a_given_pixel_size_and_count_decide(tmp_path):
    Image.fromarray(picture_of(BUBBLES)).save(tmp_path / "a.png")
    objects, (image,) = survey_of(tmp_path, given_calibration(3.0, "nm"), min_count=4)
    assert (objects[0]["diameter"], objects[0]["unit"], image["verdict"]) == ("30.0", "nm", "no polymer")


def test_a_speck_is_counted_but_is_no_polymer(tmp_path):
    Image.fromarray(picture_of([(10, 10, 16, 16)])).save(tmp_path / "a.png")
    (image,) = survey_of(tmp_path)[1]
    assert (image["count"], image["verdict"]) == ("1", "no polymer")


def test_a_folder_with_no_bubbles_still_gets_every_file(tmp_path):
    Image.fromarray(picture_of([])).save(tmp_path / "a.png")
    assert survey_of(tmp_path)[0] == []
    assert (tmp_path / "histograms.svg").exists()


def test_polymer_errors_against_labels():
    def scene(drawn, labelled):
        return Scene("a", partial(picture_of, drawn), np.array(labelled, float).reshape(-1, 4))

    scenes = (scene([(9, 9, 31, 31)], [(10, 10, 30, 30)]), scene([], BUBBLES[:1]), scene([], []))
    errors = polymer_errors(evaluate(BrightBoxes(), LabelledSet(scenes)), PolymerRule())
    assert (errors.count_error, errors.median_diameter_error) == pytest.approx((0.5, 0.1))
    assert (errors.polymer_images_found, errors.polymer_images, errors.other_images_rejected) == (1, 2, 1)


@pytest.fixture
def street(tmp_path):
    """Two people, the second with no head; a head-like thing at the first one's feet, and one far off."""
    image = picture_of([(10, 10, 50, 110), (100, 20, 130, 100)], (120, 200), value=100)
    heads = picture_of([(22, 12, 38, 28), (22, 90, 38, 106), (170, 12, 186, 28)], (120, 200), value=200)
    Image.fromarray(np.maximum(image, heads)).save(tmp_path / "street.png")
    return tmp_path / "street.png"


def head_rows(street, pedestrians):
    with Batch(HeadSearch(BrightBoxes(150, 255), pedestrians=pedestrians), [street]).running() as results:
        write_heads(results, street.parent)
    rows = read_rows(street.with_name("heads.csv"))
    return [(row["person"], row["person_x0"], row["head_x0"], row["head_y0"]) for row in rows]


def test_heads_are_searched_only_around_upper_bodies(street):
    assert head_rows(street, BrightBoxes(50, 150)) == [("1", "10.0", "22.0", "12.0"), ("2", "100.0", "", "")]


def test_a_head_is_drawn_in_its_persons_colour():
    boxes = np.array([[100.0, 20, 130, 100], [10, 10, 50, 110], [22, 12, 38, 28]])
    found = Detections(boxes, np.ones(3), np.array([PERSON, PERSON, HEAD]))
    picture = HeadSearch(BrightBoxes()).draw(picture_of([], (120, 200)), found)
    assert tuple(picture[20, 22]) == tuple(picture[60, 10]) != tuple(picture[60, 100])


def test_a_whole_image_search_gives_every_head(street):
    assert head_rows(street, None) == [
        ("", "", "22.0", "12.0"),
        ("", "", "170.0", "12.0"),
        ("", "", "22.0", "90.0"),
    ]


def test_people_side_by_side_get_their_own_heads_whatever_the_scores():
    boxes = np.array([[0.0, 0, 40, 100], [16, 0, 56, 100], [28, 1, 44, 17], [12, 1, 28, 17]])
    found = Detections(boxes, np.array([0.99, 0.95, 0.9, 0.5]), np.array([PERSON, PERSON, HEAD, HEAD]))
    assert link_heads(found)[2].tolist() == [1, 0]


def test_vehicles_are_counted_in_every_frame(tmp_path):
    with video_writer(tmp_path / "road.mp4", 4) as write:
        for count in (2, 0, 3):
            write(np.dstack([row_of(count)] * 3))
    with Batch(Search(BrightBoxes()), [tmp_path / "road.mp4"]).running() as results:
        write_vehicles(results, tmp_path, BrightBoxes.class_names)
    counts = [(row["frame"], row["seconds"], row["count"]) for row in read_rows(tmp_path / "counts.csv")]
    assert counts == [("0", "0.0", "2"), ("1", "0.25", "0"), ("2", "0.5", "3")]
    assert sum(bool(row["score"]) for row in read_rows(tmp_path / "vehicles.csv")) == 5
