"""The dense scan: boosted trees on shared cell maps, with a running score that rejects after each tree."""

from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from covcascade.cascade.grid import Layer
from covcascade.descriptors.cell_maps import (
    BORDER,
    CHANNELS,
    MAP_COLUMNS,
    MAP_ROWS,
    PITCH,
    PLANE,
    fill_maps,
    map_buffers,
)
from covcascade.imaging.pyramid import Pyramids
from covcascade.imaging.windows import make_windows
from covcascade.parallel import spans
from covcascade.records import record, require, require_array
from covcascade.simd import (
    WIDTH,
    Lanes,
    any_lane,
    inline,
    kernel,
    load,
    padded,
    splat,
    store,
    where,
    workspace,
)

REJECTED = -1e30
FORKS, LEAVES = 7, 8
MAX_WINDOW_CELLS = 96
_LEAD_WEIGHT, _MOST_LEAD = 0.7, 50


@record
class Trees:
    """Trees of depth 3. Fork k leads to fork 2k + 2 where its value reaches its cut, else to 2k + 1."""

    values: np.ndarray
    """(trees, FORKS): which of a window's (channel, row, column) values each fork looks at."""
    cuts: np.ndarray
    leaves: np.ndarray
    floors: np.ndarray
    """The running score that a window needs after each tree."""

    def __post_init__(self) -> None:
        count = len(self.floors)
        require_array(self.values, np.int32, (count, FORKS), "tree forks")
        require_array(self.cuts, np.float32, (count, FORKS), "tree cuts")
        require_array(self.leaves, np.float32, (count, LEAVES), "tree leaves")
        require_array(self.floors, np.float32, (count,), "tree floors")
        require(count and self.values.min() >= 0, "bad tree forks")

    def score(self, codes: np.ndarray, scores: np.ndarray) -> None:
        """Carry running `scores` on through these trees, for (values, windows in whole vectors) codes."""
        trees = (self.values.astype(np.int64) * codes.shape[1], self.cuts, self.leaves, self.floors)
        _score(codes.reshape(-1), trees, 0, (1, len(scores)), scores)


class Tile(NamedTuple):
    """A `Layer`'s fields, then the rows and columns of it that one scan covers."""

    picture: int
    size: float
    stride: float
    x: float
    y: float
    columns: int
    rows: int
    first_row: int
    end_row: int
    first_column: int
    end_column: int

    @property
    def window_count(self) -> int:
        return (self.end_row - self.first_row) * (self.end_column - self.first_column)


