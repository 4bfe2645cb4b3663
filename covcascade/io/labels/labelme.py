"""labelme: one JSON file an image."""

import base64
import math
import os
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from covcascade.io.documents import read_json
from covcascade.io.files import reading
from covcascade.io.images import read_image
from covcascade.io.labels.builder import LINE_NOTE, Drawn, SetBuilder, stated_size
from covcascade.io.labels.classes import IGNORE_MARK
from covcascade.io.labels.locate import ImageFinder
from covcascade.io.labels.request import Request
from covcascade.io.labels.shapes import Shape, bounds_of, circle, inscribed_ellipse, point, polygon
from covcascade.scenes import LabelledSet

_POLYGONS = ("polygon", "oriented_rectangle", "rotation", "quadrilateral")
_OTHER_AREAS = ("rectangle", "cuboid", "circle", "ellipse", "mask")
_POINTS, _LINES = ("point", "points"), ("line", "linestrip")


class Item(msgspec.Struct):
    points: list[tuple[float, float]]
    label: str | int = ""
    shape_type: str | None = None
    group_id: int | str | None = None
    flags: dict[str, Any] | None = None
    difficult: bool | None = False
    mask: str | None = None
    description: Any = None

    def __post_init__(self) -> None:
        self.shape_type = (self.shape_type or "polygon").strip().lower()
        if self.shape_type not in _POLYGONS + _OTHER_AREAS + _POINTS + _LINES:
            raise ValueError(f"unknown shape_type {self.shape_type[:40]!r}")


class Picture(msgspec.Struct, rename="camel"):
    shapes: Any = None
    image_path: str | None = None
    image_data: str | None = None
    image_width: float | None = None
    image_height: float | None = None


class Document(Picture):
    shapes: list[Item] | None = None


def read_embedded_image(path: Path) -> np.ndarray:
    document = read_json(path, Picture)
    with reading(path, "labelme"):
        content = base64.b64decode(document.image_data or "")
    return read_image(path, 0, stated_size(document.image_width, document.image_height), content)


def read_labelme(request: Request, files: Sequence[Path]) -> LabelledSet:
    builder, finder = SetBuilder(request), ImageFinder(request)
    for path in files:
        document = read_json(path, (Document if request.with_shapes else Picture) | list[msgspec.Raw])
        if isinstance(document, list) or document.shapes is None:
            builder.note("left out a JSON file that is not labelme's", path.name)
            continue
        with reading(path, "labelme"):
            image = _add_image(builder, finder, path, document)
            builder.add_grouped(image, _drawn(builder, document.shapes if request.with_shapes else [], path))
    builder.note_unlabelled()
    return builder.build()


def _add_image(builder: SetBuilder, finder: ImageFinder, path: Path, document: Picture) -> int:
    stated = document.image_path or path.stem
    if not os.path.isfile(path.parent / stated):
        stated = stated.replace("\\", "/")
    # Files are often renamed in pairs after labelling, which leaves imagePath stale.
    is_stale = Path(stated).stem != path.stem or not (path.parent / stated).is_file()
    image_path = (is_stale and finder.paired_with(path)) or path.parent / stated
    if not image_path.is_file():
        if document.image_data:
            return builder.add_image(path, load=partial(read_embedded_image, path))
        image_path = finder.locate(stated, path)
    return builder.add_image(image_path, stated_size(document.image_width, document.image_height))


def _drawn(builder: SetBuilder, items: list[Item], path: Path) -> Iterator[Drawn]:
    for item in items:
        label, flags = str(item.label), item.flags or {}
        is_flagged = any(flags.get(flag) for flag in ("ignore", "difficult", "iscrowd")) or item.difficult
        # covcascade's exports say so, but a project with an `ignore` flag puts it on every shape.
        is_literal = flags.get("ignore") is False and str(item.description).startswith("score ")
        ignore = bool(is_flagged or (label == IGNORE_MARK and not is_literal))
        if item.shape_type in _POINTS:
            yield from (Drawn(point(*each), label, item.group_id, ignore) for each in item.points)
        elif item.shape_type in _LINES or len(item.points) < 2:
            builder.note(LINE_NOTE, path.name)
        elif label != "_background_" or is_literal:
            yield Drawn(_shape(item, path), label, item.group_id, ignore)


def _shape(item: Item, path: Path) -> Shape:
    if item.shape_type == "circle":
        return circle(*item.points[0], math.dist(*item.points[:2]))
    if item.shape_type == "ellipse" and len(item.points) <= 4:
        return inscribed_ellipse(item.points)
    if item.shape_type in ("rectangle", "cuboid"):
        return Shape(bounds_of(item.points))
    if item.shape_type != "mask":
        return polygon(item.points)
    from covcascade.io.labels.tracing import trace

    x0, y0, x1, y1 = bounds_of(item.points)
    if not item.mask:
        return Shape((x0, y0, x1 + 1, y1 + 1))
    pixels = np.atleast_3d(read_image(path, content=base64.b64decode(item.mask)))[..., 0] != 0
    return Shape((x0, y0, x1 + 1, y1 + 1), list(trace(pixels)[0].shifted((int(x0), int(y0)))))
