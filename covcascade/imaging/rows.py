"""Sampling an upright grid a row at a time, which needs no scattered reads.

The values are those of `windows.sample`. Rows of the picture are first blended down, and the few lines
that this leaves are then read across.
"""

import numpy as np

from covcascade.imaging.windows import (
    LAST_COLUMN,
    LAST_ROW,
    LONGEST_STEP,
    START_HIGH,
    START_LOW,
    X_PER_DX,
    X_PER_DY,
    Y_PER_DY,
    X,
    Y,
    unpack,
)
from covcascade.simd import WIDTH, Lanes, clamp, inline, load, pick, splat, store, to_float, truncate

SLACK = 3 * WIDTH
"""Room that a line needs past its last pixel."""


@inline
def is_upright(frame: np.ndarray, step: float) -> bool:
    """Whether the frame's first window, with samples `step` of its size apart, can be read by rows."""
    across = frame[X_PER_DX, 0] * step
    return frame[X_PER_DY, 0] == 0 and 0 < across <= LONGEST_STEP * 1.01


@inline
def column_at(frame: np.ndarray, dx: float) -> int:
    x = frame[X, 0] + frame[X_PER_DX, 0] * np.float32(dx)
    return int(min(max(x, 0), frame[LAST_COLUMN, 0]))


@inline
def blend_down(
    source: tuple, frame: np.ndarray, dy: float, columns: tuple[int, int], line: np.ndarray, chroma: tuple
) -> None:
    """Write the intensities of some `columns` at height `dy` to `line`, and add their colours to `chroma`."""
    pixels, _, coloured = source
    y = frame[Y, 0] + frame[Y_PER_DY, 0] * np.float32(dy)
    y = min(max(y, np.float32(0)), frame[LAST_ROW, 0])
    pitch, down = int(frame[LAST_COLUMN, 0]) + 1, y - np.float32(int(y))
    start = (int(frame[START_HIGH, 0]) << 16) + int(frame[START_LOW, 0])
    start += int(y) * pitch + columns[0]
    for at in range(0, columns[1] - columns[0], WIDTH):
        upper, lower = load(pixels, start + at), load(pixels, start + pitch + at)
        for channel in range(3):
            if channel == 0 or coloured:
                value = unpack(upper, channel)
                value += (unpack(lower, channel) - value) * down
                if channel == 0:
                    store(line, at, value)
                else:
                    store(chroma[channel - 1], at, load(chroma[channel - 1], at) + value)


@inline
def places_across(frame: np.ndarray, dx: Lanes, first_dx: float, first_column: int) -> tuple:
    """Where in lines that begin at `first_column` WIDTH samples lie, from `first_dx` on."""
    x = clamp(dx * frame[X_PER_DX, 0] + frame[X, 0], 0, frame[LAST_COLUMN, 0])
    base = max(column_at(frame, first_dx) - 1, first_column)  # One back, in case x has rounded lower.
    return base - first_column, truncate(x) - base, x - to_float(truncate(x))


@inline
def read_across(line: np.ndarray, places: tuple) -> Lanes:
    at, offsets, across = places
    left = pick(line, at, offsets)
    return left + (pick(line, at + 1, offsets) - left) * across


@inline
def clear(line: np.ndarray, count: int) -> None:
    for at in range(0, count, WIDTH):
        store(line, at, splat(0))
