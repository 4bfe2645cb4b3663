"""Windows: where to look in which picture, and how to turn and tint what is seen there."""

import math

import numpy as np
import numpy.typing as npt

from covcascade.imaging.pyramid import CHROMA_STEPS, CHROMA_ZERO, INTENSITY_STEPS, OCTAVES
from covcascade.simd import (
    WIDTH,
    Lanes,
    clamp,
    fabs,
    gather_pairs,
    inline,
    kernel,
    load,
    scratch,
    splat,
    store,
    to_float,
    truncate,
    where,
)

_NEUTRAL = {
    "x": 0,  # The centre, in pixels.
    "y": 0,
    "size": 1,  # The square root of the area of the object that the window would hold.
    "angle": 0,
    "mirror": 1,  # -1 swaps left and right.
    "stretch": 0,  # The logarithm of a widening along the image's x, with a like narrowing along y.
    "elongation": 0,  # The same along the window's own axes.
    "gain": 1,  # Contrast about mid-grey.
    "lift": 0,
    "saturation": 1,
    "hue": 0,  # A turn of the two colour differences.
    "u_shift": 0,
    "v_shift": 0,
    "picture": 0,
    "score": 0,  # From the last stage that predicted it.
    "label": 0,  # The class that the network gave it.
}
WINDOW = np.dtype([(name, np.int32 if name in ("picture", "label") else np.float32) for name in _NEUTRAL])
_PLAIN = np.array([tuple(_NEUTRAL.values())], WINDOW)
FRAME_ROWS = 16
"""A frame is a (FRAME_ROWS, WIDTH) float32 array. It places offsets in an octave, and tints what is there."""
X, Y, X_PER_DX, X_PER_DY, Y_PER_DX, Y_PER_DY, LAST_COLUMN, LAST_ROW, START_HIGH, START_LOW = range(10)
_GAIN, _LIFT, _CHROMA_COS, _CHROMA_SIN, _U_SHIFT, _V_SHIFT = range(10, FRAME_ROWS)
RUN = 32
"""The most points that one call of `sample` takes."""
_PAIRS, _CORNERS = 2 * RUN, 4 * RUN
LONGEST_STEP = 1.5


def plain_windows(count: int) -> np.ndarray:
    return _PLAIN.repeat(count)


def make_windows(
    x: npt.ArrayLike, y: npt.ArrayLike, size: npt.ArrayLike, picture: npt.ArrayLike = 0
) -> np.ndarray:
    windows = plain_windows(np.size(x))
    windows["x"], windows["y"], windows["size"], windows["picture"] = x, y, size, picture
    return windows


def join_windows(parts: list[np.ndarray]) -> np.ndarray:
    return parts[0] if len(parts) == 1 else copy_windows(_PLAIN[:0], *parts)


def copy_windows(*parts: np.ndarray) -> np.ndarray:
    """Through bytes, because NumPy compares structured dtypes in Python, and copies a field at a time."""
    return np.frombuffer(bytearray().join(map(np.ndarray.tobytes, parts)), WINDOW)


def windows_on(boxes: np.ndarray, picture: npt.ArrayLike = 0) -> np.ndarray:
    """The windows that have the centres and areas of (n, 4) boxes."""
    x0, y0, x1, y1 = boxes.T
    return make_windows((x0 + x1) / 2, (y0 + y1) / 2, np.sqrt((x1 - x0) * (y1 - y0)), picture)


def boxes_of(windows: np.ndarray, aspect: float) -> np.ndarray:
    """The (n, 4) boxes of the objects that windows would hold. `aspect` is width over height."""
    boxes = np.empty((len(windows), 4))
    _boxes(np.ascontiguousarray(windows), math.sqrt(aspect), boxes)
    return boxes


@kernel
def _boxes(windows: np.ndarray, widening: float, boxes: np.ndarray) -> None:
    for number in range(len(windows)):
        window, box = windows[number], boxes[number]
        own = widening * math.exp(window.stretch)
        half_width, half_height = window.size * own / 2, window.size / own / 2
        box[0], box[1] = window.x - half_width, window.y - half_height
        box[2], box[3] = window.x + half_width, window.y + half_height


@inline
def octave_for(step: float) -> int:
    """The first octave in which samples that are `step` pixels apart skip no pixel."""
    octave = 0
    while octave < OCTAVES - 1 and step > LONGEST_STEP * (1 << octave):
        octave += 1
    return octave


@inline
def _cos_sin(angle: float) -> tuple[float, float]:
    return (math.cos(angle), math.sin(angle)) if angle else (1.0, 0.0)


@inline
def load_frame(octaves: np.ndarray, windows: np.ndarray, first: int, step: float, frame: np.ndarray) -> None:
    """Write what `sample` needs to know of WIDTH windows. Past the end, the last window repeats.

    `step` is the distance between the samples to come, as a part of the window's size.
    """
    for lane in range(WIDTH):
        window, own = windows[min(first + lane, len(windows) - 1)], frame[:, lane]
        octave = octaves[window.picture, octave_for(window.size * step)]
        scale = 1 / (1 << octave[3])
        cos, sin = _cos_sin(window.angle)
        widening = math.exp(window.stretch) if window.stretch else 1.0
        across, down = window.size * scale * widening, window.size * scale / widening
        own[X], own[Y] = window.x * scale - 0.5 - octave[4], window.y * scale - 0.5 - octave[5]
        length = math.exp(window.elongation) if window.elongation else 1.0
        own[X_PER_DX], own[X_PER_DY] = across * cos * window.mirror * length, -across * sin / length
        own[Y_PER_DX], own[Y_PER_DY] = down * sin * window.mirror * length, down * cos / length
        own[LAST_COLUMN], own[LAST_ROW] = octave[1] - 1, octave[2] - 1
        own[START_HIGH], own[START_LOW] = octave[0] >> 16, octave[0] & 0xFFFF  # float32 holds only 24 bits.
        own[_GAIN], own[_LIFT] = window.gain / INTENSITY_STEPS, window.lift + 0.5 - window.gain / 2
        cos, sin = _cos_sin(window.hue)
        own[_CHROMA_COS] = window.saturation / CHROMA_STEPS * cos
        own[_CHROMA_SIN] = window.saturation / CHROMA_STEPS * sin
        own[_U_SHIFT], own[_V_SHIFT] = window.u_shift, window.v_shift


