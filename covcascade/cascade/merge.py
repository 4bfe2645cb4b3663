"""Merging the many windows that fire on one object, in time that grows with their number."""

import math

import numpy as np

from covcascade.simd import brief_kernel, inline, kernel
from covcascade.simd.sorting import falling_order, rising_order

_BITS = 24
_CONCENTRIC, _AROUND = 0.2, 0.75
"""Distances between centres, in sides of a box."""
_SHIFT_WIDTH, _SCALE_WIDTH = 0.16, 0.2
"""Mean-shift's bandwidths: a part of the box's side, and a difference of log size."""


def suppress(boxes: np.ndarray, scores: np.ndarray, overlap: float) -> np.ndarray:
    """For each box, the best-scoring box that covers the same object, which may be itself.

    Two boxes do so if their IoU is above `overlap`, or if they share a centre at different scales.
    """
    leaders, order = np.empty(len(boxes), np.int64), falling_order(scores)
    _suppress(boxes, order, overlap, _index(boxes), np.empty(len(boxes), np.int64), leaders)
    return leaders


def leaders_by_score(leaders: np.ndarray, scores: np.ndarray) -> np.ndarray:
    own = np.flatnonzero(leaders == np.arange(len(leaders)))
    return own[falling_order(scores[own])]


def faded(boxes: np.ndarray, scores: np.ndarray, apart: float, same: float) -> np.ndarray:
    """Scores that fall towards 0 as the IoU with a better box rises from `apart` to `same`."""
    crowding = np.zeros(len(boxes))
    _crowding(boxes, scores, _index(boxes), np.empty(len(boxes), np.int64), crowding)
    return scores * np.minimum(np.maximum((same - crowding) / (same - apart), 0.01), 1)


