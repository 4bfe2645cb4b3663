"""The public descriptors against direct sums and scikit-image."""

import doctest

import direct_sums
import numpy as np
import pytest
from numpy.testing import assert_allclose
from skimage import measure

from covcascade import InputError, central_moments, moment_invariants, radial_moments, region_covariance
from covcascade.descriptors import region_sums, regions

DESCRIPTORS = (region_covariance, central_moments, moment_invariants, radial_moments)
RGB, GREY = direct_sums.textured((70, 90, 3)), direct_sums.textured((70, 90))
REGIONS = [(0, 0, 90, 70), (3, 5, 40, 33), (61, 41, 90, 70), (17, 9, 22, 60), (80, 66, 83, 69), (8, 8, 9, 9)]


def patches(image, features, boxes=REGIONS):
    planes = direct_sums.feature_planes(image, features)
    return [planes[:, y0:y1, x0:x1] for x0, y0, x1, y1 in boxes]


@pytest.mark.parametrize(
    ("features", "lengths"), [("anisotropic", [45, 49, 49, 14]), ("isotropic", [36, 49, 49, 14])]
)
def test_lengths_are_those_of_table_2(features, lengths):
    matrix, *vectors = (describe(RGB, features=features)[0] for describe in DESCRIPTORS)
    assert [len(np.triu_indices_from(matrix)[0]), *map(len, vectors)] == lengths


@pytest.mark.parametrize("image", [RGB, GREY], ids=["rgb", "grey"])
@pytest.mark.parametrize("features", ["isotropic", "anisotropic", "color", "gradients", "shape"])
def test_each_feature_set_matches_direct_sums(image, features):
    expected, isotropic = patches(image, features), features in ("isotropic", "color", "shape")
    for describe, direct, argument in (
        (central_moments, direct_sums.central, 3),
        (radial_moments, direct_sums.radial, 2),
        (region_covariance, direct_sums.covariance, isotropic),
    ):
        found = describe(image, REGIONS, features=features)
        assert_allclose(found, [direct(patch, argument) for patch in expected], rtol=2e-4, atol=5e-6)


@pytest.mark.parametrize("order", [2, 5, 12])
def test_central_moments_of_any_order_match_scikit_image(order):
    for found, (patch,) in zip(
        central_moments(GREY, REGIONS, order=order, features="color"), patches(GREY, "color"), strict=True
    ):
        moments = measure.moments_central(patch.T, order=order)
        powers = [(k - q, q) for k in range(2, order + 1) for q in range(k + 1)]
        expected = [moments[p, q] / patch.size ** ((p + q + 2) / 2) for p, q in powers]
        assert_allclose(found, expected, rtol=1e-4, atol=1e-6 * np.abs(expected).max() + 1e-12)


def test_invariants_match_scikit_image():
    found = moment_invariants(RGB, REGIONS[:4], features="anisotropic").reshape(4, 7, -1)
    for own, planes in zip(found, patches(RGB, "anisotropic", REGIONS[:4]), strict=True):
        over_area = planes[0].size ** (np.add.outer(range(4), range(4)) / 2 + 1)
        expected = [measure.moments_hu(measure.moments_central(plane.T) / over_area) for plane in planes]
        assert_allclose(own.T, expected, rtol=2e-3)


def test_compressed_invariants_are_signed_roots():
    raw = moment_invariants(RGB, REGIONS[:4])
    roots = np.sign(raw) * np.abs(raw) ** (1 / np.repeat([1, 2, 2, 2, 4, 4, 4], 7))
    assert_allclose(moment_invariants(RGB, REGIONS[:4], compressed=True), roots, rtol=1e-5)


@pytest.mark.parametrize("order", [1, 2, 4, 12])
def test_small_regions_are_accurate_anywhere_in_a_huge_image(order):
    rng = np.random.default_rng(order)
    image = rng.integers(1, 256, (4000, 4000), np.uint8)
    corners = np.vstack([rng.integers(0, 3900, (40, 2)), [[0, 0], [3996, 3996]]])
    boxes = np.hstack([corners, np.minimum(corners + rng.integers(2, 100, corners.shape), 4000)])
    boxes = np.vstack([boxes, [0, 3990, 4000, 4000], [3980, 0, 4000, 4000]])
    planes = [image[None, y0:y1, x0:x1] / 255 for x0, y0, x1, y1 in boxes]
    found = radial_moments(image, boxes, order=order, features="color")
    assert_allclose(found, [direct_sums.radial(each, order) for each in planes], rtol=1e-5)
    found = central_moments(image, boxes[:-2], features="color")
    assert_allclose(found, [direct_sums.central(each, 3) for each in planes[:-2]], rtol=1e-5, atol=1e-6)


def test_strips_batches_and_threads_change_nothing(monkeypatch):
    boxes = np.random.default_rng(0).integers(0, 30, (37, 4)) + np.array([0, 0, 35, 35])
    expected = radial_moments(RGB, boxes, jobs=1)
    monkeypatch.setattr(region_sums, "_STRIP_PIXELS", 200)
    monkeypatch.setattr(region_sums, "_GROUP_SUMS", 500)
    assert_allclose(radial_moments(RGB, boxes, jobs=2), expected, rtol=1e-5)


@pytest.mark.parametrize("describe", DESCRIPTORS)
def test_storage_flat_images_and_empty_lists(describe):
    eight_bit = (RGB * 255).astype(np.uint8)
    expected = describe(eight_bit / 255, features="anisotropic")
    for stored in (eight_bit, np.asfortranarray(eight_bit * np.uint16(257))):
        assert_allclose(describe(stored, features="anisotropic"), expected, rtol=1e-3, atol=1e-8)
    assert all(
        np.isfinite(describe(np.full(shape, level))).all()
        for shape in ((1, 1), (9, 5, 3))
        for level in (0, 1)
    )
    assert describe(RGB, []).shape == (0, *describe(RGB).shape[1:])


@pytest.mark.parametrize(
    ("describe", "arguments", "message"),
    [
        (radial_moments, {"regions": [[0, 0, 5, 5], [80, 0, 91, 5]]}, "region 1"),
        (radial_moments, {"regions": [[5, 5, 5, 9]]}, "empty"),
        (radial_moments, {"regions": [[0, 0, np.nan, 9]]}, "region 0"),
        (radial_moments, {"regions": [[0, 0, 5]]}, "rows of"),
        (radial_moments, {"order": 0}, "order"),
        (central_moments, {"order": 1}, "order"),
        (moment_invariants, {"features": "appearance"}, "unsigned"),
        (region_covariance, {"features": "hog"}, "isotropic"),
        (region_covariance, {"image": np.full((4, 4), np.nan)}, "NaN"),
    ],
)
def test_bad_arguments_are_named(describe, arguments, message):
    with pytest.raises(InputError, match=message):
        describe(**({"image": GREY} | arguments))


def test_the_docstrings_examples_run():
    failed, attempted = doctest.testmod(regions)
    assert attempted and not failed
