"""The paper's cascade, with its shared integrals and repacked lanes, against one window at a time."""

import naive
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from covcascade.descriptors.catalogue import make_descriptor, region_descriptor
from covcascade.descriptors.extractor import FeatureExtractor, PatchGroup
from covcascade.detection.grid import Grid, layers_of, whole_picture
from covcascade.detection.stage import Stage
from covcascade.detection.tiles import shared_tiles
from covcascade.imaging.pyramid import build_pyramid
from covcascade.imaging.windows import boxes_of, make_windows
from covcascade.recipes.paper import coarse
from covcascade.recipes.paper.cascade import Cascade
from covcascade.training.views import lattice_view, view_for

PYRAMIDS = build_pyramid(np.random.default_rng(0).random((90, 120, 3)), "lab")


def random_stage(rng, view, windows):
    """A stage whose every threshold cuts a few of the windows, and each window's margin or -inf."""
    count, descriptor = int(rng.integers(1, 11)), make_descriptor("covariance", "lab")
    references = np.tile(np.eye(8, dtype=np.float32), (count, 1, 1))
    group = PatchGroup(view, descriptor, view.random_patches(rng, count), references)
    weights = rng.normal(size=(count, descriptor.length)).astype(np.float32)
    vectors = FeatureExtractor([group]).vectors(PYRAMIDS, windows)[:, : len(windows)].astype(float)
    sums = np.cumsum(np.einsum("lk,lkn->ln", weights, vectors.reshape(*weights.shape, -1)), axis=0)
    thresholds = []
    for values in np.sort(sums):  # In the widest gap among the lowest, clear of rounding.
        low = np.r_[values[0] - 0.02, values[: 1 + int(len(values) * rng.uniform(0, 0.15))]]
        thresholds.append(float(low[np.diff(low).argmax()] + np.diff(low).max() / 2))
    stage = Stage((group,), weights.ravel(), -thresholds[-1], tuple(thresholds[:-1]))
    return stage, np.where((sums >= np.c_[thresholds]).all(axis=0), sums[-1] - thresholds[-1], -np.inf)


@settings(max_examples=12)
@given(st.integers(0, 999), st.sampled_from([1, 17, 200, 1100]), st.sampled_from(["straight", "polar"]))
def test_a_cascade_gives_what_its_learners_give_one_by_one(seed, count, geometry):
    rng = np.random.default_rng(seed)
    windows = make_windows(rng.uniform(0, 120, count), rng.uniform(0, 90, count), rng.uniform(10, 40, count))
    views = [view_for(geometry, 1.0, cells, 1.5, True) for cells in (3, 4, 4, 4, 4, 4)]
    stages, margins = zip(*(random_stage(rng, view, windows) for view in views), strict=True)
    alive = np.logical_and.accumulate(np.array(margins) >= 0)
    passed, total = Cascade(stages).run(PYRAMIDS, windows)
    np.testing.assert_array_equal(passed, alive.sum(axis=0))
    np.testing.assert_allclose(total, np.where(alive, margins, 0).sum(axis=0), atol=2e-3)


@pytest.mark.parametrize("sizes", [(12, 60), (20, 21)])
def test_any_object_has_a_child_of_the_coarse_grid_close_by(sizes):
    rng, region = np.random.default_rng(0), whole_picture(PYRAMIDS.shapes, 0, sizes)
    grid = Grid(coarse.layers(region, PYRAMIDS.shapes, 1.0, 1 / 3))
    windows = coarse.children(grid[0 : len(grid)], 1 / 3)
    for x, y, size in rng.uniform((20, 20, sizes[0]), (100, 70, sizes[1]), (50, 3)):
        shift = np.maximum(abs(windows["x"] - x), abs(windows["y"] - y)) / size
        assert ((shift < 0.11) & (abs(np.log(windows["size"] / size)) < 0.11)).any()


def test_only_the_best_passing_children_of_each_parent_go_on():
    margins = np.array([[3, -1, 5, 4, 0, 0, -1, 1], [-1] * 8, [-1, -1, 0, -1, -1, -1, -1, -1]], float)
    assert coarse.best_children(margins.ravel()).tolist() == [2, 3, 0, 18]


@pytest.mark.parametrize(
    ("name", "aspect"), [("covariance", 1.0), ("covariance", 0.4), ("rm", 1.0), ("cm", 2.0)]
)
def test_tiles_describe_each_window_as_its_own_integrals_do(name, aspect):
    rng, stride = np.random.default_rng(0), 0.3 if name == "covariance" else 0.17
    view = lattice_view(aspect, stride, 1.4, True)
    descriptor = (make_descriptor if name == "covariance" else region_descriptor)(name, "lab", "gradients")
    patches = view.random_patches(rng, 3) if name == "covariance" else view.whole[None]
    references = np.tile(np.eye(*descriptor.reference_shape, dtype=np.float32), (len(patches), 1, 1))
    group = PatchGroup(view, descriptor, patches, references)
    layers = layers_of(whole_picture(PYRAMIDS.shapes, 0, (14, 70)), PYRAMIDS.shapes, aspect, 1, stride)
    grid = Grid(layers)
    expected = FeatureExtractor([group]).vectors(PYRAMIDS, grid[0 : len(grid)])[:, : len(grid)]
    for row in rng.choice(group.length, 4):
        found = shared_tiles(group, stride).scores(PYRAMIDS, grid, lambda vectors, row=row: vectors[row], 2)
        np.testing.assert_allclose(found, expected[row], atol=0.02 * expected[row].std())
    assert shared_tiles(group, 1.1 * stride) is None


@given(st.integers(0, 999), st.integers(0, 80), st.integers(1, 4))
def test_leaders_are_the_windows_that_few_neighbours_outscore(seed, count, best):
    rng = np.random.default_rng(seed)
    windows = make_windows(*rng.uniform(0, 40, (2, count)), rng.uniform(12, 30, count))
    windows["score"], boxes = rng.random(count), boxes_of(windows, 0.8)
    better = (naive.pairwise_iou(boxes, boxes) > 0.4) & (windows["score"] > windows["score"][:, None])
    np.testing.assert_array_equal(coarse.leaders(windows, 0.8, 0.4, best), windows[better.sum(axis=1) < best])
