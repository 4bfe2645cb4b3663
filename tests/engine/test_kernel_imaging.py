import naive
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import gaussian_filter
from skimage.color import rgb2gray, rgb2lab
from skimage.transform import downscale_local_mean

from covcascade.descriptors.covariance import Covariance
from covcascade.descriptors.extractor import FeatureExtractor, PatchGroup
from covcascade.imaging.averages import single
from covcascade.imaging.channels import grey_or_rgb
from covcascade.imaging.features import feature_set
from covcascade.imaging.integrals import Integrator, read_tables
from covcascade.imaging.levels import Levels, find_levels
from covcascade.imaging.orientation import oriented
from covcascade.imaging.pyramid import build_pyramid, join_pyramids
from covcascade.imaging.views import View
from covcascade.imaging.windows import make_windows
from covcascade.simd import Workspace, padded
from covcascade.spd import exp_map, karcher_mean
from covcascade.spd.geometry import inverse_root

VIEWS = [View("straight", 5, 4, 1.3, 1.1, True), View("polar", 8, 3, 1.2, 1.2, True)]


def texture(shape=(150, 170)):
    smooth = gaussian_filter(np.random.default_rng(0).random((*shape, 3)), (1.2, 1.2, 0))
    return (smooth - smooth.min()) / np.ptp(smooth)


def pyramid(image, color):
    return build_pyramid(grey_or_rgb(image), color, [Levels(0, 1)])


def varied_windows(count):
    rng = np.random.default_rng(count)
    windows = make_windows(rng.uniform(0, 170, count), rng.uniform(0, 150, count), rng.uniform(12, 90, count))
    windows["angle"], windows["mirror"] = rng.uniform(-3, 3, count), rng.choice([-1, 1], count)
    windows["hue"] = rng.uniform(-3, 3, count)
    for name in ("stretch", "gain", "lift", "saturation", "u_shift", "v_shift"):
        windows[name] += rng.uniform(-0.1, 0.1, count)
    return windows


def tangent_vectors(pyramids, view, names, patches, whiteners, windows):
    extractor = FeatureExtractor([PatchGroup(view, Covariance(names), patches, whiteners)])
    out = np.empty((extractor.length, padded(len(windows))), np.float32)
    extractor.describe(pyramids, windows, out, Workspace())
    return out.reshape(len(patches), 36, -1)


def assert_like_the_reference(pyramids, view, windows, tolerance, feature_name="derivatives"):
    names, rng = feature_set(feature_name, pyramids.color), np.random.default_rng(1)
    patches = np.vstack([view.random_patches(rng, 3), [[view.columns - 1, 0, 1 + 2 * view.wraps, 2]]]).astype(
        np.int32
    )
    whiteners = np.stack([inverse_root(np.cov(rng.normal(size=(8, 30)))) for _ in patches]).astype(np.float32)
    fast = tangent_vectors(pyramids, view, names, patches, whiteners, windows)
    for number, window in enumerate(windows):
        planes = naive.features(naive.sample(pyramids, window, view.offsets, view.step), pyramids.color, True)
        slow = [
            naive.tangent_vector(planes, names, p, view.whole, w)
            for p, w in zip(patches, whiteners, strict=True)
        ]
        np.testing.assert_allclose(fast[:, :, number], slow, atol=tolerance)


def test_colour_conversion_matches_scikit_image():
    image = np.random.default_rng(0).random((37, 53, 3))
    lab = naive.unpack(pyramid(image, "lab")) * 100
    np.testing.assert_allclose(np.moveaxis(lab, 0, 2), rgb2lab(image), atol=0.17)
    np.testing.assert_allclose(lab[0], rgb2lab(image)[..., 0], atol=0.05)
    np.testing.assert_allclose(naive.unpack(pyramid(image, "gray"))[0], rgb2gray(image), atol=2e-4)


def test_each_octave_is_the_mean_of_the_one_before_also_across_strips():
    pyramids = build_pyramid(np.random.default_rng(0).random((1101, 1031, 3)), "rgb", jobs=2)
    for octave in range(12):
        finer = naive.unpack(pyramids, octave)
        even = np.pad(finer, [(0, 0), (0, finer.shape[1] % 2), (0, finer.shape[2] % 2)], mode="edge")
        np.testing.assert_allclose(
            naive.unpack(pyramids, octave + 1), downscale_local_mean(even, (1, 2, 2)), atol=2.6e-3
        )


