"""From the network's verdicts on many windows to one detection for each object."""

import math

import numpy as np

from covcascade.detection.suppression import group_leaders, soft_suppress
from covcascade.detections import Detections
from covcascade.geometry.overlap import BoxIndex, box_overlap, neighbours
from covcascade.imaging.windows import WINDOW, boxes_of
from covcascade.simd import inline, kernel

_FAINTEST = -4.0
"""Windows with lower log odds are dropped."""
_APART, _SAME = 0.3, 0.65
"""Boxes with an IoU under the first are two objects, and those over the second are one."""
_PART_SIZE, _PART_COVER, _SURE_WHOLE, _PART_PENALTY = 0.7, 0.75, 1.5, 2.2
_NEXT_SCALE = 0.57
"""Two peaks of one scale have a lower IoU, and a place at two scales a higher one."""
_SUPPORT, _TEMPER = 1.5, 1.5
"""Agreeing windows add to the log odds, which are then damped so that scores stay clear of 1."""


@inline
def logistic(logits: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(logits / 2)


def pooled(
    windows: np.ndarray, aspect: float, nested: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """One window for each group that agrees on an object, stronger for their number; and its leader's row."""
    rows = np.flatnonzero(windows["score"] > _FAINTEST)
    windows = windows.take(rows)
    nesting = None if nested is None else (windows["label"].astype(np.intp), nested)
    leaders = group_leaders(boxes_of(windows, aspect), windows["score"], _SAME, nesting)
    groups = np.empty(len(windows), WINDOW)
    count = _pool(windows, leaders, np.ones(len(windows)), groups)
    return groups[:count], rows[leaders == np.arange(len(rows))]


def thinned(windows: np.ndarray, aspect: float) -> np.ndarray:
    """Less each that nearly coincides with a better one, which is the same place at the next scale."""
    boxes, scores = boxes_of(windows, aspect), windows["score"]
    kept = np.ones(len(windows), bool)
    _thin(BoxIndex(boxes).tables, np.ascontiguousarray(scores), kept)
    return windows[kept]


@kernel
def _thin(index: tuple, scores: np.ndarray, kept: np.ndarray) -> None:
    boxes = index[0]
    for box in range(len(boxes)):
        for other in index[-1][: neighbours(index, boxes[box], 0, _NEXT_SCALE)]:
            iou, _ = box_overlap(boxes[box], boxes[other])
            if iou > _NEXT_SCALE and (scores[other], box) > (scores[box], other):
                kept[box] = False


def detections_of(windows: np.ndarray, aspect: float) -> Detections:
    scores = logistic(windows["score"].astype(float) / _TEMPER)
    return Detections(boxes_of(windows, aspect), scores, windows["label"].astype(np.intp))


def lower_parts(windows: np.ndarray, aspect: float, nested: np.ndarray | None) -> None:
    """Lower the scores of windows that lie inside a far larger object of their class, as its parts do."""
    boxes = boxes_of(windows, aspect)
    inner, outer, _, cover = BoxIndex(boxes).pairs(boxes)
    sizes, classes = windows["size"], windows["label"]
    is_part = (sizes[inner] < _PART_SIZE * sizes[outer]) & (classes[inner] == classes[outer])
    if nested is not None:
        is_part &= ~nested[classes[inner], classes[outer]]
    doubts, beliefs = np.zeros(len(windows)), logistic((windows["score"][outer] - _SURE_WHOLE) / _TEMPER)
    np.maximum.at(doubts, inner, is_part * ((cover - _PART_COVER) / (1 - _PART_COVER)).clip(0) * beliefs)
    windows["score"] -= _PART_PENALTY * doubts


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
def blend_looks(
    looks: np.ndarray, numbers: np.ndarray, shares: tuple[float, float], windows: np.ndarray
) -> None:
    """Mix later looks at `windows[numbers]` into those windows, with these shares in score and box."""
    for k in range(len(numbers)):
        first, second = windows[numbers[k]], looks[k]
        _move_towards(first, second, shares[1])
        first.score += (second.score - first.score) * shares[0]
        first.label = second.label
