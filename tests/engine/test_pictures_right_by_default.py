"""Debris, empty fields, channels and sizes: what the shipped `round` finds with no option."""

import dataclasses

import numpy as np
import pytest
from drawn_sets import discs
from scipy.ndimage import gaussian_filter

import covcascade
from covcascade import InputError
from covcascade.detection.searching import PictureSearch
from covcascade.detection.sizes import SizeTally
from covcascade.detections import Detections
from covcascade.geometry.overlap import pairwise_iou
from covcascade.imaging import exposures, levels
from covcascade.imaging.channels import Rendering

IMAGE, TRUTH = discs()


@pytest.fixture(scope="module")
def model():
    return covcascade.load("round")


def assert_finds(found, truth):
    assert len(found) == len(truth)
    assert pairwise_iou(truth, found.boxes).max(axis=1).min() > 0.7


def mottle(shape, grain, seed=0):
    field = gaussian_filter(np.random.default_rng(seed).normal(size=shape), grain)
    return field / field.std()


def with_margin(image, *marks):
    """More background below the discs, with (rows, columns, values) drawn into it."""
    result = np.vstack([image, discs(1, 0, (90, 200))[0]])
    for rows, columns, values in marks:
        result[200:][rows, columns] = values
    return result


SPOILT = {
    "speck": with_margin(IMAGE, (slice(40, 45), slice(40, 45), 65535)),
    "two specks": with_margin(
        IMAGE, (slice(20, 25), slice(9, 14), 65535), (slice(60, 64), slice(99, 103), 5000)
    ),
    "bright fibre": with_margin(IMAGE, (slice(40, 46), slice(20, 180), 20000 + 900 * mottle((6, 160), 1))),
    "blurred streak": with_margin(IMAGE) + 3e4 * np.exp(-(((np.arange(290)[:, None] - 255) / 4) ** 2)),
    "bar on black": with_margin(
        IMAGE, (slice(50, 90), slice(None), 0), (slice(66, 72), slice(20, 120), 65535)
    ),
    "black border": np.pad(IMAGE + 20000, ((0, 61), (0, 23))),
    "mostly no data": np.pad(IMAGE, ((0, 500), (0, 300)), constant_values=-9999),
    "least float": np.pad(IMAGE.astype(np.float32), ((0, 60), (0, 0)), constant_values=np.finfo("f").min),
    "fills at both ends": with_margin(
        IMAGE + 9000, (slice(9, 40), slice(None), 0), (slice(60, 90), slice(None), 2e4)
    ),
    "NaN": np.pad(IMAGE, ((0, 60), (0, 0)), constant_values=np.nan),
}


@pytest.mark.parametrize("name", SPOILT)
def test_debris_and_fills_change_nothing_elsewhere(model, name):
    assert_finds(model.detect(SPOILT[name]), TRUTH)
    assert_finds(model.detect(SPOILT[name], regions=[[0, 0, 200, 200]]), TRUTH)


@pytest.mark.parametrize("background", [0, 1, 12], ids="mottle of {}".format)
@pytest.mark.parametrize("speck", [False, True])
def test_a_sparse_field_keeps_its_objects(model, background, speck):
    image, truth = discs(2, 2, (600, 600), noise=1)
    image += background * mottle(image.shape, 3)
    image[590:595, 5:10] += 60000 * speck
    assert_finds(model.detect(image), truth)


@pytest.mark.parametrize(("side", "are_objects"), [(5, False), (7, False), (16, True)])
def test_stretched_grain_does_not_outvote_the_objects_of_a_sparse_field(side, are_objects):
    bright, truth = discs(3, 4, (96, 200), contrast=20000)
    corners = np.mgrid[5:180:25, 5:180:25].reshape(2, -1).T[:40]
    answers = [np.c_[corners, corners + side], *[truth + np.array([0, 200, 0, 200])] * 2]

    def find(pyramids, region):
        """The narrow exposure is searched first, and the wide one after it."""
        return Detections.of_boxes(answers.pop(0))

    search = PictureSearch(find, "gray", 1.0, (50, 60), 0.5, True, 1)
    found = search.whole(Rendering(np.vstack([IMAGE, bright])[:, :, None]))
    assert len(found) == len(truth) + 40 * are_objects