@given(st.integers(0, 9999), st.sampled_from(["u1", "u2", "i4", "f4", "f8"]), st.sampled_from([1, 3]))
def test_levels_match_trying_every_block(seed, dtype, channels):
    rng = np.random.default_rng(seed)
    height, width = rng.integers(6, 70, 2)
    image = rng.integers(0, 250, (height, width, channels)).astype(dtype)
    if dtype[0] == "f":
        image[rng.random(image.shape) < 0.05] = rng.choice([np.nan, np.inf, -np.inf])
    blocks = np.lib.stride_tricks.sliding_window_view(image.astype(float), (2, 2), (0, 1))[::4]
    black = np.ma.masked_invalid(blocks.max(axis=(3, 4))).min()
    white = np.ma.masked_invalid(blocks.min(axis=(3, 4))).max()
    black, white = sorted([black, white])
    with np.errstate(invalid="ignore"):
        steps = np.abs(np.diff(image[:: max(1, height // 12)].astype(float), axis=1))
    slack = max(16 * steps[steps <= white - black].mean() - (white - black), 0) / 2
    assert find_levels(image) == pytest.approx((black - slack, white + slack))


def test_levels_pass_over_hot_dead_and_missing_pixels():
    image = np.tile(np.repeat(np.arange(100.0, 200), 2), (50, 1))
    image[5, 5], image[9, 90], image[20:24, 40:44], image[30:34, 40:44] = 65535, 0, np.nan, np.inf
    assert find_levels(grey_or_rgb(image)) == (100, 199)


@pytest.mark.parametrize("view", VIEWS, ids=lambda view: view.geometry)
@pytest.mark.parametrize(("color", "count"), [("gray", 1), ("rgb", 17), ("lab", 5)])
@pytest.mark.parametrize("feature_name", ["derivatives", "appearance"])
def test_tangent_vectors_match_the_reference(view, color, count, feature_name):
    assert_like_the_reference(pyramid(texture(), color), view, varied_windows(count), 0.03, feature_name)


@pytest.mark.parametrize("view", VIEWS, ids=lambda view: view.geometry)
def test_windows_far_from_the_origin_and_in_a_later_picture(view):
    far = np.zeros((3900, 4000), np.float32)
    far[-150:, -170:] = texture()[..., 0]
    pyramids = join_pyramids([pyramid(texture(), "gray"), pyramid(far, "gray")])
    assert_like_the_reference(
        pyramids, view, make_windows([3920.5, 3950], [3820, 3850.25], [30, 64], 1), 0.03
    )


@pytest.mark.parametrize("view", VIEWS, ids=lambda view: view.geometry)
@pytest.mark.parametrize(
    "image", [np.zeros((99, 99)), np.ones((99, 99)), np.tile(np.arange(99) / 105, (99, 1))]
)
def test_flat_saturated_and_ramp_windows(view, image):
    assert_like_the_reference(pyramid(image, "gray"), view, make_windows([50], [50], [20]), 0.1)


def test_kept_tables_give_the_averages_of_a_direct_pass():
    wanted, view, windows = (single(1, 0, "c0"), single(0, 0, "ix", "iy")), VIEWS[1], varied_windows(37)
    integrator, pyramids = Integrator(view, wanted), pyramid(texture(), "lab")
    lookup = integrator.lookup(wanted, view.random_patches(np.random.default_rng(0), 9))
    tables = integrator.new_tables(len(windows))
    integrator.fill_tables(pyramids, windows, tables, Workspace())
    direct = integrator.averages(pyramids, windows, lookup, Workspace())
    np.testing.assert_array_equal(read_tables(tables, lookup, Workspace()), direct)


def test_a_learners_reference_is_the_karcher_mean_of_its_patch():
    view, pyramids, windows = VIEWS[0], pyramid(texture(), "gray"), varied_windows(32)
    descriptor, patch = Covariance(feature_set("derivatives", "gray")), np.int32([[1, 1, 2, 2]])
    integrator = Integrator(view, descriptor.averages)
    lookup = integrator.lookup(descriptor.averages, np.vstack([view.whole, patch]))
    whitener = descriptor.fit_reference(
        integrator.averages(pyramids, windows, lookup, Workspace()).reshape(2, -1, 32)
    )
    logs = tangent_vectors(
        pyramids, view, descriptor.features, patch, np.eye(8, dtype=np.float32)[None], windows
    )
    mean = karcher_mean([exp_map(vector, np.eye(8)) for vector in logs[0].T])
    np.testing.assert_allclose(whitener @ mean @ whitener, np.eye(8), atol=0.05)


@pytest.mark.parametrize("angle", [-1.2, 0.0, 0.5])
def test_windows_turn_to_the_direction_of_the_gradient(angle):
    y, x = np.indices((100, 100))
    stripes = 0.5 + 0.4 * np.sin((x * np.cos(angle) + y * np.sin(angle)) / 4)
    turned = oriented(pyramid(stripes, "gray"), make_windows([50], [50], [24]))
    assert turned["angle"][0] == pytest.approx(angle, abs=0.03)
