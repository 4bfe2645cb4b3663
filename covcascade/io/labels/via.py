"""The VGG Image Annotator, versions 1 and 2: its project, and its JSON and CSV exports."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import msgspec

from covcascade.errors import InputError
from covcascade.io.documents import read_json
from covcascade.io.labels import shapes
from covcascade.io.labels.builder import LINE_NOTE, SetBuilder
from covcascade.io.labels.classes import IGNORE_MARK
from covcascade.io.labels.columns import plain_name
from covcascade.io.labels.locate import ImageFinder
from covcascade.io.labels.request import Request
from covcascade.io.labels.rows import cell_at, read_rows
from covcascade.scenes import LabelledSet

PROJECT_KEY, SHAPE_HEADING = "_via_img_metadata", "regionshapeattributes"

_CLASS_KEYS = ("class", "classes", "class_name", "label", "labels", "category", "species", "type", "name")
_IGNORE_KEYS = ("ignore", "difficult", "iscrowd")
_SIZES = {"rect": "x y width height", "circle": "cx cy r", "ellipse": "cx cy rx ry", "point": "cx cy"}


class Region(msgspec.Struct):
    shape_attributes: dict[str, Any] = {}
    region_attributes: dict[str, Any] = {}


class File(msgspec.Struct):
    filename: str
    regions: list[Region | None] | dict[str, Region] = []


class Project(msgspec.Struct):
    files: dict[str, File] = msgspec.field(name=PROJECT_KEY)


def read_json_file(request: Request, is_project: bool) -> LabelledSet:
    document = read_json(request.source, Project if is_project else dict[str, File] | list[File])
    files = document.files if is_project else document
    return _read(request, files.values() if isinstance(files, dict) else files)


def read_csv_file(request: Request, delimiter: str, header_line: int, header: list[str]) -> LabelledSet:
    columns = {plain_name(heading): column for column, heading in enumerate(header)}
    wanted = [columns.get(heading) for heading in ("filename", SHAPE_HEADING, "regionattributes")]
    decode, files = msgspec.json.Decoder(dict[str, Any]).decode, []
    for number, row in read_rows(request.source, delimiter):
        if number > header_line and row != header:
            name, *cells = (cell_at(row, column) for column in wanted)
            try:
                if not cells[0]:
                    raise ValueError("the shape is missing")
                region = Region(*(decode(cell or "{}") for cell in cells))
            except (ValueError, msgspec.MsgspecError) as error:
                if request.with_shapes:
                    raise InputError(f"{request.source}: line {number}: {error}") from None
                region = Region()
            files.append(File(name, [region]))
    return _read(request, files)


def _read(request: Request, files: Iterable[File]) -> LabelledSet:
    builder, finder = SetBuilder(request), ImageFinder(request)
    regions = []
    for file in files:
        image = builder.add_image(finder.locate(file.filename))
        listed = file.regions.values() if isinstance(file.regions, dict) else file.regions
        regions += [(image, file.filename, each) for each in listed if each and each.shape_attributes]
    if not request.with_shapes:
        return builder.build()
    answers = [
        {key.strip().lower(): _text(value) for key, value in region.region_attributes.items()}
        for _, _, region in regions
    ]
    class_key = _class_key(answers)
    for (image, name, region), answer in zip(regions, answers, strict=True):
        label = answer.get(class_key, "")
        flags = (answer.get(key, "").lower() for key in _IGNORE_KEYS)
        ignore = label == IGNORE_MARK or any(flag in ("1", "true", "yes", *_IGNORE_KEYS) for flag in flags)
        if shape := _shape(region.shape_attributes, name):
            builder.add_shape(image, shape, label, ignore)
        else:
            builder.note(LINE_NOTE, name)
    return builder.build()


def _text(value: object) -> str:
    """A checkbox attribute is a dictionary of the ticked options."""
    if isinstance(value, dict):
        return "+".join(sorted(option for option, is_ticked in value.items() if is_ticked))
    return "" if value is None else str(value).strip()


def _class_key(answers: Sequence[dict[str, str]]) -> str:
    """Users name the attributes. That of the class has a usual name, or is the only one in use."""
    used = {key for answer in answers for key, value in answer.items() if value} - set(_IGNORE_KEYS)
    for key in [*(key for key in _CLASS_KEYS if key in used), *(used if len(used) == 1 else ())]:
        values = [answer[key] for answer in answers if answer.get(key)]
        is_count = len(set(values)) == len(values) > 2 and all(value[-1].isdigit() for value in values)
        if not is_count:
            return key
    return ""


def _shape(stated: dict[str, Any], file_name: str) -> shapes.Shape | None:
    kind = str(stated.get("name"))
    if kind not in (*_SIZES, "polygon", "polyline"):
        raise ValueError(f"unknown shape {kind[:40]!r} in {file_name}")
    names = _SIZES.get(kind, "all_points_x all_points_y").split()
    values = [stated.get(name) for name in names]
    if None in values:
        raise ValueError(f"one {kind} in {file_name} lacks {names[values.index(None)]}")
    if kind not in _SIZES:
        xs, ys = msgspec.convert(values, list[list[float]], strict=False)
        if len(xs) != len(ys):
            raise ValueError(f"a {kind} in {file_name} needs an x and a y for each vertex")
        vertices = list(zip(xs, ys, strict=True))
        if kind == "polyline":  # People outline objects with it too, and then end near where they began.
            length = sum(map(math.dist, vertices, vertices[1:]))
            if len(vertices) < 3 or math.dist(vertices[0], vertices[-1]) > length / 3:
                return None
        return shapes.polygon(vertices)
    numbers = msgspec.convert(values, list[float], strict=False)
    if kind == "ellipse":
        x, y, radius_x, radius_y = numbers
        angle = msgspec.convert(stated.get("theta") or 0, float, strict=False)
        return shapes.ellipse(x, y, radius_x, radius_y, angle)
    return (shapes.sized_box if kind == "rect" else shapes.circle if kind == "circle" else shapes.point)(
        *numbers
    )
