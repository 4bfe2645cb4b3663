"""labelme: one JSON file an image."""

import base64
import math
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from covcascade.io.documents import read_json
from covcascade.io.files import reading
from covcascade.io.images import read_image
from covcascade.io.labels.builder import SetBuilder, stated_size
from covcascade.io.labels.locate import ImageFinder
from covcascade.io.labels.shapes import Shape, bounds_of, circle, polygon, union
from covcascade.scenes import LabelledSet

_WITH_AREA = ("rectangle", "circle", "polygon", "mask", "oriented_rectangle", "rotation")
_WITHOUT_AREA = ("point", "points", "line", "linestrip")


class Item(msgspec.Struct):
    points: list[tuple[float, float]]
    label: str | int = ""
    shape_type: str | None = None
    group_id: int | str | None = None
    flags: dict[str, Any] | None = None
    difficult: bool | None = False
    mask: str | None = None

    def __post_init__(self) -> None:
        self.shape_type = (self.shape_type or "polygon").strip().lower()
        if self.shape_type not in _WITH_AREA + _WITHOUT_AREA:
            raise ValueError(f"unknown shape_type {self.shape_type[:40]!r}")


class Document(msgspec.Struct, rename="camel"):
    shapes: list[Item] | None = None
    image_path: str | None = None
    image_data: str | None = None
    image_width: float | None = None
    image_height: float | None = None


def read_embedded_image(path: Path) -> np.ndarray:
    document = read_json(path, Document)
    with reading(path, "labelme"):
        content = base64.b64decode(document.image_data or "")
    return read_image(path, 0, stated_size(document.image_width, document.image_height), content)


def read_labelme(source: Path, files: Sequence[Path]) -> LabelledSet:
    builder, finder = SetBuilder(source), ImageFinder(source)
    for path in files:
        document = read_json(path, Document | list[msgspec.Raw])
        if isinstance(document, list) or document.shapes is None:
            builder.note("left out a JSON file that is not labelme's", path.name)
            continue
        with reading(path, "labelme"):
            _add_shapes(builder, _add_image(builder, finder, path, document), document.shapes, path)
    builder.note_unlabelled(source)
    return builder.build()


def _add_image(builder: SetBuilder, finder: ImageFinder, path: Path, document: Document) -> int:
    stated = (document.image_path or path.stem).replace("\\", "/")
    # Files are often renamed in pairs after labelling, which leaves imagePath stale.
    is_stale = Path(stated).stem != path.stem or not (path.parent / stated).is_file()
    image_path = (is_stale and finder.paired_with(path)) or path.parent / stated
    if not image_path.is_file():
        if document.image_data:
            return builder.add_image(path, load=partial(read_embedded_image, path))
        image_path = finder.locate(stated, path)
    return builder.add_image(image_path, stated_size(document.image_width, document.image_height))


def _add_shapes(builder: SetBuilder, image: int, shapes: list[Item], path: Path) -> None:
    """Shapes with one label and one group are the visible parts of one object."""
    objects: dict[object, list[Item]] = {}
    for place, shape in enumerate(shapes):
        if shape.shape_type in _WITHOUT_AREA or len(shape.points) < 2:
            builder.note("left out a point or a line", path.name)
        elif shape.label != "_background_":
            objects.setdefault(place if shape.group_id is None else (shape.label, shape.group_id), []).append(
                shape
            )
    for parts in objects.values():
        shape = parts[0]
        flagged = any((shape.flags or {}).get(flag) for flag in ("ignore", "difficult", "iscrowd"))
        ignore = bool(flagged or shape.difficult or shape.label == "__ignore__")
        builder.add_shape(image, union([_shape(part, path) for part in parts]), str(shape.label), ignore)


def _shape(item: Item, path: Path) -> Shape:
    if item.shape_type == "circle":
        return circle(*item.points[0], math.dist(*item.points[:2]))
    if item.shape_type == "rectangle":
        return Shape(bounds_of(item.points))
    if item.shape_type != "mask":
        return polygon(item.points)
    from covcascade.io.labels.tracing import trace

    x0, y0, x1, y1 = bounds_of(item.points)
    if not item.mask:
        return Shape((x0, y0, x1 + 1, y1 + 1))
    pixels = np.atleast_3d(read_image(path, content=base64.b64decode(item.mask)))[..., 0] != 0
    return Shape((x0, y0, x1 + 1, y1 + 1), list(trace(pixels)[0].shifted((int(x0), int(y0)))))
