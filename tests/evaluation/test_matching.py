import tracemalloc

import numpy as np
import pytest

from covcascade.geometry import matching
from covcascade.geometry.matching import FALSE_ALARM, IGNORED
from covcascade.geometry.overlap import pairwise_iou

NONE = np.zeros((0, 4))


def random_boxes(rng, count, extent):
    corners = rng.uniform(0, extent, (count, 2))
    return np.hstack([corners, corners + rng.uniform(2, 60, (count, 2))])


def test_iou_of_known_boxes():
    others = [[0, 0, 10, 10], [5, 0, 15, 10], [10, 0, 20, 10], [3, 3, 3, 3]]
    assert pairwise_iou([[0, 0, 10, 10]], others)[0] == pytest.approx([1, 1 / 3, 0, 0])


def test_the_best_score_takes_the_label_and_a_repeat_is_a_false_alarm():
    boxes = np.array([[0, 0, 10, 10], [1, 0, 11, 10], [50, 50, 60, 60]])
    assert matching.match(boxes, [0.5, 0.9, 0.7], boxes[:1], NONE).tolist() == [FALSE_ALARM, 0, FALSE_ALARM]


def test_an_ignored_region_excuses_any_number_of_boxes_inside_it():
    boxes = np.array([[0, 0, 10, 10], [20, 20, 30, 30], [96, 0, 106, 10]])
    outcomes = matching.match(boxes, [0.9, 0.8, 0.7], NONE, [[0, 0, 100, 100]])
    assert outcomes.tolist() == [IGNORED, IGNORED, FALSE_ALARM]


def test_a_small_detection_counts_only_if_it_finds_a_label():
    boxes = np.array([[0, 0, 9, 9], [50, 50, 59, 59]])
    assert matching.match(boxes, [0.9, 0.8], [[0, 0, 10, 10]], NONE, min_size=10).tolist() == [0, IGNORED]


def test_a_crowded_image_needs_little_memory():
    boxes = random_boxes(np.random.default_rng(1), 20_000, 8192)
    tracemalloc.start()
    outcomes = matching.match(boxes, np.ones(len(boxes)), boxes, NONE)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert np.array_equal(outcomes, np.arange(len(boxes)))
    assert peak < 50e6


def test_perfect_detections_score_one_and_none_score_zero():
    assert matching.average_precision(np.linspace(0, 1, 300), np.ones(300, bool), 300) == 1
    assert matching.average_precision([], [], 300) == 0
