"""An image's own black and white levels, which make results independent of how values are stored."""

import math
from typing import NamedTuple

import numpy as np

from covcascade.parallel import ordered_map, spans
from covcascade.simd import kernel

TILE = 16
"""Pixels along the side of a tile, whose extremes are kept."""
_STRIP_VALUES = 2**20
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


def flat_rows(rows: np.ndarray) -> np.ndarray:
    """Rows of an image, each contiguous, in one of the four types that kernels are compiled for."""
    native = rows.dtype if rows.dtype in _NATIVE else np.float64
    values = np.ascontiguousarray(rows, native).reshape(len(rows), -1)
    values.flags.writeable = False  # One compiled version then serves read-only arrays too.
    return values


def find_levels(image: np.ndarray, jobs: int | None = 1) -> Levels:
    """Those of all of a (h, w, channels) image."""
    return levels_within(image, *tile_extremes(image, jobs))


def tile_extremes(image: np.ndarray, jobs: int | None = 1) -> tuple[np.ndarray, np.ndarray]:
    """The lows and highs that a whole 2×2 block reaches, so that hot, dead and NaN pixels don't count.

    A tile with no known value has a low of infinity and a high of minus infinity.
    """
    height, width, channels = image.shape
    rows, right = max(height - height % 2, 1), channels * (width > 1)
    extremes = np.empty((2, -(-rows // TILE), -(-(width * channels - right) // (TILE * channels))))

    def fill(strip: slice) -> None:
        values, first = flat_rows(image[strip]), strip.start // TILE
        columns = np.empty((2, values.shape[1] - right), values.dtype)
        _tile_extremes(
            values, right, _NATIVE[values.dtype], columns, extremes[0, first:], extremes[1, first:]
        )

    list(ordered_map(fill, spans(rows, TILE * (_STRIP_VALUES // TILE // width + 1)), jobs))
    return extremes[0], extremes[1]


def levels_within(image: np.ndarray, lows: np.ndarray, highs: np.ndarray) -> Levels:
    """From the extremes of some of its tiles."""
    black, white = float(lows.min()), float(highs.max())
    if black > white:
        black, white = (white, black) if math.isfinite(black) else (0.0, 0.0)
    black, white = (min(max(level, -_VAST), _VAST) for level in (black, white))
    grain = _mean_step(flat_rows(image[:: max(1, len(image) // 12)]), image.shape[2], white - black)
    slack = max(_NOISE_SPANS * grain - (white - black), 0) / 2
    return Levels(black - slack, white + slack)


@kernel
def _tile_extremes(
    values: np.ndarray, right: int, bounds: tuple, columns: np.ndarray, least: np.ndarray, most: np.ndarray
) -> None:
    """The least of the blocks' greatest values, and the reverse. Each column keeps its own, for SIMD."""
    lows, highs, span = columns[0], columns[1], TILE * right if right else len(columns[0])
    for top in range(0, len(values), TILE):
        lows[:], highs[:] = bounds
        for row in range(top, min(top + TILE, len(values)), _ROW_STEP):
            upper, lower = values[row], values[min(row + 1, len(values) - 1)]
            for x in range(len(lows)):
                beside = np.uint64(x + right)
                a, b, c, d = upper[x], upper[beside], lower[x], lower[beside]
                known = not (math.isnan(a) | math.isnan(b) | math.isnan(c) | math.isnan(d))
                high, low = max(a, b, c, d), min(a, b, c, d)
                lows[x] = high if known & math.isfinite(high) & (high < lows[x]) else lows[x]
                highs[x] = low if known & math.isfinite(low) & (low > highs[x]) else highs[x]
        for tile in range(least.shape[1]):
            low, high = lows[tile * span], highs[tile * span]
            for x in range(np.uint64(tile * span), np.uint64(min((tile + 1) * span, len(lows)))):
                low, high = min(low, lows[x]), max(high, highs[x])
            least[top // TILE, tile], most[top // TILE, tile] = low, high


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
