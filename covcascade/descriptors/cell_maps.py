"""The cheapest descriptors, at every cell of a straight grid, shared by all the windows that cover it.

They are the means of the channels and of the gradient, and the gradient's second moments, over
patches of 1×1 and 2×2 cells. No logarithm is taken. One lane is one cell of a row.
"""

import numpy as np

from covcascade.imaging.pyramid import CHROMA_ZERO, Pyramids
from covcascade.imaging.rows import (
    SLACK,
    blend_down,
    clear,
    column_at,
    is_upright,
    places_across,
    read_across,
)
from covcascade.imaging.windows import FRAME_ROWS, load_frame, sample, tinted_chroma, tinted_intensity
from covcascade.simd import (
    WIDE,
    WIDTH,
    Lanes,
    Workspace,
    clamp,
    deal,
    inline,
    kernel,
    lane_numbers,
    load,
    low_bytes,
    padded,
    scratch,
    splat,
    sqrt,
    store,
    truncate,
    workspace,
)

SIDE = 3
"""Samples along a cell's side."""
CHANNELS = 16
BINS = 64
"""Each value is kept as its histogram bin, one byte."""
BORDER = 2
"""Cells along each edge of a map that only serve their neighbours."""
MAP_ROWS, MAP_COLUMNS = 128, 176
PLANE = MAP_ROWS * MAP_COLUMNS + 3 * WIDE
_PITCH = MAP_COLUMNS + 2 * WIDTH
_SUMS, _POINTS = 8, SIDE * SIDE
_LINE = SIDE * _PITCH
_GRAIN = 0.004
"""Gradients this weak are mostly noise."""


def map_buffers(room: Workspace) -> tuple[np.ndarray, ...]:
    """What `fill_maps` works in. The last holds the maps: a channel every PLANE, its rows end to end."""
    return (
        room.floats("frame", FRAME_ROWS, WIDTH),
        room.floats("blended", SIDE + 2, 6 * MAP_COLUMNS + SLACK),
        room.floats("lines", 16 * _LINE + 2 * WIDTH),
        room.floats("cell sums", 4 * _SUMS * _PITCH + 2 * WIDTH),
        room.array("maps", np.uint8, (CHANNELS * PLANE,)),
    )


def places_of(values: np.ndarray, columns: int, rows: int) -> tuple[np.ndarray, np.ndarray]:
    """The first window's values lie in the maps at the first, plus the second times the maps' width."""
    channel, row, column = np.unravel_index(values, (CHANNELS, rows, columns))
    return channel * PLANE + column + BORDER, row + BORDER


def window_codes(pyramids: Pyramids, windows: np.ndarray, cell: float, columns: int, rows: int) -> np.ndarray:
    """(values, windows up to a multiple of WIDE): the bins of each channel, row and column of each window."""
    codes = np.zeros((padded(len(windows), WIDE), CHANNELS * rows * columns), np.uint8)
    corner, shape = (-columns / 2 - BORDER, -rows / 2 - BORDER), (rows + 2 * BORDER, columns + 2 * BORDER)
    places, lines = places_of(np.arange(codes.shape[1]), columns, rows)
    with workspace() as room:
        _codes(
            pyramids.source,
            windows,
            (cell, corner, shape, map_buffers(room)),
            places + lines * shape[1],
            codes,
        )
    return np.ascontiguousarray(codes.T)


@inline
def _line(y: int, phase: int) -> int:
    """Samples are kept for 16 lines, sorted by their place in the cell. Phases beyond it are neighbours'."""
    return WIDTH + (y & 15) * _LINE + phase % SIDE * _PITCH + phase // SIDE


@inline
def _sum_at(row: int, kind: int) -> int:
    return WIDTH + ((row & 3) * _SUMS + kind) * _PITCH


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


@inline
def _offset(cells: Lanes, phase: int, cell: float) -> Lanes:
    """Of a sample from the window's centre, in window sizes."""
    return (cells + (phase + 0.5) / SIDE) * cell


