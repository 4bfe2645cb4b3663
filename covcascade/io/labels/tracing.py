"""Outlines from masks, along the edges of their pixels."""

import numpy as np

from covcascade.geometry.outlines import Outlines
from covcascade.simd import inline, kernel


def trace(labels: np.ndarray) -> tuple[Outlines, np.ndarray]:
    """The outer ring and the value of each 8-connected region of an (h, w) image of integers. 0 is none.

    >>> rings, values = trace(np.array([[0, 7, 7], [0, 7, 0]]))
    >>> rings[0].tolist(), values.tolist()
    ([[1.0, 0.0], [3.0, 0.0], [3.0, 1.0], [2.0, 1.0], [2.0, 2.0], [1.0, 2.0]], [7])
    """
    labels, room = np.ascontiguousarray(labels, np.int32), 256 + labels.size // 16
    while True:
        vertices, counts, values = (
            np.empty((room, 2)),
            np.empty(room // 4, np.int64),
            np.empty(room // 4, int),
        )
        rings, used = _trace(labels, np.zeros(labels.shape, np.bool_), vertices, counts, values)
        if used <= room:
            return Outlines.from_counts(vertices[:used].copy(), counts[:rings]), values[:rings].copy()
        room = used


@inline
def _holds(labels: np.ndarray, x: int, y: int, value: int) -> bool:
    return 0 <= y < labels.shape[0] and 0 <= x < labels.shape[1] and labels[y, x] == value


@kernel
def _trace(
    labels: np.ndarray, walked: np.ndarray, vertices: np.ndarray, counts: np.ndarray, values: np.ndarray
) -> tuple[int, int]:
    """The numbers of rings and of vertices. It goes on counting when the outputs are full."""
    rings = used = 0
    for top in range(labels.shape[0]):
        for left in range(labels.shape[1]):
            value = labels[top, left]
            if value == 0 or walked[top, left] or (top > 0 and labels[top - 1, left] == value):
                continue
            # Walk from this pixel's top edge, with the region on the right hand.
            x, y, dx, dy, end, area = left, top, 1, 0, used, 0
            turned = True
            while True:
                if turned:
                    if end < len(vertices):
                        vertices[end, 0], vertices[end, 1] = x, y
                    end += 1
                if dx == 1:
                    walked[y, x] = True
                area += x * dy
                x, y = x + dx, y + dy
                turned = True
                if _holds(labels, x + (dx + dy - 1) // 2, y + (dy - dx - 1) // 2, value):
                    dx, dy = dy, -dx
                elif _holds(labels, x + (dx - dy - 1) // 2, y + (dy + dx - 1) // 2, value):
                    turned = False
                else:
                    dx, dy = -dy, dx
                if x == left and y == top and dx == 1:
                    break
            if area > 0:  # A hole is walked the other way round.
                if rings < len(counts):
                    counts[rings], values[rings] = end - used, value
                rings, used = rings + 1, end
    return rings, used
