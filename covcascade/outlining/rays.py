"""Rays from a window's centre: what they see, where they meet an outline, and the outline that they give.

A window's own coordinates make its box, or the ellipse of its outline, one unit across.
"""

import math

import numpy as np

from covcascade.geometry.outlines import Outlines
from covcascade.imaging.windows import (
    FRAME_ROWS,
    distance_to_edge,
    load_frame,
    make_windows,
    sample,
    windows_on,
)
from covcascade.simd import (
    WIDTH,
    Workspace,
    fabs,
    kernel,
    load,
    scratch,
    splat,
    sqrt,
    store,
)

RAYS, RADII, BLOCK = 32, 24, 16
"""Angles, samples along each, and the windows that are unrolled at once."""
INPUTS = 3 * RADII + 8
REACH = 0.86
_NEAREST = 0.08
_STEP = (REACH - _NEAREST) / (RADII - 1)
_ANGLES = np.arange(RAYS) * 2 * np.pi / RAYS
_DIRECTIONS = np.exp(1j * _ANGLES)
_CHORD = math.sqrt(_ANGLES[1] / math.sin(_ANGLES[1]))
"""Gives a polygon the area of the curve through its vertices."""
_FLAT, _LONGEST = 0.02, 1.5
FROM_BOX, FROM_OUTLINE = 0, 1
"""A window's `label`: where its shape came from."""


def box_windows(boxes: np.ndarray, picture: np.ndarray | int) -> np.ndarray:
    windows = windows_on(boxes, picture)
    windows["elongation"] = np.log((boxes[:, 2] - boxes[:, 0]) / (boxes[:, 3] - boxes[:, 1])) / 2
    return windows


def placed(windows: np.ndarray, points: np.ndarray) -> np.ndarray:
    """(n, k) complex points, from each window's own coordinates to the picture's."""
    long = np.exp(windows["elongation"])[:, None]
    own = points.real * long * windows["mirror"][:, None] + 1j * points.imag / long
    return (windows["x"] + 1j * windows["y"])[:, None] + own * (
        windows["size"] * np.exp(1j * windows["angle"])
    )[:, None]


def vertices_of(windows: np.ndarray, radii: np.ndarray) -> np.ndarray:
    """(n, RAYS) complex x + iy, for (n, RAYS) radii."""
    return placed(windows, radii * (_CHORD * _DIRECTIONS))


def outline_windows(vertices: np.ndarray, picture: np.ndarray | int) -> np.ndarray:
    """The ellipses with the polygons' centroids and second moments, in which even a rod looks round."""
    origin = vertices.mean(axis=1)
    a = vertices - origin[:, None]
    b = np.roll(a, -1, axis=1)
    areas = (a.conj() * b).imag
    shares = areas / areas.sum(axis=1, keepdims=True)
    centre = (shares * (a + b)).sum(axis=1) / 3
    spread = (shares * (a * a.conj() + b * b.conj() + a * b.conj()).real).sum(axis=1) / 6 - np.abs(
        centre
    ) ** 2
    lean = (shares * (a * a + b * b + a * b)).sum(axis=1) / 6 - centre**2
    major, minor = (np.maximum(spread + sign * np.abs(lean), 0.1) / 2 for sign in (1, -1))
    windows = make_windows(
        (origin + centre).real, (origin + centre).imag, 4 * (major * minor) ** 0.25, picture
    )
    windows["angle"], windows["label"] = np.angle(lean) / 2, FROM_OUTLINE
    windows["elongation"] = np.minimum(np.log(major / minor) / 4, _LONGEST)
    return windows


def true_radii(windows: np.ndarray, outlines: Outlines, objects: np.ndarray) -> np.ndarray:
    """(n, RAYS): where each ray last leaves its window's object, or 0 if it never meets it."""
    radii, directions = (
        np.zeros((len(windows), RAYS)),
        placed(windows, _DIRECTIONS[None]) - placed(windows, np.zeros((1, 1))),
    )
    _cast(windows, directions, outlines.vertices, outlines.starts, objects, radii)
    return radii