@inline
def _sample_turned(source: tuple, row: int, plan: tuple, buffers: tuple) -> None:
    """Keep the intensities of a row of cells, and the means of their channels."""
    (cell, corner, columns), (frame, seen, lines, sums, _) = plan, buffers
    dx, dy = scratch(_POINTS, splat(0)), scratch(_POINTS, splat(0))
    for first in range(0, columns, WIDTH):
        for point in range(_POINTS):
            dx[point] = _offset(lane_numbers() + (corner[0] + first), point % SIDE, cell)
            dy[point] = splat(_offset(corner[1] + row, point // SIDE, cell))
        sample(source, frame, dx, dy, _POINTS, seen, 0)
        for point in range(_POINTS):
            store(
                lines, _line(row * SIDE + point // SIDE, point % SIDE) + first, load(seen, 3 * point * WIDTH)
            )
        for channel in range(3):
            total = load(seen, channel * WIDTH)
            for point in range(1, _POINTS):
                total += load(seen, (3 * point + channel) * WIDTH)
            store(sums, _sum_at(row, channel) + first, total * (1 / _POINTS))


@inline
def _dealt(line: np.ndarray, places: tuple) -> Lanes:
    return deal(read_across(line, places[0]), read_across(line, places[1]), read_across(line, places[2]))


@inline
def _places(frame: np.ndarray, corner: float, first: int, part: int, cell: float, first_column: int) -> tuple:
    """Counted in blocks of 16, so that rounding is the same whatever a vector's width."""
    sample = first % 16 * SIDE + part * WIDTH
    start, step = _offset(corner + first // 16 * 16, sample // 16 * 16, cell), cell / SIDE
    return places_across(
        frame, (lane_numbers() + sample % 16) * step + start, start + sample % 16 * step, first_column
    )


@inline
def _sample_upright(source: tuple, row: int, plan: tuple, buffers: tuple) -> None:
    """As `_sample_turned`, several times faster."""
    (cell, corner, columns), (frame, blended, lines, sums, _) = plan, buffers
    left = max(column_at(frame, _offset(corner[0], 0, cell)) - 1, 0)
    right = column_at(frame, _offset(corner[0] + columns, 0, cell)) + 2
    chroma = blended[SIDE], blended[SIDE + 1]
    if source[2]:
        clear(chroma[0], right - left)
        clear(chroma[1], right - left)
    for line in range(SIDE):
        blend_down(source, frame, _offset(corner[1] + row, line, cell), (left, right), blended[line], chroma)
    for first in range(0, columns, WIDTH):
        total = splat(0)
        places = (
            _places(frame, corner[0], first, 0, cell, left),
            _places(frame, corner[0], first, 1, cell, left),
            _places(frame, corner[0], first, 2, cell, left),
        )
        for line in range(SIDE):
            phases = _dealt(blended[line], places)
            for phase in range(SIDE):
                intensity = tinted_intensity(frame, phases[phase])
                store(lines, _line(row * SIDE + line, phase) + first, intensity)
                total += intensity
        u = v = splat(CHROMA_ZERO)
        if source[2]:
            us, vs = _dealt(chroma[0], places), _dealt(chroma[1], places)
            u, v = (us[0] + us[1] + us[2]) * (1 / _POINTS), (vs[0] + vs[1] + vs[2]) * (1 / _POINTS)
        u, v = tinted_chroma(frame, u, v)
        store(sums, _sum_at(row, 0) + first, total * (1 / _POINTS))
        store(sums, _sum_at(row, 1) + first, u)
        store(sums, _sum_at(row, 2) + first, v)


@kernel
def fill_maps(
    source: tuple,
    window: np.ndarray,
    cell: float,
    corner: tuple[float, float],
    shape: tuple[int, int],
    buffers: tuple,
) -> None:
    """Describe `shape` (rows, columns) cells of side `cell`, a part of the size of the one `window`.

    The first cell starts at `corner` (x, y), counted in cells from the window's centre.
    """
    frame, _, lines, sums, maps = buffers
    rows, columns = shape
    load_frame(source[1], window, 0, cell / SIDE, frame)
    for row in range(rows):
        if is_upright(frame, cell / SIDE):
            _sample_upright(source, row, (cell, corner, columns), buffers)
        else:
            _sample_turned(source, row, (cell, corner, columns), buffers)
        if row < 2:
            continue
        for first in range(0, columns, WIDTH):
            _sum_gradients(lines, sums, row - 1, first)
        if row >= 2 * BORDER:
            for first in range(0, columns, WIDTH):
                at = (row - 2) * columns + first
                for value in _describe_cells(sums, row - 2, first):
                    store(maps, at, low_bytes(truncate(clamp((value + 1) * (BINS / 2), 0, BINS - 0.5))))
                    at += PLANE


@kernel
def _codes(source: tuple, windows: np.ndarray, plan: tuple, places: np.ndarray, out: np.ndarray) -> None:
    maps = plan[3][-1]
    for number in range(len(windows)):
        fill_maps(source, windows[number : number + 1], *plan)
        for value in range(len(places)):
            out[number, value] = maps[np.uint64(places[value])]
