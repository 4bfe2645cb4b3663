"""Windows: where to look in which picture, and how to turn and tint what is seen there."""

import math

import numpy as np
import numpy.typing as npt

from covcascade.imaging.pyramid import CHROMA_STEPS, CHROMA_ZERO, INTENSITY_STEPS, OCTAVES
from covcascade.simd import (
    WIDTH,
    Lanes,
    clamp,
    gather_pairs,
    inline,
    load,
    scratch,
    splat,
    to_float,
    truncate,
)

_NEUTRAL = {
    "x": 0,  # The centre, in pixels.
    "y": 0,
    "size": 1,  # The square root of the area of the object that the window would hold.
    "angle": 0,
    "mirror": 1,  # -1 swaps left and right.
    "stretch": 0,  # The logarithm of a widening along the image's x, with a like narrowing along y.
    "gain": 1,  # Contrast about mid-grey.
    "lift": 0,
    "saturation": 1,
    "u_shift": 0,
    "v_shift": 0,
    "picture": 0,
    "lead": 0,  # What the dense scan adds to the score of the boosted stage after it.
}
WINDOW = np.dtype([(name, np.int32 if name == "picture" else np.float32) for name in _NEUTRAL])
_PLAIN = np.array([tuple(_NEUTRAL.values())], WINDOW)
FRAME_ROWS = 15
"""Rows of the (FRAME_ROWS, WIDTH) float32 scratch array that `load_frame` needs."""
RUN = 32
"""The most points that one call of `sample` takes."""
RUN_VALUES, _PAIRS, _CORNERS = 3 * RUN, 2 * RUN, 4 * RUN
_LONGEST_STEP = 1.5


def make_windows(
    x: npt.ArrayLike, y: npt.ArrayLike, size: npt.ArrayLike, picture: npt.ArrayLike = 0
) -> np.ndarray:
    windows = _PLAIN.repeat(np.size(x))
    windows["x"], windows["y"], windows["size"], windows["picture"] = x, y, size, picture
    return windows


def join_windows(parts: list[np.ndarray]) -> np.ndarray:
    if len(parts) == 1:
        return parts[0]
    # Through bytes, because NumPy compares structured dtypes in Python.
    return np.concatenate([part.view(np.uint8) for part in (_PLAIN[:0], *parts)]).view(WINDOW)


def windows_on(boxes: np.ndarray, picture: npt.ArrayLike = 0) -> np.ndarray:
    """The windows that have the centres and areas of (n, 4) boxes."""
    x0, y0, x1, y1 = boxes.T
    return make_windows((x0 + x1) / 2, (y0 + y1) / 2, np.sqrt((x1 - x0) * (y1 - y0)), picture)


def boxes_of(windows: np.ndarray, aspect: float) -> np.ndarray:
    """The (n, 4) boxes of the objects that windows would hold. `aspect` is width over height."""
    widening = math.sqrt(aspect) * np.exp(windows["stretch"], dtype=np.float64)
    half_width, half_height = windows["size"] * widening / 2, windows["size"] / widening / 2
    x, y = windows["x"], windows["y"]
    return np.array([x - half_width, y - half_height, x + half_width, y + half_height]).T.copy()


@inline
def octave_for(step: float) -> int:
    """The first octave in which samples that are `step` pixels apart skip no pixel."""
    octave = 0
    while octave < OCTAVES - 1 and step > _LONGEST_STEP * (1 << octave):
        octave += 1
    return octave


