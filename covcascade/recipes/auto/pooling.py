"""From the network's verdicts on many windows to one detection for each object."""

import math

import numpy as np

from covcascade.detection.suppression import group_leaders, soft_suppress
from covcascade.detections import Detections
from covcascade.imaging.windows import WINDOW, boxes_of
from covcascade.simd import inline, kernel

_FAINTEST = -4.0
"""Windows with lower log odds are dropped."""
_APART, _SAME = 0.3, 0.65
"""Boxes with an IoU under the first are two objects, and those over the second are one."""
_FIRST_SCORE, _FIRST_BOX = 0.5, 0.3
"""The first look's share in the result."""
_SUPPORT, _TEMPER = 1.5, 1.5
"""Agreeing windows add to the log odds, which are then damped so that scores stay clear of 1."""


@inline
def logistic(logits: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(logits / 2)


def pooled(windows: np.ndarray, aspect: float, nested: np.ndarray | None = None) -> np.ndarray:
    """One window for each group that agrees on an object, stronger for their number."""
    windows = windows[windows["score"] > _FAINTEST]
    nesting = None if nested is None else (windows["label"].astype(np.intp), nested)
    leaders = group_leaders(boxes_of(windows, aspect), windows["score"], _SAME, nesting)
    groups = np.empty(len(windows), WINDOW)
    return groups[: _pool(windows, leaders, np.ones(len(windows)), groups)]


def detections_of(windows: np.ndarray, aspect: float) -> Detections:
    scores = logistic(windows["score"].astype(float) / _TEMPER)
    return Detections(boxes_of(windows, aspect), scores, windows["label"].astype(np.intp))


def faded(found: Detections, nested: np.ndarray | None) -> Detections:
    return soft_suppress(found, _APART, _SAME, nested)


@inline
def _move_towards(window: np.void, other: np.void, share: float) -> None:
    window["x"] += (other["x"] - window["x"]) * share
    window["y"] += (other["y"] - window["y"]) * share
    window["size"] += (other["size"] - window["size"]) * share
    window["stretch"] += (other["stretch"] - window["stretch"]) * share


@kernel
def _pool(windows: np.ndarray, leaders: np.ndarray, support: np.ndarray, groups: np.ndarray) -> int:
    """Move each leader to its group's weighted mean, and write it to `groups`. Returns their number."""
    for number, leader in enumerate(leaders):
        if leader != number:
            weight = logistic(windows[number].score) / logistic(windows[leader].score)
            support[leader] += weight
            _move_towards(windows[leader], windows[number], weight / support[leader])
    count = 0
    for number, leader in enumerate(leaders):
        if leader == number:
            groups[count] = windows[number]
            groups[count].score += _SUPPORT * math.log(support[number])
            count += 1
    return count


@kernel
def blend_looks(second_looks: np.ndarray, numbers: np.ndarray, windows: np.ndarray) -> None:
    """Mix the second looks at `windows[numbers]` into those windows."""
    for k in range(len(numbers)):
        first, second = windows[numbers[k]], second_looks[k]
        _move_towards(first, second, 1 - _FIRST_BOX)
        first.score += (second.score - first.score) * (1 - _FIRST_SCORE)
        first.label = second.label
