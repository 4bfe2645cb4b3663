"""A sheet of sample crops, with each one's label drawn on it."""

from collections import Counter

import numpy as np
from PIL import Image, ImageDraw

from covcascade.detections import Detections
from covcascade.drawing import class_color
from covcascade.scenes import LabelledSet

_TILE, _GAP, _COLUMNS, _ROWS, _CAPTION = 96, 4, 10, 8, 22
_MOST_CLASSES_SHOWN = 20
_CONTEXT = 1.5
"""A tile shows this many times its object's longer side."""
_LEAST_POINT_SIDE, _MOST_POINT_SIDE = 24, 96


def side_around_points(labelled: LabelledSet, sides: np.ndarray) -> float:
    """In pixels: by the boxes among the points, or else by how far apart the points are."""
    longer = sides.max(axis=1, initial=0)
    if longer.any() or not len(longer):
        return 2 * _CONTEXT * float(np.median(longer[longer > 0])) if longer.any() else 0
    from scipy.spatial import KDTree

    points = max(labelled.scenes, key=lambda scene: len(scene.boxes)).boxes[:, :2]
    spacing = np.median(KDTree(points).query(points, 2)[0][:, 1])
    return float(np.clip(2 * spacing, _LEAST_POINT_SIDE, _MOST_POINT_SIDE))


def sampled(classes: np.ndarray) -> np.ndarray:
    """A mask of the objects to show: whole rows for each of the commonest classes, spread over the set."""
    shown = [index for index, _ in Counter(classes.tolist()).most_common(_MOST_CLASSES_SHOWN)]
    chosen = np.zeros(len(classes), bool)
    for index in shown:
        members = np.flatnonzero(classes == index)
        count = _COLUMNS * max(_ROWS // len(shown), 1)
        chosen[members[np.linspace(0, len(members) - 1, count).astype(int)]] = True
    return chosen


def draw_tile(picture: Image.Image, one: Detections, point_side: float) -> Image.Image:
    (box,), (ring,), color = one.boxes, one.polygons, class_color(int(one.classes[0]))
    is_point = (box[:2] == box[2:]).all()
    side = point_side if is_point else _CONTEXT * (box[2:] - box[:2]).max()
    origin = (box[:2] + box[2:] - side) / 2
    extent = (*origin, *(origin + side))
    tile = picture.transform((_TILE, _TILE), Image.Transform.EXTENT, extent, Image.Resampling.BILINEAR)
    if is_point:
        ImageDraw.Draw(tile).circle((_TILE / 2, _TILE / 2), 2.5, color, "black")
    else:
        vertices = ((ring - origin) * _TILE / side).clip(-_TILE, 2 * _TILE)
        ImageDraw.Draw(tile).polygon(vertices.ravel().tolist(), outline=color)
    return tile


def draw_sheet(labelled: LabelledSet, tiles: dict[int, list[Image.Image]]) -> Image.Image:
    step = _TILE + _GAP
    heights = {index: _CAPTION + step * -(-len(tiles[index]) // _COLUMNS) for index in sorted(tiles)}
    sheet = Image.new("RGB", (_COLUMNS * step + _GAP, sum(heights.values())), (32, 32, 32))
    top = 0
    for index, height in heights.items():
        ImageDraw.Draw(sheet).text(
            (_GAP, top + 2), labelled.class_names[index], class_color(index), font_size=14
        )
        for place, tile in enumerate(tiles[index]):
            row, column = divmod(place, _COLUMNS)
            sheet.paste(tile, (_GAP + column * step, top + _CAPTION + row * step))
        top += height
    return sheet
