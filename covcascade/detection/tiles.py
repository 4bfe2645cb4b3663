"""Descriptors of all the windows of a straight grid, from integral images that neighbours share.

Where a view's cells are as large as the grid's stride, windows differ only in which cells they cover. A tile
is a larger view of the same cells, and each of its windows is a patch of it. One lane is one tile.
"""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from covcascade.descriptors.extractor import PatchGroup
from covcascade.descriptors.precision import widest_tile
from covcascade.detection.grid import Grid, Layer
from covcascade.imaging.integrals import Integrator, Lookup, read_tables
from covcascade.imaging.pyramid import Pyramids
from covcascade.imaging.views import MAX_CELLS
from covcascade.parallel import ordered_map, spans
from covcascade.simd import WIDTH, workspace

_SIDE = 16
"""The most windows along a tile's side."""
_VALUES = 2**17
"""Averages that are read at once, which stay in the cache."""


def shared_tiles(group: PatchGroup, stride: float) -> "Tiles | None":
    """For a grid whose windows lie `stride` of their size apart, unless they can share nothing."""
    view = group.view
    cells = view.width / view.columns, view.height / view.rows
    if view.geometry != "straight" or not all(math.isclose(cell, stride) for cell in cells):
        return None
    widest = widest_tile(group.descriptor.averages, int(group.patches[:, 2:].min()))
    side = min(_SIDE, widest + 1 - max(view.columns, view.rows))
    while (view.columns + side - 1) * (view.rows + side - 1) > MAX_CELLS:
        side -= 1
    return Tiles(group, side) if side > 1 and view.width + view.height + side * stride < 100 else None


class Tiles:
    """Each holds `side` by `side` windows."""

    def __init__(self, group: PatchGroup, side: int) -> None:
        view, averages, self._group, self._side = group.view, group.descriptor.averages, group, side
        columns, rows, cell = view.columns + side - 1, view.rows + side - 1, view.width / view.columns
        tile = replace(view, columns=columns, rows=rows, width=columns * cell, height=rows * cell)
        self._integrator = Integrator(tile, averages)
        patches, shifts = np.vstack([view.whole, group.patches]), np.zeros((side**2, 4), np.int32)
        shifts[:, 1], shifts[:, 0] = np.divmod(np.arange(side**2), side)
        self._reads = []
        for part in spans(side**2, (_VALUES // (WIDTH * len(patches) * len(averages))) | 1):
            lookup = self._integrator.lookup(averages, (patches[:, None] + shifts[part]).reshape(-1, 4))
            order = np.arange(len(lookup.starts) - 1).reshape(len(patches), -1, len(averages)).swapaxes(1, 2)
            self._reads.append((part, _rows_of(lookup, order.ravel())))

    def scores(
        self, pyramids: Pyramids, grid: Grid, score: Callable[[np.ndarray], np.ndarray], jobs: int | None
    ) -> np.ndarray:
        """One for each window of the grid. `score` takes (length, n) descriptors to n numbers."""
        side, tiles = self._side, Grid([self._tiled(layer) for layer in grid.layers])
        parts = ordered_map(
            lambda part: self._score(pyramids, tiles[part], score), spans(len(tiles), WIDTH), jobs
        )
        by_tile = np.concatenate([np.zeros((0, side, side), np.float32), *parts])
        scores = np.empty(len(grid), np.float32)
        for out, own in zip(grid.as_maps(scores), tiles.as_maps(by_tile), strict=True):
            out[:] = own.swapaxes(1, 2).reshape(len(own) * side, -1)[: out.shape[0], : out.shape[1]]
        return scores

    def _tiled(self, layer: Layer) -> Layer:
        """The layer whose windows are the tiles."""
        inset, columns, rows = (self._side - 1) / 2 * layer.stride, layer.columns, layer.rows
        place = layer.stride * self._side, layer.x + inset, layer.y + inset
        return Layer(layer.picture, layer.size, *place, -(-columns // self._side), -(-rows // self._side))

    def _score(
        self, pyramids: Pyramids, tiles: np.ndarray, score: Callable[[np.ndarray], np.ndarray]
    ) -> np.ndarray:
        group, scores = self._group, np.empty((self._side**2, WIDTH), np.float32)
        with workspace() as room:
            table = room.floats("kept tables", 1, self._integrator.table_size)
            self._integrator.fill_tables(pyramids, tiles, table, room)
            for part, lookup in self._reads:
                count = (part.stop - part.start) * WIDTH
                averages = read_tables(table, lookup, room).reshape(len(group.patches) + 1, -1, count)
                vectors = room.floats("vectors", len(group.patches), group.descriptor.length, count)
                group.descriptor.describe(averages, group.references, vectors)
                scores[part] = score(vectors.reshape(-1, count)).reshape(-1, WIDTH)
        return scores.T[: len(tiles)].reshape(-1, self._side, self._side)


def _rows_of(lookup: Lookup, rows: np.ndarray) -> Lookup:
    lengths = np.diff(lookup.starts)[rows]
    starts = np.r_[0, np.cumsum(lengths)]
    entries = np.repeat(lookup.starts[rows] - starts[:-1], lengths) + np.arange(starts[-1])
    return Lookup(starts, lookup.corners[entries], lookup.coefficients[entries])
