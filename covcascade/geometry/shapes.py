"""The size, shape and angle of outlines, exact for the polygons."""

import math

import numpy as np

from covcascade.geometry.outlines import Outlines
from covcascade.simd import inline, kernel

LENGTHS = ("diameter", "feret_max", "feret_min", "major_axis", "minor_axis", "perimeter")
"""The columns that are in the unit. `area` is in its square."""


def shape_columns(outlines: Outlines, pixel: tuple[float, float] = (1.0, 1.0)) -> dict[str, np.ndarray]:
    """(n,) figures by name. `pixel` is a pixel's width and height; the centroid `x`, `y` stays in pixels.

    The axes and the angle are those of the ellipse with the same second moments. The angle is in degrees,
    0 to 180, anticlockwise from the x axis as the picture is shown. A ratio with no meaning is NaN.

    >>> rod = shape_columns(Outlines.of([[(0, 0), (3, 0), (3, 12), (0, 12)]]), pixel=(2, 2))
    >>> [round(rod[name].item(), 6) for name in ("area", "feret_min", "aspect_ratio", "angle", "y")]
    [144.0, 6.0, 4.0, 90.0, 6.0]
    """
    figures, most = np.full((10, len(outlines)), np.nan), outlines.counts.max(initial=0)
    room = np.empty((most, 2)), np.empty((2 * most, 2))
    _shapes(outlines.vertices * pixel, outlines.starts, np.array(pixel, float), *room, figures)
    area, x, y, xx, xy, yy, perimeter, hull_area, feret_max, feret_min = figures
    mean, spread = (xx + yy) / 2, np.hypot((xx - yy) / 2, xy)
    major, minor = 4 * np.sqrt(np.maximum([mean + spread, mean - spread], 0))
    with np.errstate(invalid="ignore", divide="ignore"):
        return {
            "x": x / pixel[0],
            "y": y / pixel[1],
            "area": area,
            "diameter": np.sqrt(4 / np.pi * area),
            "feret_max": feret_max,
            "feret_min": feret_min,
            "major_axis": major,
            "minor_axis": minor,
            "aspect_ratio": major / minor,
            # Rounded first, so that a level object is at 0 and not just under 180.
            "angle": np.degrees(np.arctan2(-2 * xy, xx - yy) / 2).round(4) % 180,
            "perimeter": perimeter,
            "circularity": 4 * np.pi * area / perimeter**2,
            "solidity": area / hull_area,
        }


@inline
def _moments(polygon: np.ndarray) -> tuple[float, float, float, float, float, float]:
    """Area, centroid, and the second central moments xx, xy, yy over the area, by Green's theorem."""
    left, top = polygon[-1, 0], polygon[-1, 1]
    x0 = y0 = twice = x = y = xx = xy = yy = 0.0
    for vertex in range(len(polygon)):
        x1, y1 = polygon[vertex, 0] - left, polygon[vertex, 1] - top
        cross = x0 * y1 - x1 * y0
        twice += cross
        x += cross * (x0 + x1)
        y += cross * (y0 + y1)
        xx += cross * (x0 * x0 + x0 * x1 + x1 * x1)
        xy += cross * (x0 * y1 + 2 * (x0 * y0 + x1 * y1) + x1 * y0)
        yy += cross * (y0 * y0 + y0 * y1 + y1 * y1)
        x0, y0 = x1, y1
    if twice == 0:
        return 0.0, left, top, 0.0, 0.0, 0.0
    x, y = x / (3 * twice), y / (3 * twice)
    xx, xy, yy = xx / (6 * twice) - x * x, xy / (12 * twice) - x * y, yy / (6 * twice) - y * y
    return abs(twice) / 2, left + x, top + y, xx, xy, yy


