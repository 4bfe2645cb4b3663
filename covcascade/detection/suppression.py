"""Merging the many boxes that fall on one object, in time that grows with their number."""

from dataclasses import replace

import numpy as np

from covcascade.detections import Detections
from covcascade.geometry.overlap import BoxIndex, box_overlap, neighbours
from covcascade.simd import inline, kernel

_CONCENTRIC, _CONCENTRIC_IOU = 0.2, 0.12
"""Boxes share a centre if theirs are within so many of their sides, and they overlap by so much."""


def suppress(found: Detections, overlap: float) -> Detections:
    """Non-maximum suppression: the best of each group of `group_leaders`, in order of falling score."""
    return found[group_leaders(found.boxes, found.scores, overlap) == np.arange(len(found))].ranked()


def group_leaders(boxes: np.ndarray, scores: np.ndarray, overlap: float) -> np.ndarray:
    """For each box, the best-scoring box that covers the same object, which may be itself.

    Two boxes do so if their IoU is above `overlap`, or if they share a centre at different scales.
    """
    leaders = np.full(len(boxes), -1)
    _group(BoxIndex(boxes).tables, np.argsort(-scores, kind="stable"), overlap, leaders)
    return leaders


def soft_suppress(found: Detections, apart: float, same: float) -> Detections:
    """Ranked by scores that fall towards 0 as the IoU with a better box rises from `apart` to `same`."""
    crowding = np.zeros(len(found))
    _crowding(BoxIndex(found.boxes).tables, found.scores, apart, crowding)
    kept = np.minimum(np.maximum((same - crowding) / (same - apart), 0.01), 1)
    return replace(found, scores=found.scores * kept).ranked()


@inline
def squared_offset(a: np.ndarray, b: np.ndarray) -> float:
    """Between the centres, in sides of `b`."""
    dx = (a[0] + a[2] - b[0] - b[2]) / (2 * (b[2] - b[0]))
    dy = (a[1] + a[3] - b[1] - b[3]) / (2 * (b[3] - b[1]))
    return dx * dx + dy * dy


@kernel
def _group(index: tuple, order: np.ndarray, overlap: float, leaders: np.ndarray) -> None:
    boxes = index[0]
    for leader in order:
        if leaders[leader] >= 0:
            continue
        leaders[leader] = leader
        for other in index[-1][: neighbours(index, boxes[leader], 0, min(overlap, _CONCENTRIC_IOU))]:
            if leaders[other] < 0:
                a, b = boxes[other], boxes[leader]
                iou, _ = box_overlap(a, b)
                is_near = max(squared_offset(a, b), squared_offset(b, a)) < _CONCENTRIC**2
                if iou > overlap or (is_near and iou > _CONCENTRIC_IOU):
                    leaders[other] = leader


@kernel
def _crowding(index: tuple, scores: np.ndarray, least_iou: float, out: np.ndarray) -> None:
    boxes = index[0]
    for box in range(len(boxes)):
        for other in index[-1][: neighbours(index, boxes[box], 0, least_iou)]:
            if scores[other] > scores[box]:
                out[box] = max(out[box], box_overlap(boxes[box], boxes[other])[0])