def test_a_bright_object_is_found_beside_dim_ones(model):
    bright, box = discs(3, 1, (96, 200), contrast=20000)
    assert_finds(
        model.detect(np.vstack([IMAGE, bright])), np.vstack([TRUTH, box + np.array([0, 200, 0, 200])])
    )


BLANKS = {
    "a few counts": np.round(200 + mottle((400, 400), 4)).astype(np.uint16),
    "dark, in 8 bits": np.round(9 + 2 * mottle((300, 400), 2.5)).astype(np.uint8),
    "floats": 0.5 + 0.003 * mottle((400, 400), 6),
    "with read noise": np.round(3000 + 20 * mottle((400, 400), 4) + 5 * mottle((400, 400), 0, 1)),
    "uneven light": np.round(900 + 3 * mottle((400, 400), 4) + np.linspace(0, 40, 400)),
    "colour": np.round(120 + mottle((300, 300), 4)[:, :, None] + np.arange(3)).astype(np.uint8),
}


@pytest.mark.parametrize("name", BLANKS)
def test_an_empty_field_gives_nothing(model, name):
    assert len(model.detect(BLANKS[name])) == 0


def test_objects_of_a_few_counts_are_no_empty_field(model):
    image, truth = discs(level=200, contrast=5, noise=0.4)
    assert_finds(model.detect(np.round(image).astype(np.uint8)), truth)


def channels_with(image, place, count, others=None):
    planes = [discs(k + 5, 0)[0] if others is None else others for k in range(count)]
    planes[place] = image
    return np.dstack(planes)


@pytest.mark.parametrize(("place", "count"), [(0, 2), (1, 2), (2, 3), (2, 4), (3, 4), (6, 7)])
@pytest.mark.parametrize("others", [None, np.zeros((200, 200)), 2e4 + 50 * mottle((200, 200), 0)], ids="nzb")
def test_objects_are_found_in_whichever_channel_they_are(model, place, count, others):
    assert_finds(model.detect(channels_with(IMAGE, place, count, others).astype(np.uint16)), TRUTH)


def test_asked_for_channels_are_the_only_ones_searched(model):
    other, truth = discs(7, 3)
    image = np.dstack([IMAGE, 0 * IMAGE, other, 0 * IMAGE])
    assert_finds(model.detect(image, channels=3), truth)
    assert_finds(model.detect(image, channels="1,2"), TRUTH)


@pytest.mark.parametrize("channels", [0, 5, "red", "", -1, 1.5])
def test_a_channel_that_there_is_not_is_refused(model, channels):
    with pytest.raises(InputError, match="channel"):
        model.detect(channels_with(IMAGE, 0, 4), channels=channels)


def test_a_models_own_printed_sizes_give_its_default_result(model):
    narrow = dataclasses.replace(model, sizes=(21.4, 24.4))
    expected = narrow.detect(IMAGE)
    assert "21 to 24 px" in narrow.describe() and len(expected) > 5
    np.testing.assert_array_equal(narrow.detect(IMAGE, sizes=(21, 24)).boxes, expected.boxes)


def test_a_scale_or_a_calibration_adapts_a_model(model):
    narrow = dataclasses.replace(model, sizes=(17.0, 30.0), pixel_sizes=(0.9, 0.9))
    large = np.kron(IMAGE, np.ones((3, 3)))
    assert len(narrow.detect(large)) < 3
    assert_finds(narrow.detect(large, scale=3), 3 * TRUTH)
    assert_finds(narrow.detect(large, pixel_size=0.3), 3 * TRUTH)


def test_detections_that_crowd_an_end_of_the_range_are_told(model):
    advice = []
    for sizes in ((12.0, 60.0), (26.0, 200.0)):
        own, tally = dataclasses.replace(model, sizes=sizes), SizeTally()
        tally.add(own.detect(IMAGE).boxes, own.size_range())
        advice.append(tally.advice())
    assert advice[0] == [] and "small end" in advice[1][0]


def test_searching_a_region_does_not_read_the_whole_image(model, monkeypatch):
    image, read = np.tile(IMAGE.astype(np.float32), (10, 10)), []
    monkeypatch.setattr(
        exposures,
        "tile_extremes",
        lambda part, jobs: read.append(part.size) or levels.tile_extremes(part, jobs),
    )
    assert_finds(model.detect(image, regions=[[0, 0, 200, 200]], sizes=(15, 35)), TRUTH)
    assert 0 < sum(read) < image.size / 20
