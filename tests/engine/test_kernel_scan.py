from itertools import pairwise

import naive
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit

from covcascade.descriptors.cell_maps import BINS, CHANNELS, SIDE
from covcascade.descriptors.radial import RadialMoments
from covcascade.detection.grid import Layer
from covcascade.detection.mean_shift import mean_shift
from covcascade.detection.suppression import group_leaders
from covcascade.detections import Detections
from covcascade.geometry.boxes import box_centres
from covcascade.geometry.overlap import BoxIndex
from covcascade.imaging.pyramid import build_pyramid
from covcascade.imaging.views import View
from covcascade.imaging.windows import boxes_of, make_windows, windows_on
from covcascade.recipes.auto.backprop import Backprop, random_weights
from covcascade.recipes.auto.dense_scan import TILE, DenseScan
from covcascade.recipes.auto.layers import Architecture
from covcascade.recipes.auto.patches import patch_group, tiling
from covcascade.recipes.auto.pooling import pooled
from covcascade.recipes.auto.train_trees import fit_trees
from covcascade.recipes.auto.trees import REJECTED, SCORE_STEPS, Trees
from covcascade.simd.linear import add_dot, affine
from covcascade.training.run import Run
from covcascade.training.settings import Settings


def random_trees(rng, value_count, count=12):
    values, cuts = rng.integers(0, value_count, (count, 7), np.int32), rng.integers(24, 40, (count, 7))
    return Trees(
        values,
        cuts.astype(np.float32),
        rng.integers(-100, 101, (count, 8)).astype(np.float32) / SCORE_STEPS,
        np.full(count, -1.5, np.float32),
    )


def random_boxes(rng, count):
    corners = rng.uniform(-20, 200, (count, 2))
    return np.hstack([corners, corners + rng.uniform(8, 60, (count, 1)) * rng.uniform(0.7, 1.4, (count, 2))])


@pytest.fixture(scope="module")
def grey_noise():
    return build_pyramid(np.random.default_rng(0).random((200, 260, 1)), "gray")


@pytest.fixture(scope="module")
def noise():
    return build_pyramid(np.random.default_rng(0).random((200, 260, 3)), "lab")


def tiles_of(layer, row_cuts, column_cuts):
    bounds = [(*rows, *columns) for rows in pairwise(row_cuts) for columns in pairwise(column_cuts)]
    return np.array([(*layer, a, b, c, d, (b - a) * (d - c)) for a, b, c, d in bounds], TILE)


@given(
    st.tuples(st.floats(-30, 290), st.floats(-30, 230), st.sampled_from([5, 15, 17.99, 18.01, 61])),
    st.sampled_from([0, 0.4]),
    st.sampled_from([1, -1]),
    st.booleans(),
)
def test_cell_maps_match_their_formulas(noise, grey_noise, place, angle, mirror, grey):
    noise = grey_noise if grey else noise
    scan, window = DenseScan(0.25, 14, 3, ()), make_windows(*place)
    window["angle"], window["mirror"], window["stretch"] = angle, mirror, 0.1 * (place[2] == 15)
    window["gain"], window["saturation"], window["v_shift"] = 0.8, 0.7, 0.05
    window["hue"] = 1
    x, y = ((np.arange(-SIDE - 1, (n + 1) * SIDE + 1) + 0.5) / SIDE - n / 2 for n in (14, 3))
    seen = naive.sample(noise, window[0], np.stack(np.meshgrid(x, y), axis=2) * 0.25, 0.25 / SIDE)
    iy, ix = np.gradient(seen[0])

    def mean(plane, before, after):
        cells = plane[1:-1, 1:-1].reshape(5, SIDE, 16, SIDE).mean(axis=(1, 3))
        reach = range(1 - before, 2 + after)
        return np.mean([cells[i : i + 3, j : j + 14] for i in reach for j in reach], axis=0)

    fine, coarse, wide = (np.sqrt(mean(ix**2 + iy**2, *reach)) for reach in ((0, 0), (0, 1), (1, 1)))
    gx, gy, u, v = (mean(plane, 0, 1) for plane in (ix, iy, seen[1], seen[2]))
    a, b = fine + 0.004, coarse + 0.004
    expected = [
        (mean(seen[0], 0, 0) - mean(seen[0], 1, 1)) / (wide + 0.004) / 4,
        (fine - wide) / (a + wide) * 1.6 + 0.3,
        *(
            mean(plane, 0, 0) / scale
            for plane, scale in ((ix, a), (iy, a), (ix**2 - iy**2, a * a), (2 * ix * iy, a * a))
        ),
        mean(seen[0], 0, 1) * 2 - 1,
        *(each / np.sqrt(each**2 + 0.02) for each in (u, v)),
        (coarse - 0.03) / (coarse + 0.03),
        *(each / b for each in (gx, gy, 0.7 * (gx + gy), 0.7 * (gx - gy))),
        *(mean(plane, 0, 1) / b**2 for plane in (ix**2 - iy**2, 2 * ix * iy)),
    ]
    codes = scan.codes(noise, window)[:, 0].reshape(CHANNELS, 3, 14)
    np.testing.assert_allclose(codes + 0.5, np.clip((np.array(expected) + 1) * BINS / 2, 0, BINS), atol=0.55)


