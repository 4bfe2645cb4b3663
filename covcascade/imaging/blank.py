"""Telling an empty field from one with objects.

Noise and mottle, however coarse, are Gaussian at every scale. An object's edge is not.
"""

import math
from enum import IntEnum

import numpy as np

from covcascade.imaging.levels import TILE, Levels, flat_rows
from covcascade.simd import kernel

_KURTOSIS, _QUICK_KURTOSIS = 3.35, 5.0
"""A Gaussian's is 3."""
_MOST_DEVIATIONS = 6.0
_FEW_COUNTS, _FAINT = 32, 0.15
"""Noise is faint if it spans so few steps of the camera, or so small a part of the light."""
_LEAST_SIDE, _FEWEST_SAMPLES = 48, 400


class Content(IntEnum):
    NOTHING = 0
    """Faint noise and mottle."""
    TEXTURE = 1
    """What may be strong mottle, or a crowd of objects in heavy noise."""
    STRUCTURE = 2


def content_of(image: np.ndarray, levels: Levels, tiles: np.ndarray) -> Content:
    """What those tiles of a (h, w, channels) image hold that a mask selects."""
    if levels.white <= levels.black:
        return Content.NOTHING
    if min(image.shape[:2]) < _LEAST_SIDE:
        return Content.STRUCTURE
    step = TILE * max(len(tiles) // 16, 1)
    rows, kept = flat_rows(image[TILE // 2 :: step]), np.ascontiguousarray(tiles[:: step // TILE])
    kurtosis, quantum = _row_kurtosis(rows, image.shape[2], kept, *levels)
    # The first test settles nearly every image, from a few of its rows.
    planes = (image[:, :, k] for k in range(image.shape[2]))
    if kurtosis > _QUICK_KURTOSIS or not all(_is_noise(plane, levels, tiles, quantum) for plane in planes):
        return Content.STRUCTURE
    is_faint = quantum > 1 / _FEW_COUNTS or levels.white - levels.black < _FAINT * abs(levels.black)
    return Content.NOTHING if is_faint else Content.TEXTURE


def _is_noise(plane: np.ndarray, levels: Levels, tiles: np.ndarray, quantum: float) -> bool:
    means = np.empty((len(plane) // 2, plane.shape[1] // 2), np.float32)
    _block_means(flat_rows(plane), tiles, *levels, means)
    while means.size >= _FEWEST_SAMPLES:
        count, deviation, kurtosis, farthest = _curvature_statistics(means, quantum)
        if count >= _FEWEST_SAMPLES and (
            kurtosis > _KURTOSIS + 12 / math.sqrt(count) or farthest > _MOST_DEVIATIONS * deviation
        ):
            return False
        means = means[: len(means) // 2 * 2, : means.shape[1] // 2 * 2]
        means = (means[::2, ::2] + means[1::2, ::2] + means[::2, 1::2] + means[1::2, 1::2]) / 4
    return True


@kernel
def _row_kurtosis(
    rows: np.ndarray, channels: int, tiles: np.ndarray, black: float, white: float
) -> tuple[float, float]:
    """Of the steps along rows; and the least step in parts of the range, which shows the rounding."""
    second = fourth = 0.0
    count, quantum, apart, gain = 1, 1.0, 3 * channels, 1 / (white - black)
    for row in range(min(len(rows), len(tiles))):
        for tile in range(tiles.shape[1]):
            first = tile * TILE * channels
            for x in range(first, min(first + TILE * channels - apart, rows.shape[1] - apart), channels):
                step = abs(np.float64(rows[row, x + apart]) - np.float64(rows[row, x])) * gain
                if tiles[row, tile] and step <= 1:
                    second, fourth, count = second + step**2, fourth + step**4, count + 1
                    quantum = min(quantum, step) if step > 0 else quantum
    quantum = quantum if second else 0.0
    return fourth / count / (second / count + quantum**2 / 4 + 1e-20) ** 2, quantum


@kernel
def _block_means(plane: np.ndarray, tiles: np.ndarray, black: float, white: float, out: np.ndarray) -> None:
    """Of 2×2 pixels less their extremes, between the levels. NaN outside the tiles."""
    gain = 1 / (white - black)
    for y in range(out.shape[0]):
        for x in range(out.shape[1]):
            a, b = np.float64(plane[2 * y, 2 * x]), np.float64(plane[2 * y, 2 * x + 1])
            c, d = np.float64(plane[2 * y + 1, 2 * x]), np.float64(plane[2 * y + 1, 2 * x + 1])
            middle = (max(min(a, b), min(c, d)) + min(max(a, b), max(c, d))) / 2
            is_known = tiles[2 * y // TILE, 2 * x // TILE] and math.isfinite(a + b + c + d)
            out[y, x] = min(max((middle - black) * gain, -1), 2) if is_known else np.nan


@kernel
def _curvature_statistics(means: np.ndarray, quantum: float) -> tuple[int, float, float, float]:
    """The count, deviation, kurtosis and greatest size of the Laplacians, which uneven light hardly moves."""
    count, second, fourth, farthest = 0, 0.0, 0.0, 0.0
    for y in range(1, means.shape[0] - 1):
        for x in range(1, means.shape[1] - 1):
            around = means[y - 1, x] + means[y + 1, x] + means[y, x - 1] + means[y, x + 1]
            size = abs(np.float64(means[y, x]) - around / 4)
            if size >= 0:
                count, second, fourth, farthest = (
                    count + 1,
                    second + size**2,
                    fourth + size**4,
                    max(farthest, size),
                )
    variance = second / max(count, 1) + min(quantum, 0.25) ** 2 / 12 + 1e-12
    return count, math.sqrt(variance), fourth / max(count, 1) / variance**2, farthest