def mean_shift(boxes: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The modes of the boxes' weighted density over position and log size (Dalal), and its value there."""
    modes = boxes[leaders_by_score(suppress(boxes, weights, 0.5), weights)]
    densities = np.empty(len(modes))
    _mean_shift(boxes, weights, _index(boxes), np.empty(len(boxes), np.int64), modes, densities)
    return modes, densities


def _index(boxes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Boxes sorted by octave of size, then by band of rows, then from left to right."""
    keys = np.empty(len(boxes), np.int64)
    _keys(boxes, keys)
    order = rising_order(keys.astype(float))  # Exact, as they have at most 53 bits.
    return keys[order], order


@inline
def _size(box: np.ndarray) -> float:
    return math.sqrt((box[2] - box[0]) * (box[3] - box[1]))


@inline
def _place(coordinate: float, octave: int) -> int:
    return int(min(max(coordinate, 0.0), (1 << _BITS) - 1.0)) >> octave


@inline
def _octave(box: np.ndarray) -> int:
    return int(math.log2(min(max(_size(box), 1.0), 2.0**30)))


@brief_kernel
def _keys(boxes: np.ndarray, keys: np.ndarray) -> None:
    for number in range(len(boxes)):
        box, octave = boxes[number], _octave(boxes[number])
        column, band = _place((box[0] + box[2]) / 2, octave), _place((box[1] + box[3]) / 2, octave)
        keys[number] = (octave << _BITS | band) << _BITS | column


@inline
def _near(box: np.ndarray, reach: float, index: tuple, out: np.ndarray) -> int:
    """List the boxes of like size whose centres lie within `reach` sides of `box` from its centre."""
    keys, order = index
    own, count = _octave(box), 0
    reach_x, reach_y = (box[2] - box[0]) * (reach - 0.5), (box[3] - box[1]) * (reach - 0.5)
    for octave in range(max(own - 2, keys[0] >> 2 * _BITS), min(own + 2, keys[-1] >> 2 * _BITS) + 1):
        for band in range(_place(box[1] - reach_y, octave), _place(box[3] + reach_y, octave) + 1):
            row = (octave << _BITS | band) << _BITS
            first, last = row | _place(box[0] - reach_x, octave), row | _place(box[2] + reach_x, octave)
            low, high = 0, len(keys)
            while low < high:
                middle = (low + high) // 2
                low, high = (middle + 1, high) if keys[middle] < first else (low, middle)
            while low < len(keys) and keys[low] <= last:
                out[count] = order[low]
                count, low = count + 1, low + 1
    return count


@inline
def box_overlap(a: np.ndarray, b: np.ndarray) -> tuple[float, float]:
    """The IoU of two boxes, and the part of `a` that lies in `b`."""
    shared = max(min(a[2], b[2]) - max(a[0], b[0]), 0.0) * max(min(a[3], b[3]) - max(a[1], b[1]), 0.0)
    area = (a[2] - a[0]) * (a[3] - a[1])
    return shared / (area + (b[2] - b[0]) * (b[3] - b[1]) - shared), shared / area


@inline
def _squared_offset(a: np.ndarray, b: np.ndarray) -> float:
    """Between the centres, in sides of `b`."""
    dx = (a[0] + a[2] - b[0] - b[2]) / (2 * (b[2] - b[0]))
    dy = (a[1] + a[3] - b[1] - b[3]) / (2 * (b[3] - b[1]))
    return dx * dx + dy * dy


@brief_kernel
def _suppress(
    boxes: np.ndarray, order: np.ndarray, overlap: float, index: tuple, near: np.ndarray, leaders: np.ndarray
) -> None:
    leaders[:] = -1
    reach = min(max((1 / overlap - 1) / 2, _CONCENTRIC), _AROUND)  # No box farther off has that IoU.
    for leader in order:
        if leaders[leader] >= 0:
            continue
        leaders[leader] = leader
        for other in near[: _near(boxes[leader], reach, index, near)]:
            if leaders[other] < 0:
                a, b = boxes[other], boxes[leader]
                iou, _ = box_overlap(a, b)
                concentric = iou > 0.12 and max(_squared_offset(a, b), _squared_offset(b, a)) < _CONCENTRIC**2
                if iou > overlap or concentric:
                    leaders[other] = leader


@brief_kernel
def _crowding(boxes: np.ndarray, scores: np.ndarray, index: tuple, near: np.ndarray, out: np.ndarray) -> None:
    for box in range(len(boxes)):
        for other in near[: _near(boxes[box], _AROUND, index, near)]:
            if scores[other] > scores[box]:
                out[box] = max(out[box], box_overlap(boxes[box], boxes[other])[0])


@kernel
def _mean_shift(
    boxes: np.ndarray,
    weights: np.ndarray,
    index: tuple,
    near: np.ndarray,
    modes: np.ndarray,
    densities: np.ndarray,
) -> None:
    for number in range(len(modes)):
        mode = modes[number]
        neighbours = near[: _near(mode, _AROUND, index, near)]
        for _ in range(20):
            size = _size(mode)
            x = y = growth = density = precision = 0.0
            for other in neighbours:
                box = boxes[other]
                scale = math.log(_size(box) / size)
                distance = _squared_offset(mode, box) / _SHIFT_WIDTH**2 + (scale / _SCALE_WIDTH) ** 2
                weight = weights[other] * math.exp(-distance / 2)
                pull = weight * math.exp(-2 * scale)  # Small windows have narrow kernels, and pull harder.
                x, y = x + pull * (box[0] + box[2]) / 2, y + pull * (box[1] + box[3]) / 2
                growth, density, precision = growth + weight * scale, density + weight, precision + pull
            x, y, half = x / precision, y / precision, math.exp(growth / density) / 2
            half_width, half_height = (mode[2] - mode[0]) * half, (mode[3] - mode[1]) * half
            moved = abs(x - half_width - mode[0]) + abs(y - half_height - mode[1])
            mode[0], mode[1], mode[2], mode[3] = (
                x - half_width,
                y - half_height,
                x + half_width,
                y + half_height,
            )
            densities[number] = density
            if moved < 0.003 * size:
                break
