"""An image's own black and white levels, which make results independent of how values are stored."""

from typing import NamedTuple

import numpy as np
import numpy.typing as npt

from covcascade.errors import InputError
from covcascade.parallel import ordered_map, spans

MAX_PIXELS = 2**30
_STRIP_VALUES = 2**21
_VAST = 1e150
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


def find_levels(image: np.ndarray, jobs: int | None = 1) -> Levels:
    """The extremes that a whole 2×2 block reaches, so that hot, dead and NaN pixels don't count."""
    height, width, _ = image.shape
    strips = spans(max(height - height % 2, 1), _ROW_STEP * (_STRIP_VALUES // _ROW_STEP // width + 1))
    lows, highs = zip(*ordered_map(lambda rows: _extremes(image[rows]), strips, jobs), strict=True)
    black, white = min(lows), max(highs)
    if black > white:
        black, white = (white, black) if np.isfinite(black) else (0.0, 0.0)
    black, white = np.clip([black, white], -_VAST, _VAST).tolist()
    with np.errstate(invalid="ignore", over="ignore"):
        steps = np.abs(np.diff(image[:: max(1, height // 12)].astype(np.float64), axis=1))
    steps = steps[steps <= white - black]
    slack = max(_NOISE_SPANS * (steps.mean() if steps.size else 0) - (white - black), 0) / 2
    return Levels(black - slack, white + slack)


def _extremes(strip: np.ndarray) -> tuple[float, float]:
    def over_blocks(pick: np.ufunc) -> np.ndarray:
        rows = pick(strip[::_ROW_STEP], strip[1::_ROW_STEP]) if len(strip) > 1 else strip
        return pick(rows[:, :-1], rows[:, 1:]) if rows.shape[1] > 1 else rows

    brightest, darkest = over_blocks(np.maximum), over_blocks(np.minimum)
    low, high = float(brightest.min()), float(darkest.max())
    if np.isfinite(low) and np.isfinite(high):
        return low, high
    low = brightest.min(where=np.isfinite(brightest), initial=np.inf)
    return float(low), float(darkest.max(where=np.isfinite(darkest), initial=-np.inf))
