"""An image's own black and white levels, which make results independent of how values are stored."""

import math
from typing import NamedTuple

import numpy as np
import numpy.typing as npt

from covcascade.errors import InputError
from covcascade.parallel import ordered_map, spans
from covcascade.simd import kernel

MAX_PIXELS = 2**30
_STRIP_VALUES = 2**20
_SMALL_PIXELS, _SAMPLED_PIXELS = 2**21, 2**16
_VAST = 1e150
_NATIVE = {
    np.dtype(np.uint8): (2**8 - 1, 0),
    np.dtype(np.uint16): (2**16 - 1, 0),
    np.dtype(np.float32): (math.inf, -math.inf),
    np.dtype(np.float64): (math.inf, -math.inf),
}
"""With the greatest and least value of each."""
_ROW_STEP = 4
"""Blocks are looked at in every so many rows, which no object can hide between."""
_NOISE_SPANS = 16
"""A blank image is stretched no further than to make its grain this small a part of the range."""


class Levels(NamedTuple):
    black: float
    white: float


def as_channels(image: npt.ArrayLike) -> np.ndarray:
    """A (h, w, 1) or (h, w, 3) view of a grey or RGB image, less any alpha channel."""
    array = np.asarray(image)
    if array.dtype.kind not in "buif":
        raise InputError(f"an image is an array of real numbers, not of {array.dtype}")
    if array.ndim == 2:
        array = array[:, :, None]
    if array.ndim != 3 or not 1 <= array.shape[2] <= 4 or array.size == 0:
        raise InputError(
            f"an image has the shape (height, width) or (height, width, 3), not {np.shape(image)}"
        )
    if array.shape[0] * array.shape[1] > MAX_PIXELS:
        raise InputError(f"an image may have at most {MAX_PIXELS:,} pixels")
    return array[:, :, : 1 if array.shape[2] < 3 else 3]


def flat_rows(rows: np.ndarray) -> np.ndarray:
    """Rows of an image, each contiguous, in one of the four types that kernels are compiled for."""
    native = rows.dtype if rows.dtype in _NATIVE else np.float64
    values = np.ascontiguousarray(rows, native).reshape(len(rows), -1)
    values.flags.writeable = False  # One compiled version then serves read-only arrays too.
    return values


def overview(image: np.ndarray) -> np.ndarray:
    """The image, or a sample of a large one's pixels that costs no more than a small one."""
    pixels = image.shape[0] * image.shape[1]
    step = math.ceil(math.sqrt(pixels / _SAMPLED_PIXELS))
    return image if pixels <= _SMALL_PIXELS else image[::step, ::step]


def find_levels(image: np.ndarray, jobs: int | None = 1) -> Levels:
    """The extremes that a whole 2×2 block reaches, so that hot, dead and NaN pixels don't count."""
    height, width, channels = image.shape
    strips = spans(max(height - height % 2, 1), _ROW_STEP * (_STRIP_VALUES // _ROW_STEP // width + 1))
    lows, highs = zip(*ordered_map(lambda rows: _extremes(image[rows]), strips, jobs), strict=True)
    black, white = min(lows), max(highs)
    if black > white:
        black, white = (white, black) if math.isfinite(black) else (0.0, 0.0)
    black, white = (min(max(level, -_VAST), _VAST) for level in (black, white))
    grain = _mean_step(flat_rows(image[:: max(1, height // 12)]), channels, white - black)
    slack = max(_NOISE_SPANS * grain - (white - black), 0) / 2
    return Levels(black - slack, white + slack)


def _extremes(strip: np.ndarray) -> tuple[float, float]:
    values, right = flat_rows(strip), strip.shape[2] * (strip.shape[1] > 1)
    columns = np.empty((2, values.shape[1] - right), values.dtype)
    return _block_extremes(values, right, _NATIVE[values.dtype], columns)


@kernel
def _block_extremes(
    values: np.ndarray, right: int, bounds: tuple, columns: np.ndarray
) -> tuple[float, float]:
    """The least of the blocks' greatest values, and the reverse. Each column keeps its own, for SIMD."""
    lows, highs = columns[0], columns[1]
    lows[:], highs[:] = bounds
    for row in range(0, len(values), _ROW_STEP):
        upper, lower = values[row], values[min(row + 1, len(values) - 1)]
        for x in range(len(lows)):
            beside = np.uint64(x + right)
            a, b, c, d = upper[x], upper[beside], lower[x], lower[beside]
            known = not (math.isnan(a) | math.isnan(b) | math.isnan(c) | math.isnan(d))
            greatest, least = max(a, b, c, d), min(a, b, c, d)
            lows[x] = greatest if known & math.isfinite(greatest) & (greatest < lows[x]) else lows[x]
            highs[x] = least if known & math.isfinite(least) & (least > highs[x]) else highs[x]
    return np.float64(min(lows)), np.float64(max(highs))


@kernel
def _mean_step(values: np.ndarray, right: int, longest: float) -> float:
    """From a value to its right-hand neighbour, leaving out steps over the `longest`."""
    total, count = 0.0, 0
    for row in values:
        for x in range(len(row) - right):
            step = abs(np.float64(row[np.uint64(x + right)]) - np.float64(row[x]))
            if step <= longest:
                total, count = total + step, count + 1
    return total / max(count, 1)
