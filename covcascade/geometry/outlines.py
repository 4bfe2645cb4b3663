"""Objects' outlines: one closed polygon each, in the coordinates of boxes."""

import operator
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import SupportsIndex, overload

import numpy as np
import numpy.typing as npt

_ELLIPSE_VERTICES = 48


@dataclass(frozen=True, eq=False)
class Outlines:
    """A sequence of (k, 2) polygons of x, y in pixels. An object with no outline has one with no vertices.

    The last vertex joins the first. A pixel's corners have whole coordinates, so its centre is at ½.

    >>> outlines = Outlines.of([[(0, 0), (4, 0), (4, 3)], []])
    >>> outlines[0].shape, outlines.present.tolist(), outlines.areas.tolist()
    ((3, 2), [True, False], [6.0, 0.0])
    """

    vertices: np.ndarray
    """(m, 2) float64: those of all the polygons, end to end."""
    starts: np.ndarray
    """(n + 1,) int64: where each polygon begins, and where the last one ends."""

    @classmethod
    def of(cls, polygons: Iterable[npt.ArrayLike]) -> "Outlines":
        parts = [np.asarray(polygon, float).reshape(-1, 2) for polygon in polygons]
        return cls.from_counts(np.concatenate([np.zeros((0, 2)), *parts]), [len(part) for part in parts])

    @classmethod
    def from_counts(cls, vertices: np.ndarray, counts: npt.ArrayLike) -> "Outlines":
        starts = np.zeros(np.size(counts) + 1, np.int64)
        starts[1:] = np.cumsum(counts)
        return cls(np.ascontiguousarray(vertices, float).reshape(-1, 2), starts)

    @classmethod
    def of_boxes(cls, boxes: np.ndarray) -> "Outlines":
        """The corners of (n, 4) boxes."""
        return cls.from_counts(boxes[:, [0, 1, 2, 1, 2, 3, 0, 3]], np.full(len(boxes), 4))

    @classmethod
    def of_ellipses(cls, boxes: np.ndarray) -> "Outlines":
        """Polygons with the areas of the ellipses inside (n, 4) boxes."""
        step = 2 * np.pi / _ELLIPSE_VERTICES
        angles = (np.arange(_ELLIPSE_VERTICES) + 0.5) * step
        circle = np.column_stack([np.cos(angles), np.sin(angles)]) * np.sqrt(step / np.sin(step))
        vertices = boxes[:, None, :2] + (boxes[:, None, 2:] - boxes[:, None, :2]) * (circle + 1) / 2
        return cls.from_counts(vertices, np.full(len(boxes), _ELLIPSE_VERTICES))

    @classmethod
    def absent(cls, count: int) -> "Outlines":
        return cls(np.zeros((0, 2)), np.zeros(count + 1, np.int64))

    @classmethod
    def concatenate(cls, parts: Sequence["Outlines"]) -> "Outlines":
        return cls.from_counts(
            np.concatenate([part.vertices for part in parts]), np.concatenate([part.counts for part in parts])
        )

    def __len__(self) -> int:
        return len(self.starts) - 1

    def __iter__(self) -> Iterator[np.ndarray]:
        ends = self.starts.tolist()
        return map(self.vertices.__getitem__, map(slice, ends, ends[1:]))

    @overload
    def __getitem__(self, keep: np.ndarray | slice) -> "Outlines": ...  # type: ignore[overload-overlap]
    @overload
    def __getitem__(self, keep: SupportsIndex) -> np.ndarray: ...
    def __getitem__(self, keep: SupportsIndex | np.ndarray | slice) -> "np.ndarray | Outlines":
        """One polygon by its index, or those that a mask, an index array or a slice selects."""
        if isinstance(keep, int | np.integer):
            number = range(len(self))[operator.index(keep)]
            return self.vertices[self.starts[number] : self.starts[number + 1]]
        firsts, counts = self.starts[:-1][keep], self.counts[keep]
        rows = np.arange(counts.sum()) + np.repeat(firsts - np.cumsum(counts) + counts, counts)
        return Outlines.from_counts(self.vertices[rows], counts)

    @property
    def counts(self) -> np.ndarray:
        """(n,) numbers of vertices."""
        return np.diff(self.starts)

    @property
    def present(self) -> np.ndarray:
        """(n,) booleans: which objects have an outline."""
        return self.counts > 0

    @property
    def owners(self) -> np.ndarray:
        """(m,) the polygon of each vertex."""
        return np.repeat(np.arange(len(self)), self.counts)

    @property
    def successors(self) -> np.ndarray:
        """(m, 2) the vertex that follows each on its polygon."""
        rows, present = np.arange(1, len(self.vertices) + 1), self.present
        rows[self.starts[1:][present] - 1] = self.starts[:-1][present]
        return self.vertices[rows]

    @property
    def areas(self) -> np.ndarray:
        """(n,) square pixels."""
        (x, y), (next_x, next_y) = self.vertices.T, self.successors.T
        return np.abs(np.bincount(self.owners, (x + next_x) * (next_y - y), len(self))) / 2

    @property
    def boxes(self) -> np.ndarray:
        """(n, 4) boxes around the polygons, and NaN for an object with none."""
        boxes, firsts = np.full((len(self), 4), np.nan), self.starts[:-1][self.present]
        boxes[self.present] = np.hstack(
            [extreme.reduceat(self.vertices, firsts) for extreme in (np.minimum, np.maximum)]
        )
        return boxes

    def filled_from(self, others: "Outlines") -> "Outlines":
        """With the other polygon of the same number for each object that has none."""
        if self.present.all():
            return self
        return Outlines.concatenate([self, others])[np.arange(len(self)) + len(self) * ~self.present]

    def shifted(self, offset: npt.ArrayLike) -> "Outlines":
        """Moved by one x, y."""
        return replace(self, vertices=self.vertices + np.asarray(offset))