def test_trees_match_a_walk_from_the_root():
    rng = np.random.default_rng(0)
    trees, codes = random_trees(rng, 40), rng.integers(0, BINS, (40, 128), np.uint8)
    scores = np.zeros(128, np.int16)
    trees.score(codes, scores)
    expected = naive.tree_scores(trees, codes)
    assert 0 < np.isfinite(expected).sum() < 128
    np.testing.assert_allclose(
        np.where(scores > REJECTED, scores / SCORE_STEPS, -np.inf), expected, atol=1e-5
    )


def test_a_very_high_score_does_not_wrap_round():
    ones, scores = np.ones((600, 8), np.float32), np.zeros(64, np.int16)
    Trees(np.zeros((600, 7), np.int32), ones[:, :7].copy(), ones, ones[:, 0] * 0).score(
        np.zeros((1, 64), np.uint8), scores
    )
    assert (scores == 2**15 - 1).all()


def test_the_dense_scan_passes_the_windows_that_training_would(noise):
    scan = DenseScan(0.25, 5, 6, (random_trees(np.random.default_rng(1), CHANNELS * 30),))
    layer = Layer(0, 16.0, 4.0, 0.0, 1.0, 37, 21)
    y, x = np.indices((21, 37)).reshape(2, -1) * 4 + np.array([[1], [0]])
    passing = np.isfinite(naive.tree_scores(scan.stages[0], scan.codes(noise, make_windows(x, y, 16))))[
        : len(x)
    ]
    found = scan.scan(noise, tiles_of(layer, (0, 21), (0, 37)), peaks=False)
    differing = set(zip(x[passing], y[passing], strict=True)) ^ set(zip(found["x"], found["y"], strict=True))
    assert len(found) > 100
    assert len(differing) <= 2  # A value on the very edge of a bin may round either way.


def test_tiles_do_not_change_what_the_scan_finds(noise):
    scan = DenseScan(0.2, 5, 6, (random_trees(np.random.default_rng(1), CHANNELS * 30),))
    layer = Layer(0, 13.0, 2.6, 0.3, 1.1, 99, 76)
    whole = scan.scan(noise, tiles_of(layer, (0, 76), (0, 99)))
    cuts = tiles_of(layer, (0, 31, 76), (0, 17, 99))
    assert len(whole) > 100
    np.testing.assert_array_equal(np.sort(scan.scan(noise, cuts)), np.sort(whole))


def test_fitted_trees_find_a_rule_of_two_values():
    rng = np.random.default_rng(0)
    codes = rng.integers(0, BINS, (30, 1600), np.uint8)
    signs = np.where((codes[3] >= 20) & (codes[17] < 45), 1, -1).astype(np.float32)
    scores = np.zeros(1600, np.int16)
    for tree in fit_trees(codes, signs, scores, 3, rng, Run(Settings())):
        tree.score(codes, scores)
    assert scores[signs > 0].min() > scores[signs < 0].max()


@given(st.integers(1, 600), st.integers(1, 3))
def test_matrix_products_match_numpy(depth, vectors):
    rng = np.random.default_rng(depth)
    shapes = ((depth, 32), (32,), (depth, 16 * vectors), (32, 16 * vectors))
    weights, bias, inputs, out = (rng.standard_normal(shape, np.float32) for shape in shapes)
    affine(weights, bias, inputs, 0.0, out)
    np.testing.assert_allclose(
        out, np.maximum(weights.T.astype(float) @ inputs + bias[:, None], 0), atol=1e-3
    )
    before = out[0].copy()
    add_dot(weights[:, 0].copy(), inputs, out[0])
    np.testing.assert_allclose(out[0], before + weights[:, 0].astype(float) @ inputs, atol=1e-3)


def test_the_perceptrons_gradients_match_finite_differences():
    rng, view = np.random.default_rng(0), View("straight", 2, 2, 1, 1)
    descriptors = (RadialMoments(("c0", "ix", "iy"), 2), RadialMoments(("c0",), 1))
    architecture = Architecture(
        [patch_group(view, descriptor, tiling(view, 1, 1)) for descriptor in descriptors], [16], (32, 16)
    )
    backprop = Backprop(architecture, 16, random_weights(architecture, rng))
    inputs, pull = (rng.standard_normal((rows, 16), np.float32) for rows in (architecture.rows, 16))

    def loss(arrays):
        codes = np.maximum(arrays[0].T @ inputs[:24].reshape(4, 6, 16) + arrays[1][:, None], 0)
        values = np.vstack([inputs[24:28], np.zeros((12, 16)), *codes])
        values = np.maximum(arrays[2].T @ values + arrays[3][:, None], 0)
        return ((arrays[4].T @ values + arrays[5][:, None]) * pull).sum()

    arrays = [array.astype(float) for layer in backprop.weights for array in layer]
    assert (backprop.forward(inputs) * pull).sum() == pytest.approx(loss(arrays), abs=1e-4)
    backprop.learn(pull, 0, 0)
    for k, gradient in enumerate(each for layer in backprop.gradients for each in layer):
        step = rng.normal(0, 1e-7, arrays[k].shape)
        change = loss([*arrays[:k], arrays[k] + step, *arrays[k + 1 :]]) - loss(arrays)
        assert (gradient * step).sum() == pytest.approx(change, rel=1e-3)


