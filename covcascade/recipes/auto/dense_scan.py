"""The dense scan: stages of trees on cell maps, which all the windows of a tile share."""

from dataclasses import replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from covcascade.descriptors.cell_maps import (
    BORDER,
    CHANNELS,
    MAP_COLUMNS,
    MAP_ROWS,
    PLANE,
    fill_maps,
    map_buffers,
    places_of,
    window_codes,
)
from covcascade.detection.grid import Grid, Layer
from covcascade.imaging.pyramid import Pyramids
from covcascade.imaging.windows import WINDOW, copy_windows, make_windows, plain_windows
from covcascade.parallel import spans
from covcascade.recipes.auto.trees import REJECTED, SCORE_STEPS, Trees, joined, rules_of, run_trees
from covcascade.records import record, require
from covcascade.simd import WIDE, any_lane, inline, kernel, load, padded, workspace

MAX_WINDOW_CELLS = 96
_BOUNDS = ("first_row", "end_row", "first_column", "end_column", "window_count")
TILE = np.dtype([*Layer.__annotations__.items(), *((name, int) for name in _BOUNDS)])
"""A layer, and the part of it that one pass covers."""
_LEAD_WEIGHT, _MOST_LEAD = 0.7, 50


@record("dense-scan")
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
        require(all(trees.values.max() < self.value_count for trees in self.stages), "bad tree splits")

    @property
    def value_count(self) -> int:
        return CHANNELS * self.rows * self.columns

    @cached_property
    def _trees(self) -> tuple:
        return *places_of(joined(self.stages, "values"), self.columns, self.rows), rules_of(self.stages)

    def loosened(self, by: float) -> "DenseScan":
        """With rejection thresholds that are so much lower."""
        stages = (replace(each, rejection_thresholds=each.rejection_thresholds - by) for each in self.stages)
        return replace(self, stages=tuple(stages))

    def codes(self, pyramids: Pyramids, windows: np.ndarray) -> np.ndarray:
        """(values, windows up to a multiple of WIDE): the histogram bins that the trees would see."""
        return window_codes(pyramids, windows, self.cell, self.columns, self.rows)

    def predict(self, pyramids: Pyramids, windows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """How many stages each of any windows passes, and those that pass all, as `scan` gives them."""
        passed, predicted = np.zeros(len(windows), int), windows.copy()
        for part in spans(len(windows), 15 * WIDE):
            codes, count = self.codes(pyramids, windows[part]), part.stop - part.start
            scores = np.zeros(codes.shape[1], np.int16)
            for trees in self.stages:
                trees.score(codes, scores)
                passed[part] += scores[:count] > REJECTED
            predicted["score"][part] = _lead(scores[:count].astype(int), self._trees[2][2][-1])
        return passed, predicted[passed == len(self.stages)]

    def predict_on(self, pyramids: Pyramids, grid: Grid, wanted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """As `predict`, for the windows of a scan that a mask picks, from the maps that they share."""
        passed, scores = np.zeros(len(grid), np.int8), np.where(wanted, np.int16(0), np.int16(REJECTED))
        for layer, *maps in zip(grid.layers, grid.as_maps(passed), grid.as_maps(scores), strict=True):
            origin = make_windows([layer.x], [layer.y], layer.size, layer.picture)
            for top, bottom, left, right in self.tiles([layer])[list(_BOUNDS[:4])].tolist():
                self._count_stages(
                    pyramids, origin, (left, top), *(each[top:bottom, left:right] for each in maps)
                )
        alive = np.flatnonzero(scores > REJECTED)
        survivors = grid[alive]
        survivors["score"] = _lead(scores[alive].astype(int), self._trees[2][2][-1])
        return passed[wanted], survivors

    def _count_stages(
        self, pyramids: Pyramids, origin: np.ndarray, first: tuple, passed: np.ndarray, scores: np.ndarray
    ) -> None:
        """Of one tile, whose `first` window is so many columns and rows from the `origin`."""
        (rows, columns), (places, lines, rules) = scores.shape, self._trees
        corner = (first[0] - self.columns / 2 - BORDER, first[1] - self.rows / 2 - BORDER)
        shape = (rows + self.rows - 1 + 2 * BORDER, columns + self.columns - 1 + 2 * BORDER)
        running = np.full(padded(rows * shape[1], WIDE), REJECTED, np.int16)
        own, start = running[: rows * shape[1]].reshape(rows, -1)[:, :columns], 0
        own[:] = scores
        with workspace() as room:
            buffers = map_buffers(room)
            fill_maps(pyramids.source, origin, self.cell, corner, shape, buffers)
            for trees in self.stages:
                part = slice(start, start := start + len(trees.values))
                places_now, rules_now = (
                    places[part] + lines[part] * shape[1],
                    tuple(each[part] for each in rules),
                )
                run_trees(buffers[-1], places_now, rules_now, running)
                passed += own > REJECTED
        scores[:] = own

    def tiles(self, layers: list[Layer]) -> np.ndarray:
        """Pieces of the layers whose maps fit the cache."""
        most_rows, most_columns = (
            room - 2 * BORDER - 1 for room in (MAP_ROWS - self.rows, MAP_COLUMNS - self.columns)
        )
        tiles = [
            (*layer, top, bottom, left, right, (bottom - top) * (right - left))
            for layer in layers
            for top, bottom in _even_parts(layer.rows, most_rows)
            for left, right in _even_parts(layer.columns, most_columns)
        ]
        return np.array(tiles, TILE)

    def scan(
        self, pyramids: Pyramids, tiles: np.ndarray, tints: np.ndarray | None = None, peaks: bool = True
    ) -> np.ndarray:
        """The windows of some tiles that pass: with `peaks`, only those that no neighbour outscores.

        `tints` has a window for each tile, whose tint is applied. Tiles overlap by one window, so the
        result does not depend on where they are cut.
        """
        origins = plain_windows(len(tiles)) if tints is None else tints.copy()
        plan = (self.cell, self.rows, self.columns, peaks)
        with workspace() as room:
            found = room.array("found", WINDOW, (sum(tiles["window_count"].tolist()),))
            places = room.array("places", np.int64, self._trees[0].shape)
            buffers = (map_buffers(room), places, room.array("scores", np.int16, (PLANE,)))
            count = _scan(pyramids.source, origins, tiles, plan, self._trees, buffers, found)
            return copy_windows(found[:count])


def _even_parts(count: int, most: int) -> list[tuple[int, int]]:
    if count <= most:
        return [(0, count)]
    parts = -(-count // most)
    return list(pairwise(count * part // parts for part in range(parts + 1)))


def bundles(tiles: np.ndarray, window_count: int) -> list[slice]:
    """Runs of tiles with about `window_count` windows, so that small tiles share a call of the kernel."""
    starts, held = [], window_count
    for number, count in enumerate(tiles["window_count"].tolist()):
        if held >= window_count:
            starts.append(number)
            held = 0
        held += count
    return [slice(*ends) for ends in pairwise([*starts, len(tiles)])]


@inline
def _lead(scores: np.ndarray, floor: int) -> np.ndarray:
    """What the trees add to the score of the boosted stage after them."""
    return np.minimum((scores - floor) / SCORE_STEPS, _MOST_LEAD) * _LEAD_WEIGHT


@inline
def _is_peak(scores: np.ndarray, row: int, column: int, pitch: int, shape: tuple[int, int]) -> bool:
    at, peak = row * pitch + column, True
    for y in range(max(row - 1, 0), min(row + 2, shape[0])):
        for x in range(max(column - 1, 0), min(column + 2, shape[1])):
            other = y * pitch + x
            peak &= scores[other] < scores[at] or (scores[other] == scores[at] and other >= at)
    return peak


@inline
def _score_maps(
    maps: np.ndarray, pitch: int, shape: tuple[int, int], trees: tuple, places: np.ndarray, scores: np.ndarray
) -> None:
    """The maps are one long row, so that narrow tiles fill whole vectors too."""
    for tree in range(len(places)):
        for split in range(places.shape[1]):
            places[tree, split] = trees[0][tree, split] + trees[1][tree, split] * pitch
    scores[: shape[0] * pitch + WIDE] = REJECTED
    for row in range(shape[0]):
        scores[row * pitch : row * pitch + shape[1]] = 0
    run_trees(maps, places, trees[2], scores[: -(-shape[0] * pitch // WIDE) * WIDE])


@kernel
def _scan(
    source: tuple,
    origins: np.ndarray,
    tiles: np.ndarray,
    plan: tuple,
    trees: tuple,
    buffers: tuple,
    found: np.ndarray,
) -> int:
    """Write the windows that pass to `found`, and return their number."""
    cell, window_rows, window_columns, peaks = plan
    maps, places, scores = buffers
    count = 0
    for number in range(len(tiles)):
        tile, origin = tiles[number], origins[number]
        origin.picture, origin.size, origin.x, origin.y = tile.picture, tile.size, tile.x, tile.y
        top, left = max(tile.first_row - 1, 0), max(tile.first_column - 1, 0)
        scored = (min(tile.end_row + 1, tile.rows) - top, min(tile.end_column + 1, tile.columns) - left)
        corner = (left - window_columns / 2 - BORDER, top - window_rows / 2 - BORDER)
        shape = (scored[0] + window_rows - 1 + 2 * BORDER, scored[1] + window_columns - 1 + 2 * BORDER)
        fill_maps(source, origins[number : number + 1], cell, corner, shape, maps)
        pitch, end = shape[1], tile.end_column - left
        _score_maps(maps[-1], pitch, scored, trees, places, scores)
        for row in range(tile.first_row - top, tile.end_row - top):
            for first in range(tile.first_column - left, end, WIDE):
                if not any_lane(load(scores, row * pitch + first) > REJECTED):
                    continue
                for column in range(first, min(first + WIDE, end)):
                    score = scores[np.uint64(row * pitch + column)]
                    if score > REJECTED and (not peaks or _is_peak(scores, row, column, pitch, scored)):
                        found[count] = origin
                        found[count].x = tile.x + (left + column) * tile.stride
                        found[count].y = tile.y + (top + row) * tile.stride
                        found[count].score = _lead(score, trees[2][2][-1])
                        count += 1
    return count