@record
class DenseScan:
    cell: float
    """A cell's side, which is also the stride, as a part of the window's size."""
    columns: int
    rows: int
    stages: tuple[Trees, ...]

    def __post_init__(self) -> None:
        require(0.02 <= self.cell <= 1, "bad cell size")
        require(
            min(self.columns, self.rows) > 0 and max(self.columns, self.rows) <= MAX_WINDOW_CELLS,
            "bad window",
        )
        require(all(trees.values.max() < self.value_count for trees in self.stages), "bad tree forks")

    @property
    def value_count(self) -> int:
        return CHANNELS * self.rows * self.columns

    @cached_property
    def _places(self) -> np.ndarray:
        """Where in the maps each value of the first window lies."""
        channel, row, column = np.indices((CHANNELS, self.rows, self.columns)).reshape(3, -1)
        return channel * PLANE + (row + BORDER) * PITCH + column + BORDER

    @cached_property
    def _trees(self) -> tuple[np.ndarray, ...]:
        values, *rest = (
            np.concatenate([getattr(trees, name) for trees in self.stages])
            for name in ("values", "cuts", "leaves", "floors")
        )
        return self._places[values], *rest

    def codes(self, pyramids: Pyramids, windows: np.ndarray) -> np.ndarray:
        """(values, windows in whole vectors): the histogram bins of what the trees would see."""
        codes = np.zeros((padded(len(windows)), self.value_count), np.uint8)
        corner = (-self.columns / 2 - BORDER, -self.rows / 2 - BORDER)
        shape = (self.rows + 2 * BORDER, self.columns + 2 * BORDER)
        with workspace() as room:
            plan = (self.cell, corner, shape, map_buffers(room))
            _codes(pyramids.pixels, pyramids.octaves, windows, plan, self._places, codes)
        return np.ascontiguousarray(codes.T)

    def judge(self, pyramids: Pyramids, windows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """How many stages each of any windows passes, and those that pass all, as `scan` gives them."""
        passed, judged = np.zeros(len(windows), int), windows.copy()
        for part in spans(len(windows), 63 * WIDTH):
            codes, count = self.codes(pyramids, windows[part]), part.stop - part.start
            scores = np.zeros(codes.shape[1], np.float32)
            for trees in self.stages:
                trees.score(codes, scores)
                passed[part] += scores[:count] > REJECTED / 2
            judged["lead"][part] = self._lead(scores[:count])
        return passed, judged[passed == len(self.stages)]

    def _lead(self, scores: np.ndarray) -> np.ndarray:
        return np.minimum(scores - self.stages[-1].floors[-1], _MOST_LEAD) * _LEAD_WEIGHT

    def tiles(self, layers: list[Layer]) -> list[Tile]:
        """Pieces of the layers whose maps fit the cache."""

        def split(count: int, room: int) -> list[slice]:
            most = room - 2 * BORDER - 1
            return spans(count, -(-count // -(-count // most)))

        return [
            Tile(*layer, rows.start, rows.stop, columns.start, columns.stop)
            for layer in layers
            for rows in split(layer.rows, MAP_ROWS - self.rows)
            for columns in split(layer.columns, MAP_COLUMNS - self.columns)
        ]

    def scan(
        self, pyramids: Pyramids, tiles: list[Tile], looks: np.ndarray | None = None, peaks: bool = True
    ) -> np.ndarray:
        """The windows of some tiles that pass: with `peaks`, only those that no neighbour outscores.

        `looks` has a window for each tile, whose tint is applied. Tiles overlap by one window, so the
        result does not depend on where they are cut.
        """
        table = np.array(tiles, float)
        origins = make_windows(*np.zeros((3, len(tiles)))) if looks is None else looks.copy()
        origins["picture"], origins["size"], _, origins["x"], origins["y"] = table.T[:5]
        plan = (self.cell, self.rows, self.columns, peaks)
        with workspace() as room:
            found = room.floats("found", sum(tile.window_count for tile in tiles), 4)
            buffers = (map_buffers(room), room.floats("scores", PLANE), found)
            count = _scan(pyramids.pixels, pyramids.octaves, origins, table, plan, self._trees, buffers)
            windows = origins[found[:count, 0].astype(int)]
            windows["x"], windows["y"], scores = found[:count, 1:].T
            windows["lead"] = self._lead(scores)
        return windows


def bundles(tiles: list[Tile], window_count: int) -> list[slice]:
    """Runs of tiles with about `window_count` windows, so that small tiles share a call of the kernel."""
    starts, held = [], window_count
    for number, tile in enumerate(tiles):
        if held >= window_count:
            starts.append(number)
            held = 0
        held += tile.window_count
    return [slice(*ends) for ends in pairwise([*starts, len(tiles)])]


@inline
def _fork(values: np.ndarray, at: int, trees: tuple, tree: int, fork: int, low: Lanes, high: Lanes) -> Lanes:
    return where(load(values, at + trees[0][tree, fork]) >= trees[1][tree, fork], high, low)


@kernel
def _score(values: np.ndarray, trees: tuple, pitch: int, shape: tuple[int, int], scores: np.ndarray) -> None:
    leaves, floors = trees[2], trees[3]
    for row in range(shape[0]):
        for at in range(row * pitch, row * pitch + shape[1], WIDTH):
            score = load(scores, at)
            for tree in range(len(floors)):
                a = _fork(values, at, trees, tree, 3, leaves[tree, 0], leaves[tree, 1])
                b = _fork(values, at, trees, tree, 4, leaves[tree, 2], leaves[tree, 3])
                c = _fork(values, at, trees, tree, 5, leaves[tree, 4], leaves[tree, 5])
                d = _fork(values, at, trees, tree, 6, leaves[tree, 6], leaves[tree, 7])
                low, high = _fork(values, at, trees, tree, 1, a, b), _fork(values, at, trees, tree, 2, c, d)
                score += _fork(values, at, trees, tree, 0, low, high)
                alive = score >= floors[tree]
                score = where(alive, score, REJECTED)
                if not any_lane(alive):
                    break
            store(scores, at, score)


@inline
def _is_peak(scores: np.ndarray, row: int, column: int, shape: tuple[int, int]) -> bool:
    at, peak = row * PITCH + column, True
    for y in range(max(row - 1, 0), min(row + 2, shape[0])):
        for x in range(max(column - 1, 0), min(column + 2, shape[1])):
            other = y * PITCH + x
            peak &= scores[other] < scores[at] or (scores[other] == scores[at] and other >= at)
    return peak


@kernel
def _scan(
    pixels: np.ndarray,
    octaves: np.ndarray,
    origins: np.ndarray,
    tiles: np.ndarray,
    plan: tuple,
    trees: tuple,
    buffers: tuple,
) -> int:
    """Write (tile, x, y, score) for each window that passes, and return their number."""
    cell, window_rows, window_columns, peaks = plan
    maps, scores, found = buffers
    count = 0
    for number in range(len(tiles)):
        _, _, stride, x, y, columns, rows, first_row, end_row, first_column, end_column = tiles[number]
        top, left = int(max(first_row - 1, 0)), int(max(first_column - 1, 0))
        scored = (int(min(end_row + 1, rows)) - top, int(min(end_column + 1, columns)) - left)
        corner = (left - window_columns / 2 - BORDER, top - window_rows / 2 - BORDER)
        shape = (scored[0] + window_rows - 1 + 2 * BORDER, scored[1] + window_columns - 1 + 2 * BORDER)
        fill_maps(pixels, octaves, origins[number : number + 1], cell, corner, shape, maps)
        for at in range(0, scored[0] * PITCH, WIDTH):
            store(scores, at, splat(0))
        _score(maps[3], trees, PITCH, scored, scores)
        for row in range(int(first_row) - top, int(end_row) - top):
            for column in range(int(first_column) - left, int(end_column) - left):
                score = scores[np.uint64(row * PITCH + column)]
                if score > REJECTED / 2 and (not peaks or _is_peak(scores, row, column, scored)):
                    found[count, 0], found[count, 3] = number, score
                    found[count, 1], found[count, 2] = x + (left + column) * stride, y + (top + row) * stride
                    count += 1
    return count


@kernel
def _codes(
    pixels: np.ndarray,
    octaves: np.ndarray,
    windows: np.ndarray,
    plan: tuple,
    places: np.ndarray,
    out: np.ndarray,
) -> None:
    maps = plan[3][3]
    for number in range(len(windows)):
        fill_maps(pixels, octaves, windows[number : number + 1], *plan)
        for value in range(len(places)):
            out[number, value] = np.uint8(maps[np.uint64(places[value])])