@given(st.integers(0, 999), st.floats(0.3, 0.7))
def test_suppression_matches_trying_every_pair(seed, overlap):
    rng = np.random.default_rng(seed)
    boxes, scores = random_boxes(rng, 120), rng.random(120)
    offsets = (((box_centres(boxes)[:, None] - box_centres(boxes)) / (boxes[:, 2:] - boxes[:, :2])) ** 2).sum(
        axis=2
    )
    iou = naive.pairwise_iou(boxes, boxes)
    same = (iou > overlap) | ((iou > 0.12) & (np.maximum(offsets, offsets.T) < 0.2**2))
    expected = np.full(120, -1)
    for leader in np.argsort(-scores):
        if expected[leader] < 0:
            expected[same[leader] & (expected < 0)] = leader
    np.testing.assert_array_equal(group_leaders(boxes, scores, overlap), expected)


@given(st.integers(0, 999))
def test_pooled_windows_are_their_groups_weighted_means(seed):
    rng = np.random.default_rng(seed)
    windows = windows_on(random_boxes(rng, 300))
    windows["score"], windows["stretch"] = rng.uniform(-3.9, 6, 300), rng.normal(0, 0.05, 300)
    windows["label"] = np.arange(300)
    leaders = group_leaders(boxes_of(windows, 1.2), windows["score"], 0.65)
    (groups, rows), beliefs = pooled(windows, 1.2), expit(windows["score"])
    np.testing.assert_array_equal(rows, groups["label"])
    np.testing.assert_array_equal(groups["label"], np.unique(leaders))
    assert len(groups) < 300
    for group in groups:
        own, leader = leaders == group["label"], group["label"]
        for name in ("x", "y", "size", "stretch"):
            assert group[name] == pytest.approx(
                np.average(windows[name][own], weights=beliefs[own]), abs=1e-3
            )
        support = beliefs[own].sum() / beliefs[leader]
        assert group["score"] == pytest.approx(windows["score"][leader] + 1.5 * np.log(support), abs=1e-4)


def test_one_round_object_at_several_scales_is_one_detection():
    boxes = 100 + np.array([-1, -1, 1, 1]) * np.array([[10.0], [14], [20], [28]])
    np.testing.assert_array_equal(group_leaders(boxes, np.array([1.0, 2, 3, 1]), 0.6), [2, 2, 2, 2])


def test_mean_shift_climbs_to_the_middle_of_each_cloud():
    cloud = np.tile(np.mgrid[-2:3:2, -2:3:2].reshape(2, -1).T, 2) + np.array([0.0, 0, 30, 30])
    found = mean_shift(
        Detections(np.vstack([cloud + 10, cloud + 100]), np.repeat([2.0, 1.0], 9), np.zeros(18))
    )
    modes, densities = found.boxes, found.scores
    np.testing.assert_allclose(modes, [[10, 10, 40, 40], [100, 100, 130, 130]], atol=0.1)
    assert densities[0] == pytest.approx(
        2 * np.exp(-(cloud[:, :2] ** 2).sum(axis=1) / 4.8**2 / 2).sum(), rel=0.01
    )


@given(st.integers(0, 999))
def test_label_overlaps_match_trying_every_pair(seed):
    rng = np.random.default_rng(seed)
    owners = rng.integers(0, 3, 50)
    labels = BoxIndex(random_boxes(rng, 50), owners)
    windows, pictures = random_boxes(rng, 70), rng.integers(0, 4, 70)
    expected = naive.pairwise_iou(windows, labels.boxes) * (pictures[:, None] == owners)
    np.testing.assert_allclose(labels.overlaps(windows, pictures).iou, expected.max(axis=1))


@given(st.integers(0, 999), st.sampled_from([0.01, 1, 1e7]))
def test_the_index_finds_every_pair_whatever_the_sizes_and_shapes(seed, scale):
    rng = np.random.default_rng(seed)
    corners = rng.uniform(-100, 900, (2, 150, 2))
    a, b = np.concatenate([corners, corners + np.exp(rng.uniform(-1, 7, corners.shape))], axis=2) * scale
    pairs, expected = BoxIndex(b).pairs(a), naive.pairwise_iou(a, b)
    assert sorted(zip(pairs.first, pairs.second, strict=True)) == sorted(
        map(tuple, np.argwhere(expected > 0))
    )
    np.testing.assert_allclose(pairs.iou, expected[pairs.first, pairs.second])
