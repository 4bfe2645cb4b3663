"""What the coarse search and early rejection of `--recipe paper` must keep."""

from dataclasses import replace

import numpy as np
import pytest
from drawn_sets import ap50

import covcascade
from covcascade import InputError
from covcascade.descriptors.catalogue import make_descriptor
from covcascade.detection.grid import Grid, whole_picture
from covcascade.detection.mean_shift import mean_shift
from covcascade.recipes.paper import coarse, model
from covcascade.recipes.paper import train as paper
from covcascade.recipes.paper.cascade import Cascade
from covcascade.recipes.paper.mining import Miner
from covcascade.synthetic import micrographs
from covcascade.training.augment import jittered
from covcascade.training.logitboost import fit_stage
from covcascade.training.run import Run
from covcascade.training.settings import Settings, StageRule
from covcascade.training.views import view_for

TRAIN, TEST = micrographs(4, seed=1, shape=(160, 200)), micrographs(2, seed=2, shape=(160, 200))
QUICK = {"recipe": "paper", "geometry": "polar", "stages": 6, "candidates": 6, "max_learners": 6}


@pytest.fixture(scope="module")
def data():
    return covcascade.prepare(TRAIN, jobs=1)


@pytest.fixture(scope="module")
def detector(data):
    return covcascade.train(data, **QUICK)


def coarse_grid(data):
    shapes = data.pyramids.shapes
    return Grid(coarse.layers(whole_picture(shapes, 0, data.sizes), shapes, 1.0, 0.3))


def test_the_coarse_search_finds_what_the_exhaustive_one_finds_among_far_fewer_windows(data, detector):
    exhaustive = covcascade.train(data, exhaustive=True, **QUICK)
    assert detector.finder.coarse_stages and detector.finder.fine_stages
    assert not exhaustive.finder.coarse_stages
    assert ap50(detector, TEST) > max(ap50(exhaustive, TEST) - 0.05, 0.7)
    few, many = (covcascade.evaluate(each, TEST, by_stage=True).stages for each in (detector, exhaustive))
    assert many.windows > 8 * few.windows


def test_early_rejection_loses_no_positive_that_the_stage_keeps(data):
    rng, grid = np.random.default_rng(0), coarse_grid(data)
    positives = jittered(np.resize(data.object_windows, 1200), rng, 0.2, 0.2)
    negatives = grid[np.sort(rng.choice(len(grid), 1200))]
    options = [(view_for("polar", 1.0, 4, 1.5, True), make_descriptor("covariance", "gray"))]
    rule = StageRule(0.97, 0.99, 0.5, candidates=6, max_learners=6)
    stage = fit_stage(options, data.pyramids, positives, negatives, rule, rng, Run(Settings()), True).stage
    whole = stage.margins(data.pyramids, positives) >= 0
    np.testing.assert_array_equal(Cascade([stage]).run(data.pyramids, positives)[0], whole)
    assert 0.97 <= whole.mean() < 1
    unbounded = replace(stage, bias=1e6)
    assert Cascade([unbounded]).run(data.pyramids, negatives)[0].mean() < 0.7


def test_fine_negatives_are_all_the_background_children_of_what_the_coarse_stages_pass(data, detector):
    grid, first = coarse_grid(data), detector.finder.coarse_stages[:1]
    windows = coarse.children(
        Cascade(first).survivors(data.pyramids, grid[0 : len(grid)]), first[0].coarse_stride
    )
    expected = windows[data.is_background(windows)]
    mined = Miner(data, grid, Run(Settings()), first).negatives([], 10**6)
    assert len(mined) and sorted(mined[["x", "y", "size"]].tolist()) == sorted(
        expected[["x", "y", "size"]].tolist()
    )


def test_no_stage_can_tell_its_classes_apart_by_their_pose(data, monkeypatch):
    samples = []
    monkeypatch.setattr(paper, "fit_stage", lambda *args: samples.append(args[2:4]) or fit_stage(*args))
    assert covcascade.train(data, **QUICK).finder.fine_stages
    for positives, negatives in samples:
        assert negatives["angle"].std() == pytest.approx(positives["angle"].std(), rel=0.3)
        assert abs(negatives["mirror"].mean()) < 0.5


@pytest.mark.parametrize(
    ("mirrors", "turns", "poses"), [(False, False, 1), (True, False, 2), (True, True, 8)]
)
def test_siblings_take_only_the_poses_that_objects_have(data, mirrors, turns, poses):
    windows = coarse.children(coarse_grid(data)[0:3], 0.3)
    coarse.pose_children(windows, mirrors, turns)
    assert len(set(windows[["angle", "mirror"]][8:16].tolist())) == poses


def test_a_weak_exhaustive_cascade_merges_only_its_best_hits(data, monkeypatch):
    weak, counts = covcascade.train(data, exhaustive=True, **QUICK | {"stages": 1, "max_learners": 1}), []
    monkeypatch.setattr(model, "mean_shift", lambda hits: counts.append(len(hits)) or mean_shift(hits))
    monkeypatch.setattr(model, "_FEW_HITS", 1000)
    result = covcascade.evaluate(weak, TEST, by_stage=True)
    assert 0 < sum(counts) < result.stages.fppw[-1] * result.stages.windows / 2


def test_a_cascade_cut_to_its_coarse_stages_still_detects(detector):
    cut = replace(detector, finder=replace(detector.finder, stages=detector.finder.coarse_stages))
    assert ap50(cut, TEST) > 0.3


def test_stages_out_of_order_and_a_misplaced_option_are_refused(detector):
    with pytest.raises(InputError, match="coarse stages come first"):
        replace(detector.finder, stages=detector.finder.stages[::-1])
    with pytest.raises(InputError, match="options of --recipe paper"):
        Settings(recipe="svm", exhaustive=True)
