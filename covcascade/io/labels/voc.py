"""Pascal VOC: one XML file an image, also with the rotated boxes and polygons that other tools add."""

import math
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from xml.etree.ElementTree import Element

from covcascade.errors import InputError
from covcascade.io.documents import read_lines, read_xml
from covcascade.io.files import reading
from covcascade.io.labels.builder import SetBuilder, stated_size
from covcascade.io.labels.locate import ImageFinder
from covcascade.io.labels.numbers import is_number, parse_coordinate, parse_flag
from covcascade.io.labels.request import Request
from covcascade.io.labels.shapes import Shape, polygon, rotated_box, turned_box
from covcascade.scenes import LabelledSet

_MOST_OTHER_FILES = 300


def read_voc(request: Request, files: Sequence[Path], annotations: Path | None = None) -> LabelledSet:
    """`annotations` is the folder of the whole set, where `files` are one split of it."""
    builder, finder = SetBuilder(request), ImageFinder(request.at(annotations or request.source))
    objects, is_from_zero = [], False
    for path in files:
        root = read_xml(path)
        if root.tag != "annotation":
            builder.note("left out an XML file that is not Pascal VOC", path.name)
            continue
        with reading(path, "Pascal VOC"):
            # Files are often renamed after labelling, which leaves <filename> stale.
            image_path = finder.paired_with(path) or finder.locate(
                root.findtext("filename") or path.stem, path
            )
            sides = (root.findtext(f"size/{side}", "") for side in ("width", "height"))
            size = stated_size(*(parse_coordinate(side) if is_number(side) else 0 for side in sides))
            image = builder.add_image(image_path, size)
            for item in root.findall("object") if request.with_shapes else ():
                if not parse_flag(item.findtext("deleted")):
                    shape, is_bndbox = _shape(item)
                    is_from_zero = is_from_zero or (is_bndbox and _counts_from_zero(item, shape))
                    ignore = parse_flag(item.findtext("difficult"))
                    objects.append((image, shape, is_bndbox, item.findtext("name", ""), ignore))
    if annotations and objects and not is_from_zero:
        others = sorted(set(annotations.glob("*.xml")) - set(files))
        is_from_zero = any(map(_has_box_from_zero, others[:_MOST_OTHER_FILES]))
    for image, shape, is_bndbox, label, ignore in objects:
        if is_bndbox and not is_from_zero:  # VOC itself counts pixels from 1 and includes the last.
            x0, y0, x1, y1 = shape.corners
            shape = shape._replace(corners=(x0 - 1, y0 - 1, x1, y1))
        builder.add_shape(image, shape, label, ignore)
    builder.note_unlabelled()
    return builder.build()


def _counts_from_zero(item: Element, shape: Shape) -> bool:
    """Most tools do. A minimum of zero or with a fraction shows it, and so do CVAT's <attributes>."""
    x0, y0 = shape.corners[:2]
    return min(x0, y0) < 1 or bool(x0 % 1 or y0 % 1) or item.find("attributes/attribute") is not None


def _has_box_from_zero(path: Path) -> bool:
    with suppress(ValueError):
        for item in read_xml(path).findall("object"):
            shape, is_bndbox = _shape(item)
            if is_bndbox and _counts_from_zero(item, shape):
                return True
    return False


def _numbers(parent: Element | None, names: Sequence[str]) -> list[float]:
    """None of them unless all are there."""
    texts = [] if parent is None else [parent.findtext(name, "") for name in names]
    return list(map(parse_coordinate, texts)) if all(texts) else []


def _vertices(parent: Element | None) -> list[float]:
    """From <pt> elements, or from <x1>, <y1>, <x2> and so on."""
    if parent is None:
        return []
    texts = {child.tag: child.text or "" for child in parent}
    numbers = [tag[1:] for tag in texts if tag[0] == "x" and tag[1:].isdecimal()]
    listed = [parse_coordinate(texts.get(axis + number, "")) for number in numbers for axis in "xy"]
    return listed or [value for vertex in parent.iterfind("pt") for value in _numbers(vertex, "xy")]


def _shape(item: Element) -> tuple[Shape, bool]:
    """And whether its corners are those of a <bndbox>, which may count from 1."""
    if rotated := _numbers(item.find("robndbox"), ("cx", "cy", "w", "h", "angle")):
        return rotated_box(*rotated), False
    bndbox = item.find("bndbox")
    corners = _numbers(bndbox, ("xmin", "ymin", "xmax", "ymax"))
    vertices = _vertices(item.find("polygon")) or _vertices(item.find("rotated_bndbox"))
    if not corners:
        if not (vertices := vertices or _vertices(bndbox)):
            raise ValueError("an <object> has no <bndbox> with xmin, ymin, xmax and ymax")
        return polygon(vertices), False
    x0, y0, x1, y1 = corners
    if x1 < x0 - 1 or y1 < y0 - 1:
        corners = [min(x0, x1), min(y0, y1), max(x0, x1), max(y0, y1)]
    attributes = item.find("attributes")
    for attribute in () if attributes is None else attributes:
        if attribute.findtext("name") == "rotation" and any(degrees := _numbers(attribute, ["value"])):
            return turned_box(corners, math.radians(degrees[0])), False
    return Shape(corners, [vertices] if vertices else ()), True


def read_image_set(request: Request) -> LabelledSet:
    """The images that a list in ImageSets/Main names."""
    path = request.source
    annotations = path.absolute().parents[2] / "Annotations"
    if not annotations.is_dir():
        raise InputError(f"{path}: cannot find its labels in {annotations}")
    names = dict.fromkeys(line.removesuffix("-1").rstrip() for _, line in read_lines(path))
    # A list for one class adds 1, 0 or -1 to each name.
    stems = [
        name if (annotations / f"{name}.xml").is_file() else name.rsplit(maxsplit=1)[0]
        for name in names
        if name
    ]
    return read_voc(request, [annotations / f"{stem}.xml" for stem in stems], annotations)
