"""Merging the many boxes that fall on one object, in time that grows with their number."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from covcascade.detections import Detections
from covcascade.geometry.overlap import BoxIndex, box_overlap, neighbours
from covcascade.geometry.raster import outline_ious
from covcascade.simd import inline, kernel

_CONCENTRIC, _CONCENTRIC_IOU = 0.2, 0.12
"""Boxes share a centre if theirs are within so many of their sides, and they overlap by so much."""
_SAME_IN_ANOTHER_SEARCH = 0.5
_APART_OUTLINE, _SAME_OUTLINE, _COVER_WEIGHT = 0.2, 0.7, 0.5
Nesting = tuple[np.ndarray, np.ndarray] | None
"""Each box's class, and a square table of the classes that may lie one inside the other."""


def suppress(found: Detections, overlap: float) -> Detections:
    """Non-maximum suppression: the best of each group of `group_leaders`, in order of falling score."""
    return found[group_leaders(found.boxes, found.scores, overlap) == np.arange(len(found))].ranked()


def merge_searches(parts: Sequence[Detections]) -> Detections:
    """What several searches of one image found, less each detection that another search made better."""
    found = Detections.concatenate(parts)
    if len(parts) < 2:
        return found
    source = np.repeat(np.arange(len(parts)), [len(part) for part in parts])
    rank = np.argsort(np.argsort(-found.scores, kind="stable"))
    first, second, iou, _ = BoxIndex(found.boxes).pairs(found.boxes)
    repeats = first[
        (iou > _SAME_IN_ANOTHER_SEARCH) & (source[first] != source[second]) & (rank[second] < rank[first])
    ]
    return found[np.delete(np.arange(len(found)), repeats)].ranked()


def group_leaders(
    boxes: np.ndarray, scores: np.ndarray, overlap: float, nesting: Nesting = None
) -> np.ndarray:
    """For each box, the best-scoring box that covers the same object, which may be itself.

    Two boxes do so if their IoU is above `overlap`, or if they share a centre at different scales.
    """
    leaders = np.full(len(boxes), -1)
    _group(
        BoxIndex(boxes).tables,
        np.argsort(-scores, kind="stable"),
        overlap,
        nesting or _none_nested(len(boxes)),
        leaders,
    )
    return leaders


def soft_suppress(
    found: Detections, apart: float, same: float, nested: np.ndarray | None = None
) -> Detections:
    """Ranked by scores that fall towards 0 as the IoU with a better box rises from `apart` to `same`."""
    crowding = np.zeros(len(found))
    nesting = _none_nested(len(found)) if nested is None else (found.classes, nested)
    _crowding(BoxIndex(found.boxes).tables, found.scores, apart, nesting, crowding)
    kept = np.minimum(np.maximum((same - crowding) / (same - apart), 0.01), 1)
    return replace(found, scores=found.scores * kept).ranked()


def suppress_by_outline(found: Detections, nested: np.ndarray | None) -> Detections:
    """Ranked by scores that fall as more of an outline lies in a better one. Plain repeats are dropped."""
    found = found.ranked()
    assert found.outlines is not None
    worse, better, *_ = BoxIndex(found.boxes).pairs(found.boxes)
    worse, better = worse[better < worse], better[better < worse]
    ious, areas = outline_ious(found.outlines, worse, found.outlines, better), found.outlines.areas
    covers = (
        ious
        / (1 + ious)
        * (areas[worse] + areas[better])
        / np.maximum(np.minimum(areas[worse], areas[better]), 1e-9)
    )
    if nested is not None:
        may_nest = nested[found.classes[worse], found.classes[better]]
        covers[may_nest], ious[may_nest & (found.classes[worse] != found.classes[better])] = 0, 0
    overlaps, kept = np.maximum(ious, covers * _COVER_WEIGHT), np.ones(len(found))
    _fade(worse, better, ((_SAME_OUTLINE - overlaps) / (_SAME_OUTLINE - _APART_OUTLINE)).clip(0, 1), kept)
    return replace(found, scores=found.scores * kept)[kept > 0].ranked()


@kernel
def _fade(worse: np.ndarray, better: np.ndarray, shares: np.ndarray, kept: np.ndarray) -> None:
    """Pairs come in order of the worse one, so an object that has faded no longer fades others."""
    for pair in range(len(worse)):
        kept[worse[pair]] = min(kept[worse[pair]], 1 - (1 - shares[pair]) * kept[better[pair]])


def _none_nested(count: int) -> tuple[np.ndarray, np.ndarray]:
    return np.zeros(count, np.intp), np.zeros((1, 1), bool)


@inline
def squared_offset(a: np.ndarray, b: np.ndarray) -> float:
    """Between the centres, in sides of `b`."""
    dx = (a[0] + a[2] - b[0] - b[2]) / (2 * (b[2] - b[0]))
    dy = (a[1] + a[3] - b[1] - b[3]) / (2 * (b[3] - b[1]))
    return dx * dx + dy * dy


@kernel
def _group(index: tuple, order: np.ndarray, overlap: float, nesting: tuple, leaders: np.ndarray) -> None:
    boxes, (classes, nested) = index[0], nesting
    for leader in order:
        if leaders[leader] >= 0:
            continue
        leaders[leader] = leader
        for other in index[-1][: neighbours(index, boxes[leader], 0, min(overlap, _CONCENTRIC_IOU))]:
            if leaders[other] < 0:
                a, b = boxes[other], boxes[leader]
                iou, _ = box_overlap(a, b)
                is_near = max(squared_offset(a, b), squared_offset(b, a)) < _CONCENTRIC**2
                if nested[classes[other], classes[leader]]:
                    is_near, iou = False, iou * (classes[other] == classes[leader])
                if iou > overlap or (is_near and iou > _CONCENTRIC_IOU):
                    leaders[other] = leader


@kernel
def _crowding(index: tuple, scores: np.ndarray, least_iou: float, nesting: tuple, out: np.ndarray) -> None:
    boxes, (classes, nested) = index[0], nesting
    for box in range(len(boxes)):
        for other in index[-1][: neighbours(index, boxes[box], 0, least_iou)]:
            is_nested = classes[box] != classes[other] and nested[classes[box], classes[other]]
            if scores[other] > scores[box] and not is_nested:
                out[box] = max(out[box], box_overlap(boxes[box], boxes[other])[0])
