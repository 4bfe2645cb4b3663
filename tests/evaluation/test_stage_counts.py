"""Counting a scan's windows by stage, against passing each window down the cascade on its own."""

from dataclasses import replace

import numpy as np
import pytest

import covcascade
from covcascade.evaluation.matches import in_complete_regions
from covcascade.evaluation.stages import SceneScan
from covcascade.geometry.overlap import pairwise_iou
from covcascade.imaging.windows import boxes_of
from covcascade.synthetic import micrographs

LABELLED = micrographs(1, seed=3, shape=(150, 330))


@pytest.mark.parametrize("complete", [[], [[20.3, 10.1, 200.7, 120.2]]])
def test_clear_windows_touch_no_label_and_lie_where_all_is_labelled(complete):
    ignored, regions = np.array([[-5.0, 99.9, 40.2, 160]]), np.reshape(complete, (-1, 4))
    scene, detector = replace(LABELLED.scenes[0], ignored=ignored, complete=regions), covcascade.load("head")
    scan = SceneScan(detector, replace(LABELLED, scenes=(scene,)), 0)
    boxes = boxes_of(scan.grid[0 : len(scan.grid)], detector.finder.aspect)
    clear = pairwise_iou(boxes, np.vstack([scene.boxes, ignored])).max(axis=1) == 0
    assert 0 < scan.is_clear.mean() < 1
    assert (scan.is_clear != clear & in_complete_regions(scene, boxes)).mean() < 1e-4


@pytest.mark.parametrize("recipe", ["auto", "svm"])
def test_shared_maps_give_the_stages_that_each_window_passes_alone(recipe):
    detector = covcascade.load("round") if recipe == "auto" else covcascade.train(LABELLED, recipe=recipe)
    scan, finder = SceneScan(detector, LABELLED, 0), detector.finder
    wanted = np.random.default_rng(0).random(len(scan.grid)) < 0.2
    alone = finder.stages_passed(scan.pyramids, scan.grid[np.flatnonzero(wanted)])
    assert alone.min() == 0 and alone.max() == len(finder.learner_counts)
    assert (finder.stages_passed_on(scan.pyramids, scan.grid, wanted) != alone).mean() < 2e-3
