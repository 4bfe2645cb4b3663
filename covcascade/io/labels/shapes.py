"""The shapes that people draw, each as a box and the polygons of its outline."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import numpy.typing as npt

Corners = Sequence[float]
Ring = list[float] | np.ndarray
"""A polygon: a flat list x, y, x, y, ..., or an (n, 2) array."""

_LARGE_RADIUS = 40


class Shape(NamedTuple):
    corners: Corners
    parts: Sequence[Ring] = ()
    """A polygon for each separate part. A plain box has none."""


def bounds_of(points: npt.ArrayLike) -> Corners:
    """The box around (n, 2) points."""
    pairs = np.asarray(points, float).reshape(-1, 2)
    return (*pairs.min(axis=0).tolist(), *pairs.max(axis=0).tolist())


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


def _rotation(angle: float) -> np.ndarray:
    """Turns rows of x, y from +x towards +y, which is clockwise on a screen."""
    return np.array([[math.cos(angle), math.sin(angle)], [-math.sin(angle), math.cos(angle)]])


def rotated_box(x: float, y: float, width: float, height: float, angle: float) -> Shape:
    """About its centre x, y, by radians clockwise on a screen."""
    corners = [(-width, -height), (width, -height), (width, height), (-width, height)]
    with np.errstate(all="ignore"):
        return polygon((np.array(corners) / 2 @ _rotation(angle) + (x, y)).round(9))


def _unit_circle(count: int) -> np.ndarray:
    """A regular polygon with the circle's area, within the circle's box."""
    step = 2 * math.pi / count
    angles = (np.arange(count) + 0.5) * step
    return np.stack([np.cos(angles), np.sin(angles)], 1) * math.sqrt(step / math.sin(step))


_SMALL_CIRCLE, _LARGE_CIRCLE = _unit_circle(32), _unit_circle(128)


def ellipse(x: float, y: float, radius_x: float, radius_y: float, angle: float = 0) -> Shape:
    """With its own x axis turned by radians clockwise on a screen."""
    cos, sin = math.cos(angle), math.sin(angle)
    axes = ((radius_x * cos, radius_x * sin), (-radius_y * sin, radius_y * cos))
    half_x, half_y = math.hypot(axes[0][0], axes[1][0]), math.hypot(axes[0][1], axes[1][1])
    corners = (x - half_x, y - half_y, x + half_x, y + half_y)
    if not math.isfinite(sum(corners) + 4 * (half_x + half_y)):
        return Shape(corners)
    unit = _LARGE_CIRCLE if max(half_x, half_y) > _LARGE_RADIUS else _SMALL_CIRCLE
    return Shape(corners, [unit @ axes + (x, y)])


def circle(x: float, y: float, radius: float) -> Shape:
    return ellipse(x, y, radius, radius)


def union(shapes: Sequence[Shape]) -> Shape:
    """One object of several visible parts. It has an outline if they all do."""
    if len(shapes) == 1:
        return shapes[0]
    parts = [part for shape in shapes for part in shape.parts] if all(s.parts for s in shapes) else []
    return Shape(bounds_of([shape.corners for shape in shapes]), parts)
