"""One picture's results, as every writer takes them."""

import json
import math
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise, repeat
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np

from covcascade.atomic import is_stream
from covcascade.detections import Detections
from covcascade.geometry.outlines import Outlines

DECIMALS = 3
"""Of a position in pixels, as text."""


class Row(NamedTuple):
    """One object in plain numbers, rounded for text."""

    box: list[float]
    score: float
    class_index: int
    outline: list[float]
    """x, y, x, y and so on. It is empty for an object with none, as `point` is."""
    point: list[float]


@dataclass(frozen=True, eq=False)
class ImageResult:
    """What was found in one picture, whose `height` and `width` are in pixels.

    >>> result = ImageResult("a.png", None, 1, None, 48, 64, Detections.of_boxes([[2, 3, 12, 13]]))
    >>> next(result.rows()).box
    [2.0, 3.0, 12.0, 13.0]
    """

    name: str
    path: Path | None
    image_id: int | str
    frame: int | None
    """The index from 0 within a stack or video, or None for a single picture."""
    height: int
    width: int
    detections: Detections

    def rows(self) -> Iterator[Row]:
        found, none = self.detections, repeat(list[float]())
        outlines = none if found.outlines is None else flat_lists(found.outlines, DECIMALS)
        points = none if found.points is None else _points(found.points)
        boxes, scores = found.boxes.astype(float).round(DECIMALS), found.scores.astype(float).round(7)
        return map(Row, boxes.tolist(), scores.tolist(), found.classes.tolist(), outlines, points)


def flat_lists(outlines: Outlines, decimals: int) -> Iterator[list[float]]:
    """Each polygon as x, y, x, y and so on."""
    values = outlines.vertices.round(decimals).ravel()
    return (values[start:end].tolist() for start, end in pairwise((2 * outlines.starts).tolist()))


def _points(points: np.ndarray) -> Iterator[list[float]]:
    return ([] if math.isnan(x) else [x, y] for x, y in points.astype(float).round(DECIMALS).tolist())


def pairs(values: list[float]) -> list[tuple[float, float]]:
    return list(zip(values[::2], values[1::2], strict=True))


def json_text(text: str | int) -> msgspec.Raw:
    """A name for msgspec to write, which by itself refuses one with bytes that are not UTF-8."""
    return msgspec.Raw(json.dumps(text))


def encoded(items: Iterable[object]) -> list[msgspec.Raw]:
    """Each as JSON, one at a time, so that the vertices of a large image never pile up as Python objects."""
    return [msgspec.Raw(msgspec.json.encode(item)) for item in items]


class ImagePaths:
    """Each image's path as a file written to `output` must state it for a reader to find it."""

    def __init__(self, output: Path | None) -> None:
        self._home = None if output is None or is_stream(output) else Path(os.path.realpath(output.parent))
        self._folders: dict[Path, Path] = {}

    def of(self, result: ImageResult) -> str:
        path = self._path_of(result)
        return f"./{path}" if path[:1].isspace() else path  # Readers strip a table's cells.

    def _path_of(self, result: ImageResult) -> str:
        if result.path is None:
            return result.name
        if self._home is None:
            return result.path.as_posix()
        parent = result.path.parent
        if parent not in self._folders:
            folder = Path(os.path.realpath(parent))
            near = folder.parts[:2] == self._home.parts[:2]  # Nothing is gained by a path through the root.
            self._folders[parent] = Path(os.path.relpath(folder, self._home)) if near else folder
        return (self._folders[parent] / result.path.name).as_posix()
