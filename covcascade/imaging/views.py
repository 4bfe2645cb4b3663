"""Views: the ways in which a window is laid out as a grid of cells."""

import math
from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from covcascade.records import record, require

CELL = 4
"""Samples along a cell's side. Patches are whole cells."""
MAX_CELLS = 1024


class Geometry(NamedTuple):
    place: Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]
    """Maps (across, down) in the unit square to (x, y) in the square from -½ to ½."""
    wraps: bool
    """Whether the last column is followed by the first."""


def _straight(across: np.ndarray, down: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return across - 0.5, down - 0.5


def _polar(across: np.ndarray, down: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return down / 2 * np.cos(2 * np.pi * across), down / 2 * np.sin(2 * np.pi * across)


GEOMETRIES = {"straight": Geometry(_straight, wraps=False), "polar": Geometry(_polar, wraps=True)}


@record("view")
class View:
    geometry: str
    columns: int
    rows: int
    width: float
    """The extent that is seen, in window sizes."""
    height: float
    spectral: bool = False
    """Whether derivatives combine all colour channels, or follow the intensity alone."""

    def __post_init__(self) -> None:
        require(self.geometry in GEOMETRIES, f"the geometry is one of {', '.join(GEOMETRIES)}")
        require(min(self.columns, self.rows) > 0 and self.columns * self.rows <= MAX_CELLS, "bad view size")
        require(0 < self.width < 100 and 0 < self.height < 100, "bad view extent")

    @property
    def wraps(self) -> bool:
        return GEOMETRIES[self.geometry].wraps

    @property
    def whole(self) -> np.ndarray:
        """The patch (column, row, columns, rows) that covers the view."""
        return np.array([0, 0, self.columns, self.rows], np.int32)

    def locate(self, column: np.ndarray, row: np.ndarray) -> np.ndarray:
        """(..., 2) offsets from the window's centre, in window sizes, of points measured in cells."""
        x, y = GEOMETRIES[self.geometry].place(column / self.columns, row / self.rows)
        return np.stack([x * self.width, y * self.height], axis=-1)

    @cached_property
    def offsets(self) -> np.ndarray:
        """Where each sample lies, with a border of one sample for the derivatives."""
        column, row = ((np.arange(-1, cells * CELL + 1) + 0.5) / CELL for cells in (self.columns, self.rows))
        return self.locate(*np.meshgrid(column, row)).astype(np.float32)

    @cached_property
    def step(self) -> float:
        """The typical distance between neighbouring samples, in window sizes."""
        across, down = (np.linalg.norm(np.diff(self.offsets, axis=axis), axis=2).mean() for axis in (1, 0))
        return math.sqrt(across * down)

    def holds(self, patches: np.ndarray) -> bool:
        column, row, columns, rows = patches.astype(np.int64).T
        last = column + (1 if self.wraps else columns)
        inside = (last <= self.columns) & (columns <= self.columns) & (row + rows <= self.rows)
        return bool((inside & (column >= 0) & (row >= 0) & (columns > 0) & (rows > 0)).all())

    def random_patches(self, rng: np.random.Generator, count: int, least: float = 0.1) -> np.ndarray:
        """Patches with each side at least the part `least` of the view's."""
        columns = rng.integers(math.ceil(self.columns * least), self.columns + 1, count)
        rows = rng.integers(math.ceil(self.rows * least), self.rows + 1, count)
        column = rng.integers(0, self.columns if self.wraps else self.columns - columns + 1, count)
        return np.stack([column, rng.integers(0, self.rows - rows + 1), columns, rows], axis=1).astype(
            np.int32
        )
