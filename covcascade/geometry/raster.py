"""The areas that outlines enclose: how much two of them share, and which pixels lie inside."""

import math

import numpy as np
import numpy.typing as npt

from covcascade.geometry.outlines import Outlines
from covcascade.simd import inline, kernel

_LONGEST_SIDE = 2**24


def outline_ious(a: Outlines, first: npt.ArrayLike, b: Outlines, second: npt.ArrayLike) -> np.ndarray:
    """(n,) intersection over union of each pair `a[first[i]]`, `b[second[i]]`; 0 where one is absent.

    It is exact for polygons that don't cross themselves, and its cost depends on their numbers of
    vertices, not on their size.

    >>> squares = Outlines.of([[(0, 0), (2, 0), (2, 2), (0, 2)], [(1, 0), (3, 0), (3, 2), (1, 2)]])
    >>> outline_ious(squares, [0, 0], squares, [0, 1]).round(3).tolist()
    [1.0, 0.333]
    """
    pairs = _checked_pairs(a, first, b, second)
    ious = np.empty(pairs.shape[1])
    _ious(a.vertices, a.starts, b.vertices, b.starts, pairs, ious)
    return ious


def shared_pixels(a: Outlines, first: npt.ArrayLike, b: Outlines, second: npt.ArrayLike) -> np.ndarray:
    """(n,) numbers of pixels whose centres lie in both `a[first[i]]` and `b[second[i]]`."""
    pairs = _checked_pairs(a, first, b, second)
    counts = np.zeros(pairs.shape[1], np.int64)
    _shared_pixels(
        a.vertices, a.starts, b.vertices, b.starts, pairs, room_for_runs(a), room_for_runs(b), counts
    )
    return counts


def _checked_pairs(a: Outlines, first: npt.ArrayLike, b: Outlines, second: npt.ArrayLike) -> np.ndarray:
    """(2, n) indices, of which none is out of range."""
    return np.stack([np.arange(len(a))[np.asarray(first, int)], np.arange(len(b))[np.asarray(second, int)]])


def paint(canvas: np.ndarray, outlines: Outlines, values: npt.ArrayLike) -> None:
    """Set the pixels of an (h, w) array whose centres lie in each outline to its value, in turn."""
    fills = np.full(len(outlines), values, canvas.dtype)
    _paint(canvas, outlines.vertices, outlines.starts, fills, room_for_runs(outlines))


def room_for_runs(outlines: Outlines) -> np.ndarray:
    """What `runs_in_row` writes to."""
    return np.empty(outlines.counts.max(initial=0), np.int64)


@inline
def _first_pixel_from(coordinate: float, length: int) -> int:
    """The first of a line of pixels whose centre is not before the coordinate."""
    return math.ceil(min(coordinate - 0.5, length)) if coordinate > 0.5 else 0


@inline
def rows_of(polygon: np.ndarray, height: int) -> tuple[int, int]:
    """The range of an image's rows that a polygon reaches."""
    top, bottom = math.inf, -math.inf
    for vertex in range(len(polygon)):
        top, bottom = min(top, polygon[vertex, 1]), max(bottom, polygon[vertex, 1])
    return _first_pixel_from(top, height), _first_pixel_from(bottom, height)


@inline
def runs_in_row(polygon: np.ndarray, row: int, width: int, ends: np.ndarray) -> int:
    """Write the first column and the end of each run of pixels inside a polygon. Returns their number."""
    y, count = row + 0.5, 0
    x0, y0 = polygon[-1, 0], polygon[-1, 1]
    for vertex in range(len(polygon)):
        x1, y1 = polygon[vertex, 0], polygon[vertex, 1]
        if (y0 <= y) != (y1 <= y):
            column, at = _first_pixel_from(x0 + (y - y0) * (x1 - x0) / (y1 - y0), width), count
            while at > 0 and ends[at - 1] > column:
                ends[at] = ends[at - 1]
                at -= 1
            ends[at] = column
            count += 1
        x0, y0 = x1, y1
    return count // 2


