"""Merging hits by mean-shift over position and log size, after Dalal."""

import math

import numpy as np

from covcascade.detection.suppression import squared_offset, suppress
from covcascade.detections import Detections
from covcascade.geometry.overlap import BoxIndex, neighbours
from covcascade.simd import inline, kernel

_SHIFT_WIDTH, _SCALE_WIDTH = 0.16, 0.2
"""The bandwidths: a part of the box's side, and a difference of log size."""
_FAINTEST_IOU = 0.05
"""A box that overlaps a mode less has no pull to speak of."""


def mean_shift(hits: Detections) -> Detections:
    """The modes of the boxes' density, weighted by their scores. A mode's score is the density there."""
    modes = suppress(hits, 0.5)
    _mean_shift(BoxIndex(hits.boxes).tables, hits.scores, modes.boxes, modes.scores)
    return modes


@inline
def _size(box: np.ndarray) -> float:
    return math.sqrt((box[2] - box[0]) * (box[3] - box[1]))


@kernel
def _mean_shift(index: tuple, weights: np.ndarray, modes: np.ndarray, densities: np.ndarray) -> None:
    for number in range(len(modes)):
        mode = modes[number]
        near = index[-1][: neighbours(index, mode, 0, _FAINTEST_IOU)]
        for _ in range(20):
            size = _size(mode)
            x = y = growth = density = precision = 0.0
            for other in near:
                box = index[0][other]
                scale = math.log(_size(box) / size)
                distance = squared_offset(mode, box) / _SHIFT_WIDTH**2 + (scale / _SCALE_WIDTH) ** 2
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
