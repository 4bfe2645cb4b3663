"""Integral images of windows, one lane a window, and constant-time averages over their patches.

Each window has its own integrals, over cells and about its own centre. That keeps them small enough
for the cache, and keeps float32 sound wherever the window lies in the image.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from covcascade.imaging.averages import Average, Recentring, Term, terms_for
from covcascade.imaging.features import FEATURES, feature_flags, pixel_features
from covcascade.imaging.pyramid import Pyramids
from covcascade.imaging.views import CELL, View
from covcascade.imaging.windows import FRAME_ROWS, RUN, load_frame, sample
from covcascade.simd import (
    WIDTH,
    Workspace,
    aligned,
    inline,
    kernel,
    load,
    padded,
    scratch,
    splat,
    store,
)

_CELL_AREA = CELL * CELL
_PLANE = (_CELL_AREA + 1) * WIDTH  # One spare vector keeps the planes in different cache sets.
_FEATURE_COUNT = len(FEATURES)


class Lookup(NamedTuple):
    """Sparse rows. Each entry is a coefficient times the sum over one rectangle of one term."""

    starts: np.ndarray
    corners: np.ndarray
    coefficients: np.ndarray


def join_lookups(parts: Sequence[Lookup]) -> Lookup:
    lengths = np.concatenate([[0], *(np.diff(part.starts) for part in parts)])
    _, corners, coefficients = zip(*parts, strict=True)
    return Lookup(np.cumsum(lengths), np.concatenate(corners), np.concatenate(coefficients))


def _factors(term: Term) -> tuple:
    """The two planes whose product a term is: features by name, monomials by their powers."""
    return ("one", "one", *([term[:2]] if any(term[:2]) else []), *term.features)[-2:]


class Integrator:
    """Integrates, over one view of windows, all that some averages need."""

    def __init__(self, view: View, averages: Sequence[Average]) -> None:
        self.view = view
        self._terms = sorted(terms_for(averages), key=lambda term: str(_factors(term)))
        self._features = frozenset(feature for term in self._terms for feature in term.features)
        self.table_size = (view.rows + 1) * (view.columns + 1) * len(self._terms) * WIDTH
        self._recentrings: dict[Sequence[Average], Recentring] = {}
        powers = sorted({(term.p, term.q) for term in self._terms} - {(0, 0)})
        planes = [*FEATURES, *powers]
        self._pairs = (
            np.array([[planes.index(factor) for factor in _factors(term)] for term in self._terms]) * _PLANE
        )
        row, column, down, across = np.indices((view.rows, view.columns, CELL, CELL))
        x, y = column + (across + 0.5) / CELL - view.columns / 2, row + (down + 0.5) / CELL - view.rows / 2
        self._monomials = np.empty((view.rows, view.columns, len(powers), _CELL_AREA), np.float32)
        for index, (p, q) in enumerate(powers):
            self._monomials[:, :, index] = (x**p * y**q).reshape(view.rows, view.columns, -1)

    def lookup(self, averages: Sequence[Average], patches: np.ndarray) -> Lookup:
        """Rows that give the averages of the first patch, then of the second, and so on."""
        if averages not in self._recentrings:
            self._recentrings[averages] = Recentring(averages, self._terms)
        recentring, view = self._recentrings[averages], self.view
        column, top, columns, rows = patches.astype(np.int64).T
        corners, coefficients, present = [], [], []
        for turn in (0, view.columns):  # A patch that wraps is two rectangles.
            left, right = np.maximum(column - turn, 0), np.minimum(column + columns - turn, view.columns)
            x, y = column - turn + (columns - view.columns) / 2, top + (rows - view.rows) / 2
            area = columns * rows
            coefficients.append(recentring.coefficients(x, y, np.sqrt(area)) / (area * _CELL_AREA)[:, None])
            points = np.stack(
                [r * (view.columns + 1) + c for r in (top, top + rows) for c in (left, right)], 1
            )
            corners.append((points[:, None] * len(self._terms) + recentring.terms[:, None]) * WIDTH)
            present.append((right > left)[:, None] & (coefficients[-1] != 0))
        keep = np.stack(present, axis=2)
        row = np.arange(len(patches))[:, None] * len(averages) + recentring.rows
        lengths = np.bincount(row.ravel(), keep.sum(axis=2).ravel(), len(patches) * len(averages))
        return Lookup(
            np.r_[0, np.cumsum(lengths)].astype(np.int64),
            np.stack(corners, axis=2)[keep].astype(np.uint32),
            np.stack(coefficients, axis=2)[keep].astype(np.float32),
        )

    def averages(
        self, pyramids: Pyramids, windows: np.ndarray, lookup: Lookup, room: Workspace
    ) -> np.ndarray:
        """(rows of the lookup, windows in whole vectors), without keeping the integrals."""
        out = room.floats("averages", len(lookup.starts) - 1, padded(len(windows)))
        self._run(pyramids, windows, room.floats("table", 1, self.table_size), lookup, out, room)
        return out

    def new_tables(self, count: int) -> np.ndarray:
        return aligned((padded(count) // WIDTH, self.table_size))

    def fill_tables(
        self, pyramids: Pyramids, windows: np.ndarray, tables: np.ndarray, room: Workspace
    ) -> None:
        """Keep the integrals, for `read_tables` to try many patches on."""
        self._run(pyramids, windows, tables, _NO_ROWS, room.floats("averages", 0, 0), room)

    def _run(
        self,
        pyramids: Pyramids,
        windows: np.ndarray,
        tables: np.ndarray,
        lookup: Lookup,
        out: np.ndarray,
        room: Workspace,
    ) -> None:
        view = self.view
        flags = feature_flags(self._features, pyramids.color, view.spectral)
        buffers = (
            room.floats("frame", FRAME_ROWS, WIDTH),
            room.floats("samples", CELL + 2, view.offsets.shape[1], 3, WIDTH),
            room.floats("planes", (_FEATURE_COUNT + self._monomials.shape[2]) * _PLANE),
        )
        plan = (view.offsets.reshape(-1, 2), view.step, flags, self._monomials, self._pairs)
        _integrate(pyramids.source, windows, plan, buffers, tables, tuple(lookup), out)


_NO_ROWS = Lookup(np.zeros(1, np.int64), np.zeros((0, 4), np.uint32), np.zeros(0, np.float32))


def read_tables(
    tables: np.ndarray, lookup: Lookup, room: Workspace, blocks: np.ndarray | None = None
) -> np.ndarray:
    """(rows of the lookup, windows), of all the vectors of windows or of those that `blocks` numbers."""
    blocks = np.arange(len(tables)) if blocks is None else blocks
    out = room.floats("averages", len(lookup.starts) - 1, len(blocks) * WIDTH)
    _read_tables(tables, blocks, tuple(lookup), out)
    return out


@inline
def _read(table: np.ndarray, lookup: tuple, out: np.ndarray, first: int) -> None:
    starts, corners, coefficients = lookup
    for row in range(len(starts) - 1):
        total = splat(0)
        for entry in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
            upper = load(table, corners[entry, 1]) - load(table, corners[entry, 0])
            lower = load(table, corners[entry, 3]) - load(table, corners[entry, 2])
            total += (lower - upper) * coefficients[entry]
        store(out, row * out.shape[1] + first, total)


@kernel
def _read_tables(tables: np.ndarray, blocks: np.ndarray, lookup: tuple, out: np.ndarray) -> None:
    for number in range(len(blocks)):
        _read(tables[blocks[number]], lookup, out, number * WIDTH)


@inline
def _sample_band(source: tuple, frame: np.ndarray, offsets: np.ndarray, samples: np.ndarray) -> None:
    """Sample some rows of a view into the end of `samples`, whose last two rows first move to its top."""
    down = samples.size // len(samples)
    for at in range(0, 2 * down, WIDTH):
        store(samples, at, load(samples, at + CELL * down))
    start = samples.size - 3 * len(offsets) * WIDTH
    dx, dy = scratch(RUN, splat(0)), scratch(RUN, splat(0))
    for first in range(0, len(offsets), RUN):
        count = min(RUN, len(offsets) - first)
        for k in range(count):
            dx[k], dy[k] = splat(offsets[first + k, 0]), splat(offsets[first + k, 1])
        sample(source, frame, dx, dy, count, samples, start + 3 * first * WIDTH)


@inline
def _cell_planes(
    samples: np.ndarray, column: int, flags: int, monomials: np.ndarray, planes: np.ndarray
) -> None:
    right = 3 * WIDTH
    down = samples.shape[1] * right
    for pixel in range(_CELL_AREA):
        at = (pixel // CELL + 1) * down + (column * CELL + pixel % CELL + 1) * right
        pixel_features(samples, at, (right, down, WIDTH), flags, planes, pixel * WIDTH, _PLANE)
    for index in range(len(monomials)):
        for pixel in range(_CELL_AREA):
            store(planes, (_FEATURE_COUNT + index) * _PLANE + pixel * WIDTH, splat(monomials[index, pixel]))


@inline
def _add_cell(planes: np.ndarray, pairs: np.ndarray, table: np.ndarray, at: int, down: int) -> None:
    right = len(pairs) * WIDTH
    held, factor = -1, scratch(_CELL_AREA, splat(0))
    for term in range(len(pairs)):
        a, b, here = pairs[term, 0], pairs[term, 1], at + term * WIDTH
        if a != held:  # Consecutive terms share a factor, which stays in registers.
            held = a
            for k in range(_CELL_AREA):
                factor[k] = load(planes, a + k * WIDTH)
        even, odd = factor[0] * load(planes, b), factor[1] * load(planes, b + WIDTH)
        for k in range(2, _CELL_AREA, 2):
            even += factor[k] * load(planes, b + k * WIDTH)
            odd += factor[k + 1] * load(planes, b + (k + 1) * WIDTH)
        row_so_far = load(table, here - right) - load(table, here - right - down)
        store(table, here, even + odd + row_so_far + load(table, here - down))


@kernel
def _integrate(
    source: tuple,
    windows: np.ndarray,
    plan: tuple,
    buffers: tuple,
    tables: np.ndarray,
    lookup: tuple,
    out: np.ndarray,
) -> None:
    offsets, step, flags, monomials, pairs = plan
    frame, samples, planes = buffers
    rows, columns, across = monomials.shape[0], monomials.shape[1], samples.shape[1]
    right = len(pairs) * WIDTH
    down = (columns + 1) * right
    for first in range(0, len(windows), WIDTH):
        load_frame(source[1], windows, first, step, frame)
        _sample_band(source, frame, offsets[: 2 * across], samples)
        table = tables[first // WIDTH % len(tables)]
        for k in range(0, down, WIDTH):
            store(table, k, splat(0))
        for row in range(rows):
            top = (row * CELL + 2) * across
            _sample_band(source, frame, offsets[top : top + CELL * across], samples)
            for k in range(0, right, WIDTH):
                store(table, (row + 1) * down + k, splat(0))
            for column in range(columns):
                _cell_planes(samples, column, flags, monomials[row, column], planes)
                _add_cell(planes, pairs, table, (row + 1) * down + (column + 1) * right, down)
        _read(table, lookup, out, first)
