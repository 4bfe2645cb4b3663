"""The outlines as a transparent picture. napari's Shapes layer is slow with many, and fails on some."""

import math
from typing import NamedTuple

import numpy as np

from covcascade.applications.annotating.marks import Marks
from covcascade.detections import Detections
from covcascade.drawing import class_color
from covcascade.drawing.strokes import draw_lines
from covcascade.geometry.boxes import box_sizes
from covcascade.geometry.outlines import Outlines
from covcascade.geometry.raster import paint

_FINE_SIDE, _MOST_PIXELS, _LINES_A_SIDE = 2048, 2**24, 400
_FILL_OPACITY, _REJECTED_COLOR, _REGION_COLOR = 110, (255, 60, 60), (255, 255, 255)
_PLAIN, _FILLED, _DASHED = range(3)
_MANY_VERTICES = 32


class Drawing(NamedTuple):
    pixels: np.ndarray
    """RGBA. It covers the image, at a resolution of its own."""
    width: float
    shapes: set[bytes]
    """Of each one: its box, first x, colour and style."""


def draw(shape: tuple[int, ...], objects: Detections, marks: Marks, earlier: Drawing | None) -> Drawing:
    """An outline an object, filled for the marked ones, which come first; and a cross a rejection.

    Only the part that differs from an `earlier` drawing is drawn again.
    """
    zoom = min(max(_FINE_SIDE // max(shape[:2]), 1), math.sqrt(_MOST_PIXELS / (shape[0] * shape[1])))
    size = max(round(shape[0] * zoom), 1), max(round(shape[1] * zoom), 1), 4
    usual = np.median(box_sizes(objects.boxes)) * zoom if len(objects) else math.inf
    width = max(round(2 * min(max(size) / _LINES_A_SIDE, usual / 10)) / 2, 1.5)
    outlines, colors, styles = _shapes(objects, marks)
    outlines = Outlines(outlines.vertices * zoom, outlines.starts)
    boxes = outlines.boxes
    shapes = set(
        map(np.ndarray.tobytes, np.c_[boxes, outlines.vertices[outlines.starts[:-1], 0], colors, styles])
    )
    if earlier and (earlier.pixels.shape, earlier.width) == (size, width):
        if shapes == earlier.shapes:
            return earlier
        changed = np.frombuffer(b"".join(shapes ^ earlier.shapes)).reshape(-1, 9)
        pixels, low, high = earlier.pixels.copy(), changed[:, :2].min(axis=0), changed[:, 2:4].max(axis=0)
    else:
        pixels, low, high = np.zeros(size, np.uint8), np.zeros(2), np.array(size[1::-1])
    margin = width + 2
    low, high = (low - margin).clip(0).astype(int), (high + margin).astype(int)
    rows = np.flatnonzero(((boxes[:, 2:] + margin > low) & (boxes[:, :2] - margin < high)).all(axis=1))
    part = pixels[low[1] : high[1], low[0] : high[0]]
    part[:] = _drawn(part.shape, outlines[rows].shifted(-low), colors[rows], styles[rows], width)
    return Drawing(pixels, width, shapes)


def _shapes(objects: Detections, marks: Marks) -> tuple[Outlines, np.ndarray, np.ndarray]:
    """With each one's colour and style."""
    palette = np.array([class_color(kind) for kind in range(len(objects.class_names))])
    count, regions = 2 * len(marks.rejected), len(marks.complete)
    diagonals = Outlines.from_counts(marks.rejected.boxes[:, [0, 1, 2, 3, 2, 1, 0, 3]], np.full(count, 2))
    outlines = Outlines.concatenate([objects.polygons, diagonals, Outlines.of_boxes(marks.complete)])
    colors = np.vstack(
        [palette[objects.classes], np.repeat([_REJECTED_COLOR, _REGION_COLOR], [count, regions], 0)]
    )
    filled = len(marks.objects)
    return (
        outlines,
        colors,
        np.repeat([_FILLED, _PLAIN, _DASHED], [filled, len(objects) - filled + count, regions]),
    )


def _drawn(
    size: tuple[int, ...], outlines: Outlines, colors: np.ndarray, styles: np.ndarray, width: float
) -> np.ndarray:
    canvas, is_filled = np.zeros(size, np.uint8), styles == _FILLED
    fills = np.ascontiguousarray(np.c_[colors, np.full(len(colors), _FILL_OPACITY)][is_filled], np.uint8)
    paint(canvas.view(np.uint32)[:, :, 0], outlines[is_filled], fills.view(np.uint32)[:, 0])
    draw_lines(canvas, _thinned(outlines), colors, width, styles == _DASHED)
    return canvas


def _thinned(outlines: Outlines) -> Outlines:
    """With every other vertex where they are too close to be seen, as each costs as much to draw."""
    counts, owners = outlines.counts, outlines.owners
    is_dense = (counts >= _MANY_VERTICES) & (box_sizes(outlines.boxes) < counts)
    is_kept = ~is_dense[owners] | ((np.arange(len(owners)) - outlines.starts[owners]) % 2 == 0)
    return Outlines.from_counts(outlines.vertices[is_kept], np.where(is_dense, (counts + 1) // 2, counts))
