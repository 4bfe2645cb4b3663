"""The shapes that people draw, each as a box and the polygons of its outline."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import numpy.typing as npt

Corners = Sequence[float]
Ring = list[float] | np.ndarray
"""A polygon: a flat list x, y, x, y, ..., or an (n, 2) array."""

MAX_COORDINATE = 1e9

_LARGE_RADIUS = 40
_GRID, _MOST_BOXES_INSIDE = 24, 8


class Shape(NamedTuple):
    corners: Corners
    parts: Sequence[Ring] = ()
    """A polygon for each separate part. A plain box has none."""
    is_point: bool = False


def bounds_of(points: npt.ArrayLike) -> Corners:
    """The box around (n, 2) points."""
    pairs = np.asarray(points, float).reshape(-1, 2)
    return (*pairs.min(axis=0).tolist(), *pairs.max(axis=0).tolist())


def point(x: float, y: float) -> Shape:
    return Shape((x, y, x, y), is_point=True)


def mean_point(points: Sequence[Sequence[float]]) -> Shape:
    """An object that has only key points is a point amid them."""
    return point(*(sum(values) / len(points) for values in zip(*points, strict=True)))


def box(x0: float, y0: float, x1: float, y1: float) -> Shape:
    return Shape((x0, y0, x1, y1))


def sized_box(x: float, y: float, width: float, height: float) -> Shape:
    """From its top left corner."""
    return Shape((x, y, x + width, y + height))


def centred_box(x: float, y: float, width: float, height: float) -> Shape:
    return Shape((x - width / 2, y - height / 2, x + width / 2, y + height / 2))


def polygon(*parts: npt.ArrayLike) -> Shape:
    """One object, from the (n, 2) or flat vertices of each of its parts."""
    rings = [np.asarray(part, float) for part in parts]
    if not rings or any(ring.size % 2 or not ring.size for ring in rings):
        raise ValueError("a polygon needs an x and a y for each vertex")
    rings = [ring.reshape(-1, 2) for ring in rings]
    return Shape(bounds_of(np.concatenate(rings) if rings[1:] else rings[0]), rings)


def flat_polygon(values: list[float]) -> Shape:
    """As `polygon`, but quicker, for one part as x, y, x, y, ..."""
    xs, ys = values[::2], values[1::2]
    return Shape((min(xs), min(ys), max(xs), max(ys)), [values])


def _cos_sin(angle: float) -> tuple[float, float]:
    return (math.cos(angle), math.sin(angle)) if math.isfinite(angle) else (math.nan, math.nan)


def _rotation(angle: float) -> np.ndarray:
    """Turns rows of x, y from +x towards +y, which is clockwise on a screen."""
    cos, sin = _cos_sin(angle)
    return np.array([[cos, sin], [-sin, cos]])


def rotated_box(x: float, y: float, width: float, height: float, angle: float) -> Shape:
    """About its centre x, y, by radians clockwise on a screen."""
    corners = [(-width, -height), (width, -height), (width, height), (-width, height)]
    with np.errstate(all="ignore"):
        return polygon((np.array(corners) / 2 @ _rotation(angle) + (x, y)).round(9))


def turned_box(corners: Corners, angle: float) -> Shape:
    """An upright box, turned about its centre."""
    x0, y0, x1, y1 = corners
    return rotated_box((x0 + x1) / 2, (y0 + y1) / 2, x1 - x0, y1 - y0, angle) if angle else Shape(corners)


def _unit_circle(count: int) -> np.ndarray:
    """A regular polygon with the circle's area, within the circle's box."""
    step = 2 * math.pi / count
    angles = (np.arange(count) + 0.5) * step
    return np.stack([np.cos(angles), np.sin(angles)], 1) * math.sqrt(step / math.sin(step))


_SMALL_CIRCLE, _LARGE_CIRCLE = _unit_circle(32), _unit_circle(128)


def ellipse(x: float, y: float, radius_x: float, radius_y: float, angle: float = 0) -> Shape:
    """With its own x axis turned by radians clockwise on a screen."""
    cos, sin = _cos_sin(angle)
    axes = ((radius_x * cos, radius_x * sin), (-radius_y * sin, radius_y * cos))
    half_x, half_y = math.hypot(axes[0][0], axes[1][0]), math.hypot(axes[0][1], axes[1][1])
    corners = (x - half_x, y - half_y, x + half_x, y + half_y)
    if not math.isfinite(sum(corners) + 4 * (half_x + half_y)):
        return Shape(corners)
    unit = _LARGE_CIRCLE if max(half_x, half_y) > _LARGE_RADIUS else _SMALL_CIRCLE
    return Shape(corners, [unit @ axes + (x, y)])


def circle(x: float, y: float, radius: float) -> Shape:
    return ellipse(x, y, radius, radius)


def inscribed_ellipse(corners: npt.ArrayLike) -> Shape:
    """The ellipse in a box of two opposite corners, or of four in turn, which may be rotated."""
    points = np.asarray(corners, float).tolist()
    if len(points) == 2:
        (x0, y0), (x1, y1) = points
        return ellipse((x0 + x1) / 2, (y0 + y1) / 2, (x1 - x0) / 2, (y1 - y0) / 2)
    if len(points) != 4:
        raise ValueError("an ellipse needs the two or four corners of its box")
    (x0, y0), (x1, y1), (x2, y2), _ = points
    radii = math.dist(*points[:2]) / 2, math.dist(*points[1:3]) / 2
    return ellipse((x0 + x2) / 2, (y0 + y2) / 2, *radii, math.atan2(y1 - y0, x1 - x0))


def mapped(shape: Shape, function: Callable[[np.ndarray], np.ndarray]) -> Shape:
    """Under an affine function of (n, 2) points. A box must stay upright."""
    if shape.is_point or not shape.parts:
        return shape._replace(corners=bounds_of(function(np.reshape(shape.corners, (2, 2)))))
    return polygon(*(function(np.reshape(ring, (-1, 2))) for ring in shape.parts))


def boxes_inside(shape: Shape) -> list[Corners]:
    """A few boxes, which may overlap, that cover most of a shape and nothing outside it."""
    from skimage.measure import points_in_poly

    boxes: list[Corners] = []
    for ring in shape.parts:
        vertices = np.reshape(ring, (-1, 2))
        if not (np.abs(vertices) < MAX_COORDINATE).all():
            raise ValueError("a region has no finite position")
        xs, ys = np.linspace(vertices.min(axis=0), vertices.max(axis=0), _GRID + 1).T
        nodes = points_in_poly(np.stack(np.meshgrid(xs, ys), -1).reshape(-1, 2), vertices).reshape(
            len(ys), -1
        )
        uncovered = nodes[1:, 1:] & nodes[1:, :-1] & nodes[:-1, 1:] & nodes[:-1, :-1]
        starts, stops = np.triu_indices(_GRID + 1, 1)
        is_inside = _sums(~uncovered, starts, stops) == 0
        for _ in range(_MOST_BOXES_INSIDE):
            gains = _sums(uncovered, starts, stops) * is_inside
            if not gains.any():
                break
            rows, columns = np.unravel_index(gains.argmax(), gains.shape)
            uncovered[starts[rows] : stops[rows], starts[columns] : stops[columns]] = False
            boxes.append((xs[starts[columns]], ys[starts[rows]], xs[stops[columns]], ys[stops[rows]]))
    return boxes if shape.parts else [shape.corners]


def _sums(cells: np.ndarray, starts: np.ndarray, stops: np.ndarray) -> np.ndarray:
    """Over each span of rows and each span of columns."""
    integral = np.pad(cells.cumsum(0).cumsum(1), (1, 0))
    bands = integral[stops] - integral[starts]
    return bands[:, stops] - bands[:, starts]


def union(shapes: Sequence[Shape]) -> Shape:
    """One object of several visible parts. It has an outline if they all do."""
    if len(shapes) == 1:
        return shapes[0]
    parts = [part for shape in shapes for part in shape.parts] if all(s.parts for s in shapes) else []
    return Shape(bounds_of([shape.corners for shape in shapes]), parts)