@kernel
def _paint(
    canvas: np.ndarray, vertices: np.ndarray, starts: np.ndarray, values: np.ndarray, ends: np.ndarray
) -> None:
    height, width = canvas.shape
    for number in range(len(values)):
        polygon = vertices[starts[number] : starts[number + 1]]
        top, bottom = rows_of(polygon, height)
        for row in range(top, bottom):
            for run in range(runs_in_row(polygon, row, width, ends)):
                for column in range(ends[2 * run], ends[2 * run + 1]):
                    canvas[row, column] = values[number]


@kernel
def _shared_pixels(
    a_vertices: np.ndarray,
    a_starts: np.ndarray,
    b_vertices: np.ndarray,
    b_starts: np.ndarray,
    pairs: np.ndarray,
    a_ends: np.ndarray,
    b_ends: np.ndarray,
    counts: np.ndarray,
) -> None:
    for pair in range(len(counts)):
        first, second = pairs[0, pair], pairs[1, pair]
        a = a_vertices[a_starts[first] : a_starts[first + 1]]
        b = b_vertices[b_starts[second] : b_starts[second + 1]]
        (a_top, a_bottom), (b_top, b_bottom) = rows_of(a, _LONGEST_SIDE), rows_of(b, _LONGEST_SIDE)
        for row in range(max(a_top, b_top), min(a_bottom, b_bottom)):
            b_runs = runs_in_row(b, row, _LONGEST_SIDE, b_ends)
            for i in range(runs_in_row(a, row, _LONGEST_SIDE, a_ends)):
                for j in range(b_runs):
                    shared = min(a_ends[2 * i + 1], b_ends[2 * j + 1]) - max(a_ends[2 * i], b_ends[2 * j])
                    counts[pair] += max(shared, 0)


@inline
def _area(polygon: np.ndarray) -> float:
    twice = 0.0
    for i in range(len(polygon)):
        twice += (polygon[i - 1, 0] + polygon[i, 0]) * (polygon[i, 1] - polygon[i - 1, 1])
    return abs(twice) / 2


@inline
def _shared_area(a: np.ndarray, b: np.ndarray) -> float:
    """Half the sum, over pairs of edges, of the area between them, signed by their directions along x.

    Two intervals [p, q] and [r, s] of a vertical line share (|p - s| + |q - r| - |p - r| - |q - s|) / 2.
    """
    total = 0.0
    for i in range(len(a)):
        ax, ay, a_run = a[i - 1, 0], a[i - 1, 1], a[i, 0] - a[i - 1, 0]
        if a_run == 0:
            continue
        a_left, a_right, a_slope = min(ax, a[i, 0]), max(ax, a[i, 0]), (a[i, 1] - ay) / a_run
        bx = b[-1, 0]
        for j in range(len(b)):
            next_x = b[j, 0]
            left, right = max(a_left, min(bx, next_x)), min(a_right, max(bx, next_x))
            if left < right:
                by, b_run = b[j - 1, 1], next_x - bx
                b_slope = (b[j, 1] - by) / b_run
                near = ay - by + (left - ax) * a_slope - (left - bx) * b_slope
                far = ay - by + (right - ax) * a_slope - (right - bx) * b_slope
                gaps = abs(near) + abs(far)
                if near * far < 0:  # The edges cross, and enclose two triangles.
                    gaps = (near * near + far * far) / gaps
                total += math.copysign((right - left) * gaps, a_run * b_run)
            bx = next_x
    return abs(total) / 4


@kernel
def _ious(
    a_vertices: np.ndarray,
    a_starts: np.ndarray,
    b_vertices: np.ndarray,
    b_starts: np.ndarray,
    pairs: np.ndarray,
    ious: np.ndarray,
) -> None:
    for pair in range(len(ious)):
        first, second = pairs[0, pair], pairs[1, pair]
        a = a_vertices[a_starts[first] : a_starts[first + 1]]
        b = b_vertices[b_starts[second] : b_starts[second + 1]]
        a_area, b_area = _area(a), _area(b)
        ious[pair] = 0.0
        if a_area > 0 and b_area > 0:
            shared = min(_shared_area(a, b), a_area, b_area)
            ious[pair] = shared / (a_area + b_area - shared)
