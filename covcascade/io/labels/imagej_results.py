"""ImageJ's Results table, whose positions are in the image's calibrated unit."""

import re
from collections import defaultdict
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from covcascade.io.files import IMAGE_SUFFIXES, suffix_of
from covcascade.io.images import ImageJView
from covcascade.io.labels.builder import SetBuilder
from covcascade.io.labels.classes import marks_complete
from covcascade.io.labels.imagej import Window, class_of, marks_ignored
from covcascade.io.labels.locate import ImageFinder
from covcascade.io.labels.rows import Row, cell_at
from covcascade.io.labels.shapes import MAX_COORDINATE, box, point
from covcascade.io.labels.table import Table
from covcascade.io.tables import unmarked

_HEADINGS = {"area", "mean", "label", "slice", "frame", "counter", "type"}
_SUMMARIES = ("Mean", "SD", "Min", "Max")
_ROUNDING = 0.00051
"""ImageJ writes three decimals by default."""


class _Measured(NamedTuple):
    values: list[float]
    """BX, BY, Width, Height; or X, Y."""
    position: list[int]
    """Slice and Frame from 1, or 0 if not given."""
    label: str
    ignore: bool


def is_results(table: Table) -> bool:
    """Its first heading is blank, unless the row numbers were turned off."""
    header, columns = table.header, table.columns
    names = set(table.places)
    if {"bx", "by"} <= names:
        return columns.shape[0] == table.places["bx"]
    has_points = len(columns.shape) == 2 and bool(header) and header[columns.shape[0]] in ("X", "XM")
    return has_points and (
        {"area", "mean"} <= names or "cpos" in names or (not header[0] and bool(names & _HEADINGS))
    )


def add_results(builder: SetBuilder, finder: ImageFinder, table: Table) -> None:
    columns, names_image = table.places, cache(lambda title: finder.find(title, table.path) is not None)
    table.trust_the_decimal_mark()
    # Cell Counter's table is in pixels, and its slices count each channel.
    is_cell_counter = "cpos" in columns
    by_title: dict[str, list[_Measured]] = defaultdict(list)
    for number, row in table.body():
        if cell_at(row, columns.get("label")) in _SUMMARIES:
            continue
        with table.at_line(number):
            title, measured = _measured(table, row, names_image)
            by_title[title] += [measured] if measured.values else []
    for title, rows in by_title.items() or [("", [])]:
        window = Window(builder, _image(finder, table, title, is_only=len(by_title) < 2))
        if not rows or not (builder.request.with_shapes or window.is_stack):
            continue
        values = np.array([row.values for row in rows])
        if not (np.abs(values) < MAX_COORDINATE).all():
            raise ValueError("a position is not finite")
        pixel, origin = np.ones(2), np.zeros(2)
        if window.view and builder.request.with_shapes and not is_cell_counter:
            pixel, origin = _scale(values, window.view, window.path)
        corners = values[:, :2] / pixel + origin + 0.5 * is_cell_counter
        if values.shape[1] == 4:
            corners = np.hstack([corners, corners + values[:, 2:] / pixel])
            corners = corners if (pixel == 1).all() else corners.round()
        seen = set()
        for (_, (z, t), label, ignore), place in zip(rows, corners.tolist(), strict=True):
            image = window.image_at(page=z) if is_cell_counter else window.image_at(z, t)
            if "ch" in columns and (image, *place) in seen:  # Each channel was measured.
                continue
            seen.add((image, *place))
            shape = point(*place[:2]) if place[2:] in ([], place[:2]) else box(*place)
            if builder.request.with_shapes:
                builder.add_shape(image, window.upright(shape), label, ignore)


def _measured(table: Table, row: Row, names_image: Callable[[str], bool]) -> tuple[str, _Measured]:
    """The image's title, and the row. A Label is `title`, `title:roi` or `title:roi:slice`."""
    title, label = unmarked(cell_at(row, table.columns.file)), unmarked(cell_at(row, table.columns.label))
    columns = table.places
    if label and table.columns.label == columns.get("label") and (":" in label or names_image(label)):
        title, label = title or label, ""
    title, *rest = re.split(r":(?![\\/])", title)
    roi = rest[0] if rest else ""
    if marks_complete(class_of(roi)):
        label = class_of(roi)
    elif not label and "counter" in columns:
        label = f"counter {cell_at(row, columns['counter'])}"
    position = [table.index(row, columns.get(name)) or 0 for name in ("slice", "frame")]
    ignore = marks_ignored(roi) or table.is_ignored(row)
    return title, _Measured(table.shape_values(row), position, label, ignore)


def _image(finder: ImageFinder, table: Table, title: str, is_only: bool) -> Path:
    """A window's title may be no file's name, as that of a duplicate or a mask is not."""
    for name in (title, re.sub(r"^(Mask|Result) of ", "", title)) if title else ():
        if found := finder.find(name, table.path):
            return found
    if not title or (is_only and suffix_of(title) not in IMAGE_SUFFIXES):
        return table.own_image(finder)
    return (is_only and finder.paired_with(table.path)) or finder.locate(title, table.path)


def _scale(values: np.ndarray, view: ImageJView, image: Path) -> tuple[np.ndarray, np.ndarray]:
    """The size of a pixel in the table's unit, and the origin.

    The unit is the image's own, unless only pixels put the boxes on whole pixels of the image:
    the scale may have been removed before measuring.
    """
    is_boxes = values.shape[1] == 4

    def misfit(scale: tuple[np.ndarray, np.ndarray]) -> tuple[bool, bool]:
        pixel, origin = scale
        corners, sides = values[:, :2] / pixel + origin, values[:, -2:] / pixel
        is_outside = ((corners < -1) | (corners > np.add(view.size, 1))).any(axis=1)
        is_fraction = (np.abs(sides - sides.round()) > _ROUNDING / pixel + 0.02).any(axis=1)
        return bool(is_outside.mean() > 0.1), is_boxes and bool(is_fraction.mean() > 0.5)

    in_pixels = np.ones(2), np.zeros(2)
    if view.calibration:
        own = np.array([view.calibration.width, view.calibration.height]), np.array(view.origin)
        return own if misfit(own) <= misfit(in_pixels) else in_pixels
    if misfit(in_pixels)[1]:
        raise ValueError(
            f"its sizes are not whole pixels, and {image.name} has no scale: "
            "save the image with the scale that was set, or measure it with none"
        )
    return in_pixels
