import pickle
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import covcascade
from covcascade import InputError
from covcascade.geometry.boxes import box_centres, box_sizes
from covcascade.geometry.matching import match
from covcascade.geometry.overlap import pairwise_iou
from covcascade.recipes.auto import dense_scan as dense
from covcascade.synthetic import micrograph

MODELS = Path(__file__).parent / "models"
IMAGE, TRUTH = micrograph(np.random.default_rng(77), (200, 280))


@pytest.fixture(scope="module", params=["auto", "paper"])
def stored(request):
    return covcascade.load(MODELS / f"format-1-{request.param}.model")


@pytest.fixture(scope="module")
def auto():
    return covcascade.load(MODELS / "format-1-auto.model")


def assert_same(found, expected, tolerance=0):
    assert len(expected) > 3
    np.testing.assert_allclose(found.boxes, expected.boxes, rtol=0, atol=tolerance * 50)
    np.testing.assert_allclose(found.scores, expected.scores, rtol=0, atol=tolerance)


def read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


STORAGES = {
    "16 bits": lambda image: image.astype(np.uint16) * 257,
    "12 bits in 16, over a dark offset": lambda image: image.astype(np.uint16) * 16 + 100,
    "signed": lambda image: image.astype(np.int16) - 128,
    "big-endian": lambda image: image.astype(">i4") * 1000,
    "0..1": lambda image: image / 255,
    "float32 in tiny units": lambda image: image.astype(np.float32) * np.float32(2**-40),
    "float16": lambda image: image.astype(np.float16),
    "grey as RGB": lambda image: np.dstack([image] * 3),
    "a slice of RGBA": lambda image: np.dstack([image] * 3 + [0 * image])[:, :, :3],
    "RGBA": lambda image: np.dstack([image] * 3 + [0 * image + 255]),
    "one channel": lambda image: image[:, :, None],
    "column-major": np.asfortranarray,
    "negative strides": lambda image: image[::-1, ::-1].copy()[::-1, ::-1],
    "read-only": read_only,
    "lists": lambda image: image.tolist(),
}


@pytest.mark.parametrize("storage", STORAGES)
def test_how_values_are_stored_changes_nothing(stored, storage):
    assert_same(stored.detect(STORAGES[storage](IMAGE), 0), stored.detect(IMAGE, 0))


def test_a_hot_or_missing_pixel_loses_no_object(auto):
    spoilt = IMAGE.astype(np.float32)
    spoilt[3, 3], spoilt[100, 7] = 65535, np.nan
    assert_same(auto.detect(spoilt), auto.detect(IMAGE), 0.02)


@given(
    arrays.arrays(
        st.one_of(
            arrays.integer_dtypes(), arrays.unsigned_integer_dtypes(), arrays.floating_dtypes(), st.just(bool)
        ),
        st.tuples(st.integers(1, 70), st.integers(1, 70), st.sampled_from([1, 3, 4])),
    ),
    st.sampled_from([1, -1, 2]),
)
@pytest.mark.filterwarnings("error")
def test_any_array_gives_sound_detections(stored, image, stride):
    image = image[::stride, ::stride]
    found = stored.detect(image, 0)
    assert found.boxes.shape == (len(found), 4)
    assert ((found.scores >= 0) & (found.scores <= 1)).all()
    assert (np.diff(found.scores) <= 0).all()
    assert ((found.boxes >= 0) & (found.boxes <= np.tile(image.shape[1::-1], 2))).all()
    assert (found.boxes[:, 2:] > found.boxes[:, :2]).all()


@pytest.mark.parametrize(
    "image",
    [np.zeros((90, 90)), np.tile(np.arange(90), (90, 1)), np.random.default_rng(0).normal(200, 2, (90, 90))],
    ids=["flat", "ramp", "noise"],
)
def test_an_empty_picture_holds_nothing(auto, image):
    assert len(auto.detect(image)) == 0


@pytest.mark.parametrize(
    "image", [np.zeros(5), np.zeros((0, 9)), np.zeros((5, 90, 90)), "a.png", np.zeros((9, 9), complex)]
)
def test_what_is_no_image_is_refused(auto, image):
    with pytest.raises(InputError, match="an image"):
        auto.detect(image)


@pytest.mark.parametrize(
    "option", [{"min_score": 2}, {"sizes": (30, 20)}, {"sizes": (0, 9)}, {"regions": [1, 2, 3]}, {"jobs": 0}]
)
def test_bad_options_are_refused(auto, option):
    with pytest.raises(InputError):
        auto.detect(IMAGE, **option)


def test_an_object_that_touches_the_edge_is_found(auto):
    box = TRUTH[np.argmax(box_sizes(TRUTH))]
    left, top = box[:2].astype(int)
    assert pairwise_iou(auto.detect(IMAGE[top:, left:], 0.2).boxes, box - [left, top, left, top]).max() > 0.6


def test_tiles_and_threads_change_nothing(auto, monkeypatch):
    image, _ = micrograph(np.random.default_rng(5), (400, 560))
    expected = auto.detect(image, 0, jobs=1)
    assert_same(auto.detect(image, 0, jobs=3), expected)
    monkeypatch.setattr(dense, "MAP_ROWS", 30)
    monkeypatch.setattr(dense, "MAP_COLUMNS", 41)
    assert_same(auto.detect(image, 0), expected, 1e-5)


def test_threads_can_share_a_detector(stored):
    images = [micrograph(np.random.default_rng(seed), (120, 150), 5)[0] for seed in range(12)]
    fresh = pickle.loads(pickle.dumps(stored))
    with ThreadPoolExecutor(6) as pool:
        together = list(pool.map(fresh.detect, images))
    for image, found in zip(images, together, strict=True):
        np.testing.assert_array_equal(found.boxes, stored.detect(image).boxes)


def test_regions_and_sizes_limit_the_search(auto):
    regions = [[-50, -50, 100, 250], [60, 0, 150, 200], [900, 900, 950, 950]]
    found = auto.detect(IMAGE, regions=regions)
    wanted = TRUTH[box_centres(TRUTH)[:, 0] < 150]
    assert (box_centres(found.boxes)[:, 0] <= 150).all()
    assert (
        (match(found.boxes, found.scores, wanted, np.zeros((0, 4))) >= 0).sum()
        >= len(wanted) - 1
        >= len(found) - 2
    )
    assert len(auto.detect(IMAGE, regions=[])) == 0
    large = box_sizes(auto.detect(IMAGE, sizes=(40, 70)).boxes)
    assert box_sizes(auto.detect(IMAGE).boxes).min() < 26 < large.min()
