"""The cheapest descriptors, at every cell of a straight grid, shared by all the windows that cover it.

They are the means of the channels and of the gradient, and the gradient's second moments, over
patches of 1×1 and 2×2 cells. No logarithm is taken. One lane is one cell of a row.
"""

import numpy as np

from covcascade.imaging.windows import FRAME_ROWS, RUN, RUN_VALUES, load_frame, sample
from covcascade.simd import (
    WIDTH,
    Lanes,
    Workspace,
    clamp,
    inline,
    kernel,
    lane_numbers,
    load,
    scratch,
    splat,
    sqrt,
    store,
)

SIDE = 3
"""Samples along a cell's side."""
CHANNELS = 16
BINS = 64
"""Each value lies in 0..BINS, so that its whole part is a histogram bin."""
BORDER = 2
"""Cells along each edge of a map that only serve their neighbours."""
MAP_ROWS, MAP_COLUMNS = 128, 176
PITCH = MAP_COLUMNS + 2 * WIDTH
PLANE = MAP_ROWS * PITCH + WIDTH
_SUMS, _POINTS = 8, SIDE * SIDE
_LINE = SIDE * PITCH
_GRAIN = 0.004
"""Gradients this weak are mostly noise."""


def map_buffers(room: Workspace) -> tuple[np.ndarray, ...]:
    """What `fill_maps` works in. The last holds the maps: a channel every PLANE, a row every PITCH."""
    return (
        room.floats("frame", FRAME_ROWS, WIDTH),
        room.floats("lines", 16 * _LINE + 2 * WIDTH),
        room.floats("cell sums", 4 * _SUMS * PITCH + 2 * WIDTH),
        room.floats("maps", CHANNELS * PLANE),
    )


@inline
def _line(y: int, phase: int) -> int:
    """Samples are kept for 16 lines, sorted by their place in the cell. Phases beyond it are neighbours'."""
    return WIDTH + (y & 15) * _LINE + phase % SIDE * PITCH + phase // SIDE


@inline
def _sum_at(row: int, kind: int) -> int:
    return WIDTH + ((row & 3) * _SUMS + kind) * PITCH


@inline
def _sum_gradients(lines: np.ndarray, sums: np.ndarray, row: int, first: int) -> None:
    x, y, xx, yy, xy = splat(0), splat(0), splat(0), splat(0), splat(0)
    for line in range(row * SIDE, (row + 1) * SIDE):
        for phase in range(SIDE):
            ix = load(lines, _line(line, phase + 1) + first) - load(lines, _line(line, phase - 1) + first)
            iy = load(lines, _line(line + 1, phase) + first) - load(lines, _line(line - 1, phase) + first)
            x, y, xx, yy, xy = x + ix, y + iy, xx + ix * ix, yy + iy * iy, xy + ix * iy
    store(sums, _sum_at(row, 3) + first, x * (0.5 / _POINTS))
    store(sums, _sum_at(row, 4) + first, y * (0.5 / _POINTS))
    store(sums, _sum_at(row, 5) + first, (xx + yy) * (0.25 / _POINTS))
    store(sums, _sum_at(row, 6) + first, (xx - yy) * (0.25 / _POINTS))
    store(sums, _sum_at(row, 7) + first, xy * (0.5 / _POINTS))


@inline
def _mean(sums: np.ndarray, row: int, first: int, kind: int, before: int, after: int) -> Lanes:
    total = splat(0)
    for down in range(-before, after + 1):
        for across in range(-before, after + 1):
            total += load(sums, _sum_at(row + down, kind) + first + across)
    return total * (1 / (before + after + 1) ** 2)


@inline
def _describe_cells(sums: np.ndarray, row: int, first: int) -> Lanes:
    """Sixteen values in about -1..1."""
    cell, block = _mean(sums, row, first, 5, 0, 0), _mean(sums, row, first, 5, 0, 1)
    fine, coarse, wide = sqrt(cell), sqrt(block), sqrt(_mean(sums, row, first, 5, 1, 1))
    per_fine, per_coarse = 1 / (fine + _GRAIN), 1 / (coarse + _GRAIN)
    contrast = _mean(sums, row, first, 0, 0, 0) - _mean(sums, row, first, 0, 1, 1)
    x, y = _mean(sums, row, first, 3, 0, 1) * per_coarse, _mean(sums, row, first, 4, 0, 1) * per_coarse
    u, v = _mean(sums, row, first, 1, 0, 1), _mean(sums, row, first, 2, 0, 1)
    return (
        contrast / (wide + _GRAIN) * 0.25,
        (fine - wide) / (fine + wide + _GRAIN) * 1.6 + 0.3,
        _mean(sums, row, first, 3, 0, 0) * per_fine,
        _mean(sums, row, first, 4, 0, 0) * per_fine,
        _mean(sums, row, first, 6, 0, 0) * per_fine * per_fine,
        _mean(sums, row, first, 7, 0, 0) * per_fine * per_fine,
        _mean(sums, row, first, 0, 0, 1) * 2 - 1,
        u / sqrt(u * u + 0.02),
        v / sqrt(v * v + 0.02),
        (coarse - 0.03) / (coarse + 0.03),
        x,
        y,
        (x + y) * 0.7,
        (x - y) * 0.7,
        _mean(sums, row, first, 6, 0, 1) * per_coarse * per_coarse,
        _mean(sums, row, first, 7, 0, 1) * per_coarse * per_coarse,
    )


@kernel
def fill_maps(
    pixels: np.ndarray,
    octaves: np.ndarray,
    window: np.ndarray,
    cell: float,
    corner: tuple[float, float],
    shape: tuple[int, int],
    buffers: tuple,
) -> None:
    """Describe `shape` (rows, columns) cells of side `cell`, a part of the size of the one `window`.

    The first cell starts at `corner` (x, y), counted in cells from the window's centre.
    """
    frame_rows, lines, sums, maps = buffers
    rows, columns = shape
    frame = load_frame(octaves, window, 0, cell / SIDE, frame_rows)
    dx, dy, seen = scratch(RUN, splat(0)), scratch(RUN, splat(0)), scratch(RUN_VALUES, splat(0))
    for row in range(rows):
        for first in range(0, columns, WIDTH):
            for point in range(_POINTS):
                dx[point] = (lane_numbers() + (corner[0] + first) + (point % SIDE + 0.5) / SIDE) * cell
                dy[point] = splat((corner[1] + row + (point // SIDE + 0.5) / SIDE) * cell)
            sample(pixels, frame, dx, dy, _POINTS, seen)
            for point in range(_POINTS):
                store(lines, _line(row * SIDE + point // SIDE, point % SIDE) + first, seen[3 * point])
            for channel in range(3):
                total = seen[channel]
                for point in range(1, _POINTS):
                    total += seen[3 * point + channel]
                store(sums, _sum_at(row, channel) + first, total * (1 / _POINTS))
        if row < 2:
            continue
        for first in range(0, columns, WIDTH):
            _sum_gradients(lines, sums, row - 1, first)
        if row >= 2 * BORDER:
            for first in range(0, columns, WIDTH):
                at = (row - 2) * PITCH + first
                for value in _describe_cells(sums, row - 2, first):
                    store(maps, at, clamp((value + 1) * (BINS / 2), 0, BINS - 0.5))
                    at += PLANE