@kernel
def _cast(
    windows: np.ndarray,
    directions: np.ndarray,
    vertices: np.ndarray,
    starts: np.ndarray,
    objects: np.ndarray,
    radii: np.ndarray,
) -> None:
    for number in range(len(windows)):
        polygon, x, y = (
            vertices[starts[objects[number]] : starts[objects[number] + 1]],
            windows[number].x,
            windows[number].y,
        )
        for k in range(len(polygon)):
            ax, ay, bx, by = (
                polygon[k - 1, 0] - x,
                polygon[k - 1, 1] - y,
                polygon[k, 0] - x,
                polygon[k, 1] - y,
            )
            for ray in range(RAYS):
                dx, dy = directions[number, ray].real, directions[number, ray].imag
                before, after = dx * ay - dy * ax, dx * by - dy * bx
                if (before <= 0) != (after <= 0):
                    radii[number, ray] = max(radii[number, ray], (ax * by - ay * bx) / (after - before))


def unroll(source: tuple, windows: np.ndarray, room: Workspace) -> np.ndarray:
    """(INPUTS, RAYS * BLOCK) for up to BLOCK windows: a column for each ray of each."""
    inputs = room.floats("rays", INPUTS, RAYS * BLOCK)
    buffers = (
        room.floats("frame", FRAME_ROWS, WIDTH),
        room.floats("polar", RAYS, RADII, 3, WIDTH),
        room.floats("shape", 2, WIDTH),
    )
    _unroll(source, windows, buffers, inputs)
    return inputs


@kernel
def _unroll(source: tuple, windows: np.ndarray, buffers: tuple, out: np.ndarray) -> None:
    """Intensity, its steps and the colours along each ray, standardised; then the window's own shape."""
    frame, polar, shape = buffers
    dx, dy, pitch, samples = scratch(RADII, splat(0)), scratch(RADII, splat(0)), RAYS * BLOCK, RAYS * RADII
    for first in range(0, BLOCK, WIDTH):
        load_frame(source[1], windows, first, _STEP, frame)
        for lane in range(WIDTH):
            window = windows[min(first + lane, len(windows) - 1)]
            shape[0, lane], shape[1, lane] = window.label == FROM_BOX, window.elongation
        for ray in range(RAYS):
            cos, sin = math.cos(_ANGLES[ray]), math.sin(_ANGLES[ray])
            for k in range(RADII):
                dx[k], dy[k] = splat((_NEAREST + k * _STEP) * cos), splat((_NEAREST + k * _STEP) * sin)
            sample(source, frame, dx, dy, RADII, polar, ray * RADII * 3 * WIDTH)
        mean, u, v, variance = splat(0), splat(0), splat(0), splat(0)
        for at in range(0, samples * 3 * WIDTH, 3 * WIDTH):
            mean, u, v = mean + load(polar, at), u + load(polar, at + WIDTH), v + load(polar, at + 2 * WIDTH)
        mean, u, v = mean * (1 / samples), u * (1 / samples), v * (1 / samples)
        for at in range(0, samples * 3 * WIDTH, 3 * WIDTH):
            a, b, c = load(polar, at) - mean, load(polar, at + WIDTH) - u, load(polar, at + 2 * WIDTH) - v
            variance += a * a + b * b + c * c
        gain, from_box, elongation = (
            1 / (sqrt(variance * (1 / samples)) + _FLAT),
            load(shape, 0),
            load(shape, WIDTH),
        )
        for ray in range(RAYS):
            cos, sin, to = math.cos(_ANGLES[ray]), math.sin(_ANGLES[ray]), ray * BLOCK + first
            for k in range(RADII):
                at = (ray * RADII + k) * 3 * WIDTH
                inner = at - 3 * WIDTH * (k > 0)
                a, b = (
                    load(polar, at) - load(polar, inner),
                    load(polar, at + WIDTH) - load(polar, inner + WIDTH),
                )
                c = load(polar, at + 2 * WIDTH) - load(polar, inner + 2 * WIDTH)
                store(out, to + k * pitch, (load(polar, at) - mean) * gain)
                store(out, to + (RADII + k) * pitch, sqrt(a * a + b * b + c * c) * gain * 3 - 0.6)
                # The two colour differences take turns.
                colour = (load(polar, at + WIDTH) - u) if k % 2 else (load(polar, at + 2 * WIDTH) - v)
                store(out, to + (2 * RADII + k) * pitch, colour * gain * 2)
            at = to + 3 * RADII * pitch
            store(out, at, from_box)
            store(out, at + pitch, from_box * (4 / max(abs(cos), abs(sin)) - 4))
            store(out, at + 2 * pitch, fabs(elongation) * 2)
            store(out, at + 3 * pitch, elongation * (2 * (cos * cos - sin * sin)))
            store(out, at + 4 * pitch, (REACH - distance_to_edge(frame, cos, sin, REACH)) * 4)
            for k in range(5, 8):
                store(out, at + k * pitch, splat(0))