@inline
def _perimeter(polygon: np.ndarray, pixel: np.ndarray) -> float:
    """An outline traced along a mask's pixels goes straight across its one-pixel steps."""
    length, shortcuts, is_traced = 0.0, 0.0, len(polygon) > 4
    for end in range(len(polygon)):
        run, rise = abs(polygon[end, 0] - polygon[end - 1, 0]), abs(polygon[end, 1] - polygon[end - 1, 1])
        length += math.sqrt(run * run + rise * rise)
        is_traced = is_traced and run * rise == 0
        if is_traced:
            run += abs(polygon[end - 1, 0] - polygon[end - 2, 0])
            rise += abs(polygon[end - 1, 1] - polygon[end - 2, 1])
            if min(abs(run / pixel[0] - 1), abs(rise / pixel[1] - 1)) < 1e-6:
                shortcuts += (run + rise - math.sqrt(run * run + rise * rise)) / 2
    return length - shortcuts * is_traced


@inline
def _turn(line: np.ndarray, start: int, end: int, x: float, y: float) -> float:
    """Twice the signed area of the triangle of two vertices and a point."""
    x0, y0 = line[start, 0], line[start, 1]
    return (line[end, 0] - x0) * (y - y0) - (line[end, 1] - y0) * (x - x0)


@inline
def _convex_hull(polygon: np.ndarray, ordered: np.ndarray, hull: np.ndarray) -> int:
    """Andrew's monotone chain, after a Shell sort. Returns the number of vertices written to `hull`."""
    count = gap = len(polygon)
    for vertex in range(count):
        ordered[vertex, 0], ordered[vertex, 1] = polygon[vertex, 0], polygon[vertex, 1]
    while gap > 1:
        gap = gap // 3 + (gap < 3)
        for vertex in range(gap, count):
            x, y, at = ordered[vertex, 0], ordered[vertex, 1], vertex
            while at >= gap and (ordered[at - gap, 0], ordered[at - gap, 1]) > (x, y):
                ordered[at, 0], ordered[at, 1] = ordered[at - gap, 0], ordered[at - gap, 1]
                at -= gap
            ordered[at, 0], ordered[at, 1] = x, y
    size, settled = 0, 1
    for step in range(2 * count - 1):
        vertex = min(step, 2 * count - 2 - step)
        settled = size if step == count else settled
        x, y = ordered[vertex, 0], ordered[vertex, 1]
        while size > settled and _turn(hull, size - 2, size - 1, x, y) <= 0:
            size -= 1
        hull[size, 0], hull[size, 1] = x, y
        size += 1
    return max(size - 1, 1)


@inline
def _calipers(hull: np.ndarray) -> tuple[float, float, float]:
    """A convex polygon's area, and its greatest and least width."""
    twice, longest, narrowest = 0.0, 0.0, math.inf
    for end in range(len(hull)):
        x, y, farthest = hull[end, 0], hull[end, 1], 0.0
        twice += _turn(hull, end - 1, end, hull[0, 0], hull[0, 1])
        for other in range(len(hull)):
            farthest = max(farthest, _turn(hull, end - 1, end, hull[other, 0], hull[other, 1]))
            longest = max(longest, (hull[other, 0] - x) ** 2 + (hull[other, 1] - y) ** 2)
        edge = math.sqrt((x - hull[end - 1, 0]) ** 2 + (y - hull[end - 1, 1]) ** 2)
        narrowest = min(narrowest, farthest / edge if edge > 0 else 0.0)
    return twice / 2, math.sqrt(longest), narrowest


@kernel
def _shapes(
    vertices: np.ndarray,
    starts: np.ndarray,
    pixel: np.ndarray,
    ordered: np.ndarray,
    hull: np.ndarray,
    figures: np.ndarray,
) -> None:
    for number in range(len(starts) - 1):
        polygon = vertices[starts[number] : starts[number + 1]]
        if len(polygon):
            corners = _convex_hull(polygon, ordered, hull)
            own = _moments(polygon) + (_perimeter(polygon, pixel),) + _calipers(hull[:corners])  # noqa: RUF005
            for row in range(len(own)):
                figures[row, number] = own[row]
