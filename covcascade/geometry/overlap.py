"""The overlap of boxes, and the spatial index that finds it without trying every pair."""

import math
from typing import NamedTuple

import numpy as np
import numpy.typing as npt

from covcascade.geometry.boxes import as_boxes
from covcascade.simd import inline, kernel

_PLACE_BITS, _LEVEL_BITS, _FINEST_LEVEL = 18, 6, 3


class Overlaps(NamedTuple):
    """Each field has one entry for each box that was asked about."""

    iou: np.ndarray
    """With the indexed box that overlaps it most."""
    nearest: np.ndarray
    """That box's number, or -1."""
    cover: np.ndarray
    """The largest part of it that lies in one indexed box."""


class Pairs(NamedTuple):
    """Each field has one entry for each pair of boxes that intersect."""

    first: np.ndarray
    second: np.ndarray
    iou: np.ndarray
    cover: np.ndarray
    """The part of the first that lies in the second."""


class BoxIndex:
    """(n, 4) boxes, each in the cell of a grid of its own scale. Those of different pictures never meet."""

    def __init__(self, boxes: npt.ArrayLike, pictures: npt.ArrayLike = 0) -> None:
        self.boxes = as_boxes(boxes)
        keys = np.empty(len(self.boxes), np.int64)
        levels = _keys(self.boxes, _picture_numbers(pictures, len(keys)), keys)
        order = keys.argsort(kind="stable")
        self.tables = (self.boxes, keys[order], order, levels, np.empty(len(keys), np.int64))
        """What `neighbours` takes. The last is room for its answer, so it serves one thread."""

    def _private_tables(self) -> tuple:
        return *self.tables[:-1], np.empty(len(self.boxes), np.int64)

    def overlaps(self, boxes: np.ndarray, pictures: npt.ArrayLike = 0) -> Overlaps:
        count = len(boxes)
        result = Overlaps(np.zeros(count), np.full(count, -1), np.zeros(count))
        _overlaps(self._private_tables(), as_boxes(boxes), _picture_numbers(pictures, count), *result)
        return result

    def pairs(self, boxes: npt.ArrayLike, pictures: npt.ArrayLike = 0) -> Pairs:
        """`first` numbers the given boxes, and `second` the indexed ones."""
        asked = as_boxes(boxes)
        arguments, room = (self._private_tables(), asked, _picture_numbers(pictures, len(asked))), len(asked)
        while True:
            found = Pairs(np.empty(room, np.int64), np.empty(room, np.int64), np.empty(room), np.empty(room))
            if (count := _pairs(*arguments, *found)) <= room:
                return Pairs(*(column[:count] for column in found))
            room = count


def pairwise_iou(a: npt.ArrayLike, b: npt.ArrayLike) -> np.ndarray:
    """Intersection over union of (n, 4) and (m, 4) boxes, as (n, m)."""
    index = BoxIndex(b)
    pairs, ious = index.pairs(a), np.zeros((len(as_boxes(a)), len(index.boxes)))
    ious[pairs.first, pairs.second] = pairs.iou
    return ious


def _picture_numbers(pictures: npt.ArrayLike, count: int) -> np.ndarray:
    return np.full(count, pictures, np.int64)


@inline
def box_overlap(a: np.ndarray, b: np.ndarray) -> tuple[float, float]:
    """The IoU of two boxes, and the part of `a` that lies in `b`."""
    shared = max(min(a[2], b[2]) - max(a[0], b[0]), 0.0) * max(min(a[3], b[3]) - max(a[1], b[1]), 0.0)
    if shared == 0:
        return 0.0, 0.0
    area = (a[2] - a[0]) * (a[3] - a[1])
    return shared / (area + (b[2] - b[0]) * (b[3] - b[1]) - shared), shared / area


@inline
def _level(side: float) -> int:
    """Of the finest grid whose cells are longer than `side`."""
    return int(math.log2(min(side, 2.0**50))) + 1 if side >= 1 << _FINEST_LEVEL else _FINEST_LEVEL


@inline
def _place(coordinate: float, level: int) -> int:
    return min(int(min(coordinate, 2.0**52)) >> level, (1 << _PLACE_BITS) - 1) if coordinate > 0 else 0


@inline
def _key(picture: int, level: int, row: int, column: int) -> int:
    return ((picture << _LEVEL_BITS | level) << _PLACE_BITS | row) << _PLACE_BITS | column


@kernel
def _keys(boxes: np.ndarray, pictures: np.ndarray, keys: np.ndarray) -> int:
    """Key each box by the cell of its first corner. Returns a bit for each level in use."""
    levels = 0
    for number in range(len(boxes)):
        box = boxes[number]
        level = _level(max(box[2] - box[0], box[3] - box[1]))
        keys[number] = _key(pictures[number], level, _place(box[1], level), _place(box[0], level))
        levels |= 1 << level
    return levels


@inline
def neighbours(tables: tuple, box: np.ndarray, picture: int, least_iou: float) -> int:
    """List, in `tables[-1]`, the boxes that may overlap `box` by over `least_iou`. Returns their number."""
    boxes, keys, order, levels, out = tables
    width, height, count = box[2] - box[0], box[3] - box[1], 0
    # Such a box reaches this far into it from each side.
    x0, x1 = box[0] + width * least_iou, box[2] - width * least_iou
    y0, y1 = box[1] + height * least_iou, box[3] - height * least_iou
    side = max(width, height)
    for level in range(_level(side * least_iou), _level(side / (least_iou + 1e-30) + 1e-9) + 1):
        if not levels >> level & 1:
            continue
        left, right = _place(x0 - (1 << level), level), _place(x1, level)
        row, last_row, at = _place(y0 - (1 << level), level), _place(y1, level), 0
        while row <= last_row:
            first, last, end = _key(picture, level, row, left), _key(picture, level, row, right), len(keys)
            while at < end:
                middle = (at + end) >> 1
                at, end = (middle + 1, end) if keys[middle] < first else (at, middle)
            while at < len(keys) and keys[at] <= last:
                other = boxes[order[at]]
                if other[2] >= x0 and other[0] <= x1 and other[3] >= y0 and other[1] <= y1:
                    out[count] = order[at]
                    count += 1
                at += 1
            if at == len(keys):
                break
            row += max((keys[at] >> _PLACE_BITS) - (first >> _PLACE_BITS), 1)  # Past empty rows.
    return count


@kernel
def _overlaps(
    tables: tuple,
    boxes: np.ndarray,
    pictures: np.ndarray,
    best_iou: np.ndarray,
    nearest: np.ndarray,
    most_cover: np.ndarray,
) -> None:
    for number in range(len(boxes)):
        for other in tables[-1][: neighbours(tables, boxes[number], pictures[number], 0.0)]:
            iou, cover = box_overlap(boxes[number], tables[0][other])
            most_cover[number] = max(most_cover[number], cover)
            if iou > best_iou[number]:
                best_iou[number], nearest[number] = iou, other


@kernel
def _pairs(
    tables: tuple,
    boxes: np.ndarray,
    pictures: np.ndarray,
    first: np.ndarray,
    second: np.ndarray,
    ious: np.ndarray,
    covers: np.ndarray,
) -> int:
    """Write as many as fit, and return the number of them all."""
    count = 0
    for number in range(len(boxes)):
        for other in tables[-1][: neighbours(tables, boxes[number], pictures[number], 0.0)]:
            iou, cover = box_overlap(boxes[number], tables[0][other])
            if iou > 0:
                if count < len(first):
                    first[count], second[count], ious[count], covers[count] = number, other, iou, cover
                count += 1
    return count
