"""The steps between the dense scan and the finished scores, against plain references."""

import naive
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from covcascade.imaging.pyramid import build_pyramid
from covcascade.imaging.windows import boxes_of, make_windows
from covcascade.recipes.auto.consensus import agreed_log_odds
from covcascade.recipes.auto.pooling import lower_parts, thinned
from covcascade.recipes.auto.pose import POSE_ROWS, describe_pose
from covcascade.simd import WIDTH, workspace


def row_of_boxes(count):
    corners = np.c_[np.arange(count) * 30.0, np.zeros(count)]
    return np.hstack([corners, corners + 20])


@given(st.integers(0, 999), st.integers(3, 60))
def test_a_consensus_is_the_weighted_mean_of_the_other_objects_votes(seed, count):
    rng = np.random.default_rng(seed)
    boxes = boxes_of(make_windows(*rng.uniform(0, 200, (2, count)), rng.uniform(10, 40, count)), 1.0)
    log_odds, features = rng.uniform(-4, 7, count), rng.random((count, 96), np.float32)
    units = features - features.mean(axis=0)
    units /= np.linalg.norm(units, axis=1, keepdims=True)
    sizes, apart = np.log(boxes[:, 2] - boxes[:, 0]), naive.pairwise_iou(boxes, boxes) <= 0.1
    expected = []
    for k in range(count):
        weights = np.exp(5 * units @ units[k] - 4 * (sizes - sizes[k]) ** 2) * apart[k]
        weights[k] = np.exp(3.5)
        expected.append((log_odds[k] + np.average(log_odds, weights=weights)) / 2)
    assert agreed_log_odds(boxes, log_odds, features, 0.5) == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("count", [20, 1000])
def test_a_doubtful_candidate_goes_the_way_of_those_that_look_like_it(count):
    kinds = np.arange(count) % 2
    features = (np.arange(96) % 2 == kinds[:, None]).astype(np.float32)
    log_odds = np.where(kinds, 4.0, -2.0)
    log_odds[:2] = 1
    agreed = agreed_log_odds(row_of_boxes(count), log_odds, features, 0.55)
    assert agreed[0] < -0.5 and agreed[1] > 2.5
    assert agreed[2:] == pytest.approx(log_odds[2:], abs=0.25)


@pytest.mark.parametrize("count", [0, 1, 2])
def test_too_few_candidates_for_a_consensus_keep_their_scores(count):
    log_odds = np.arange(count) * 3.0
    agreed = agreed_log_odds(row_of_boxes(count), log_odds, np.ones((count, 96), np.float32), 0.55)
    np.testing.assert_array_equal(agreed, log_odds)


@given(st.integers(0, 999))
def test_thinning_keeps_the_windows_that_no_better_one_nearly_covers(seed):
    rng = np.random.default_rng(seed)
    windows = make_windows(*rng.uniform(0, 80, (2, 200)), rng.uniform(15, 30, 200))
    windows["score"], windows["label"] = rng.permutation(200), np.arange(200)
    boxes = boxes_of(windows, 1.3)
    is_beaten = (naive.pairwise_iou(boxes, boxes) > 0.57) & (windows["score"] > windows["score"][:, None])
    kept = thinned(windows, 1.3)["label"]
    assert 0 < len(kept) < 200
    np.testing.assert_array_equal(kept, np.flatnonzero(~is_beaten.any(axis=1)))


def test_of_equal_windows_one_is_kept():
    assert len(thinned(make_windows([9, 9, 9], [9, 9, 9], 10), 1.0)) == 1


@pytest.mark.parametrize(
    ("outer_score", "outer_class", "nested", "is_lowered"),
    [(8, 0, None, True), (-4, 0, None, False), (8, 1, None, False), (8, 0, np.ones((1, 1), bool), False)],
)
def test_only_a_part_of_a_sure_object_of_its_class_loses_score(outer_score, outer_class, nested, is_lowered):
    windows = make_windows([50, 55, 150], [50, 50, 50], [60, 15, 15])
    windows["score"], windows["label"] = (outer_score, 3, 3), (outer_class, 0, 0)
    lower_parts(windows, 1.0, nested)
    assert windows["score"] == pytest.approx([outer_score, 0.83 if is_lowered else 3, 3], abs=0.1)


@given(st.integers(0, 999))
def test_the_pose_tells_how_far_each_ray_runs_inside_the_picture(seed):
    rng, frame = np.random.default_rng(seed), np.array([96, 64])
    windows = make_windows(*(rng.random((WIDTH, 2)) * frame).T, rng.uniform(8, 50, WIDTH))
    windows["angle"], windows["mirror"] = rng.uniform(-3, 3, WIDTH), rng.choice([-1, 1], WIDTH)
    pose = np.empty((POSE_ROWS, WIDTH), np.float32)
    with workspace() as room:
        describe_pose(build_pyramid(np.zeros((64, 96, 1)), "gray"), windows, pose, room)
    steps, angles = np.linspace(0, 1.2, 601), np.arange(13) * 2 * np.pi / 13
    for window, own in zip(windows, pose.T, strict=True):
        rays = (np.cos(angles) * window["mirror"] + 1j * np.sin(angles)) * np.exp(1j * window["angle"])
        points = window["x"] + 1j * window["y"] + np.outer(rays, steps) * window["size"]
        is_inside = (np.abs(points.real - 48) <= 48) & (np.abs(points.imag - 32) <= 32)
        assert own[:13] == pytest.approx(4 * 1.2 * (~is_inside).mean(axis=1), abs=0.03)
    assert not pose[13:].any()