@inline
def load_frame(octaves: np.ndarray, windows: np.ndarray, first: int, step: float, rows: np.ndarray) -> Lanes:
    """What `sample` needs to know of WIDTH windows. Past the end, the last window repeats.

    `step` is the distance between the samples to come, as a part of the window's size.
    """
    for lane in range(WIDTH):
        window = windows[min(first + lane, len(windows) - 1)]
        octave = octaves[window.picture, octave_for(window.size * step)]
        scale = 1 / (1 << octave[3])
        cos, sin = (math.cos(window.angle), math.sin(window.angle)) if window.angle else (1.0, 0.0)
        widening = math.exp(window.stretch) if window.stretch else 1.0
        across, down = window.size * scale * widening, window.size * scale / widening
        rows[0, lane], rows[1, lane] = window.x * scale - 0.5, window.y * scale - 0.5
        rows[2, lane], rows[3, lane] = across * cos * window.mirror, -across * sin
        rows[4, lane], rows[5, lane] = down * sin * window.mirror, down * cos
        rows[6, lane], rows[7, lane] = octave[1] - 1, octave[2] - 1
        rows[8, lane], rows[9, lane] = octave[0] >> 16, octave[0] & 0xFFFF  # float32 holds only 24 bits.
        rows[10, lane], rows[11, lane] = window.gain / INTENSITY_STEPS, window.lift + 0.5 - window.gain / 2
        rows[12, lane], rows[13, lane] = window.saturation / CHROMA_STEPS, window.u_shift
        rows[14, lane] = window.v_shift
    start = (truncate(load(rows, 8 * WIDTH)) << 16) + truncate(load(rows, 9 * WIDTH))
    return rows, start, truncate(load(rows, 6 * WIDTH)) + 1


@inline
def _blend(corners: Lanes, shift: int, bits: int, across: Lanes, down: Lanes) -> Lanes:
    a, b, c, d = corners
    upper, lower = to_float(a >> shift & bits), to_float(c >> shift & bits)
    upper += (to_float(b >> shift & bits) - upper) * across
    lower += (to_float(d >> shift & bits) - lower) * across
    return upper + (lower - upper) * down


@inline
def sample(pixels: np.ndarray, frame: Lanes, dx: Lanes, dy: Lanes, count: int, out: Lanes) -> None:
    """Intensity and two colour differences at `count` offsets from each window's centre, in window sizes.

    Outside the picture its edge continues. Three short loops run much faster than one long one,
    whose iterations the processor cannot overlap.
    """
    rows, start, pitch = frame
    fractions = scratch(_PAIRS, splat(0))
    offsets, corners = scratch(_PAIRS, pitch), scratch(_CORNERS, pitch)
    for k in range(count):
        x = load(rows, 0) + load(rows, 2 * WIDTH) * dx[k] + load(rows, 3 * WIDTH) * dy[k]
        y = load(rows, WIDTH) + load(rows, 4 * WIDTH) * dx[k] + load(rows, 5 * WIDTH) * dy[k]
        x, y = clamp(x, 0, load(rows, 6 * WIDTH)), clamp(y, 0, load(rows, 7 * WIDTH))
        column, row = truncate(x), truncate(y)
        fractions[2 * k], fractions[2 * k + 1] = x - to_float(column), y - to_float(row)
        upper = start + row * pitch + column
        offsets[2 * k], offsets[2 * k + 1] = upper, upper + pitch
    for k in range(2 * count):
        corners[2 * k], corners[2 * k + 1] = gather_pairs(pixels, offsets[k])
    gain, lift, saturation = load(rows, 10 * WIDTH), load(rows, 11 * WIDTH), load(rows, 12 * WIDTH)
    u_shift, v_shift = load(rows, 13 * WIDTH), load(rows, 14 * WIDTH)
    for k in range(count):
        four = corners[4 * k], corners[4 * k + 1], corners[4 * k + 2], corners[4 * k + 3]
        across, down = fractions[2 * k], fractions[2 * k + 1]
        out[3 * k] = _blend(four, 0, 4095, across, down) * gain + lift
        out[3 * k + 1] = (_blend(four, 12, 1023, across, down) - CHROMA_ZERO) * saturation + u_shift
        out[3 * k + 2] = (_blend(four, 22, 1023, across, down) - CHROMA_ZERO) * saturation + v_shift