@inline
def distance_to_edge(frame: np.ndarray, cos: float, sin: float, most: float) -> Lanes:
    """From each window's centre to the picture's edge, along a direction of its own, in window sizes."""
    dx = load(frame, X_PER_DX * WIDTH) * cos + load(frame, X_PER_DY * WIDTH) * sin
    dy = load(frame, Y_PER_DX * WIDTH) * cos + load(frame, Y_PER_DY * WIDTH) * sin
    x, y = load(frame, X * WIDTH), load(frame, Y * WIDTH)
    across = (where(dx > 0, load(frame, LAST_COLUMN * WIDTH) - x, x) + 0.5) / (fabs(dx) + 1e-6)
    down = (where(dy > 0, load(frame, LAST_ROW * WIDTH) - y, y) + 0.5) / (fabs(dy) + 1e-6)
    return clamp(min(across, down), 0, most)


@inline
def unpack(codes: Lanes, channel: int) -> Lanes:
    """The intensity's steps, or a colour difference's."""
    return to_float(codes >> (10 * channel + 2) & 1023 if channel else codes & INTENSITY_STEPS)


@inline
def tinted_intensity(frame: np.ndarray, steps: Lanes) -> Lanes:
    return steps * load(frame, _GAIN * WIDTH) + load(frame, _LIFT * WIDTH)


@inline
def tinted_chroma(frame: np.ndarray, u: Lanes, v: Lanes) -> tuple[Lanes, Lanes]:
    cos, sin = load(frame, _CHROMA_COS * WIDTH), load(frame, _CHROMA_SIN * WIDTH)
    u, v = u - CHROMA_ZERO, v - CHROMA_ZERO
    return load(frame, _U_SHIFT * WIDTH) + u * cos - v * sin, load(
        frame, _V_SHIFT * WIDTH
    ) + v * cos + u * sin


@inline
def _blend(corners: Lanes, channel: int, across: Lanes, down: Lanes) -> Lanes:
    a, b, c, d = corners
    upper, lower = unpack(a, channel), unpack(c, channel)
    upper += (unpack(b, channel) - upper) * across
    lower += (unpack(d, channel) - lower) * across
    return upper + (lower - upper) * down


@inline
def sample(
    source: tuple, frame: np.ndarray, dx: Lanes, dy: Lanes, count: int, out: np.ndarray, at: int
) -> None:
    """Intensity and two colour differences at `count` offsets from each window's centre, in window sizes.

    They are written in turn, from `at` on. Outside the picture its edge continues. Three short loops run
    much faster than one long one, whose iterations the processor cannot overlap.
    """
    pixels, _, coloured = source
    start = (truncate(load(frame, START_HIGH * WIDTH)) << 16) + truncate(load(frame, START_LOW * WIDTH))
    last_column, last_row = load(frame, LAST_COLUMN * WIDTH), load(frame, LAST_ROW * WIDTH)
    pitch, fractions = truncate(last_column) + 1, scratch(_PAIRS, splat(0))
    offsets, corners = scratch(_PAIRS, pitch), scratch(_CORNERS, pitch)
    for k in range(count):
        x = (
            load(frame, X * WIDTH)
            + load(frame, X_PER_DX * WIDTH) * dx[k]
            + load(frame, X_PER_DY * WIDTH) * dy[k]
        )
        y = (
            load(frame, Y * WIDTH)
            + load(frame, Y_PER_DX * WIDTH) * dx[k]
            + load(frame, Y_PER_DY * WIDTH) * dy[k]
        )
        x, y = clamp(x, 0, last_column), clamp(y, 0, last_row)
        column, row = truncate(x), truncate(y)
        fractions[2 * k], fractions[2 * k + 1] = x - to_float(column), y - to_float(row)
        upper = start + row * pitch + column
        offsets[2 * k], offsets[2 * k + 1] = upper, upper + pitch
    for k in range(2 * count):
        corners[2 * k], corners[2 * k + 1] = gather_pairs(pixels, offsets[k])
    for k in range(count):
        four = corners[4 * k], corners[4 * k + 1], corners[4 * k + 2], corners[4 * k + 3]
        across, down = fractions[2 * k], fractions[2 * k + 1]
        u = v = splat(CHROMA_ZERO)
        if coloured:
            u, v = _blend(four, 1, across, down), _blend(four, 2, across, down)
        u, v = tinted_chroma(frame, u, v)
        store(out, at + 3 * k * WIDTH, tinted_intensity(frame, _blend(four, 0, across, down)))
        store(out, at + (3 * k + 1) * WIDTH, u)
        store(out, at + (3 * k + 2) * WIDTH, v)
