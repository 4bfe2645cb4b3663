"""What the columns of a table of boxes, circles or points mean."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from covcascade.io.files import IMAGE_SUFFIXES, VIDEO_SUFFIXES, suffix_of
from covcascade.io.labels.numbers import is_number
from covcascade.io.labels.shapes import Shape, box, centred_box, circle, point, sized_box

_CENTRE_X = "cx xc xcenter xcentre centerx centrex centroidx"
_CENTRE_Y = _CENTRE_X.replace("x", "y")
_POINT_X = f"x {_CENTRE_X} xm posx xpos positionx xposition pointx xcoord xcoordinate locationcenterx"
_WIDTH, _HEIGHT = "w bboxwidth boxwidth bboxw width", "h bboxheight boxheight bboxh height"


def _from_diameter(x: float, y: float, diameter: float) -> Shape:
    return circle(x, y, diameter / 2)


def _from_pixel(row: float, column: float) -> Shape:
    return point(column + 0.5, row + 0.5)


# The first shape whose columns are all present wins. Each string lists one column's names, best first.
_SHAPES: list[tuple[Callable[..., Shape], tuple[str, ...]]] = [
    (box, ("xmin minx left x0", "ymin miny top y0", "xmax maxx right", "ymax maxy bottom")),
    (box, ("x0", "y0", "x1", "y1")),
    (box, ("x1", "y1", "x2", "y2")),
    (sized_box, ("xmin minx left bx bboxx x0 x1", "ymin miny top by bboxy y0 y1", _WIDTH, _HEIGHT)),
    (circle, (f"{_CENTRE_X} x", f"{_CENTRE_Y} y", "radius r")),
    (_from_diameter, (f"{_CENTRE_X} x", f"{_CENTRE_Y} y", "diameter diam d")),
    (centred_box, (_CENTRE_X, _CENTRE_Y, _WIDTH, _HEIGHT)),
    (sized_box, ("x", "y", _WIDTH, _HEIGHT)),
    (point, (_POINT_X, _POINT_X.replace("x", "y"))),
    (_from_pixel, ("axis0 row", "axis1 col column")),
]
_EXTENT = re.compile(r"(b?box)?(w|h|width|height)(µm|μm|um|nm|mm|cm|m)?|[xy](2|max)|max[xy]|right|bottom")
"""A heading that shows x and y to be a corner of a box that lacks another column."""
_FILE = "path imagepath filepath imgpath filename imagefile imagename imgname file image img imageid"
_CLASS = "class classname label labelname category categoryname species type tag name classid categoryid"


@dataclass(frozen=True)
class Columns:
    """Column numbers from 0, and None for what the table lacks."""

    to_shape: Callable[..., Shape]
    shape: tuple[int, ...]
    count: int
    has_header: bool = True
    file: int | None = None
    label: int | None = None
    ignore: int | None = None
    frame: int | None = None
    image_width: int | None = None
    image_height: int | None = None
    plane: int | None = None
    """A slice or a time, which may count from 0 or from 1."""
    unit: int | None = None


BARE_POINTS = Columns(point, (0, 1), 2, has_header=False)


def plain_name(cell: str) -> str:
    """A heading in lower case, without spaces, punctuation or a unit of pixels."""
    name = re.sub(r"[^a-z0-9µμ]", "", cell[:100].lower())
    return re.sub(r"(?<=.)(px|pixels?)$", "", name)


def columns_from_header(row: Sequence[str]) -> Columns | None:
    names = [plain_name(cell) for cell in row]
    used: set[int] = set()

    def find(aliases: str) -> int | None:
        for alias in aliases.split():
            if names.count(alias) > 1:
                raise ValueError(f"there are two columns named {alias!r}")
            if alias in names and names.index(alias) not in used:
                return names.index(alias)
        return None

    for to_shape, aliases in _SHAPES:
        shape = tuple(place for place in map(find, aliases) if place is not None)
        if len(shape) < len(aliases):
            continue
        if to_shape is box and "x2" in names and ("x3" in names or "x0" in names):
            raise ValueError(
                "it has more than two corners a box: name those to use xmin, ymin, xmax and ymax"
            )
        if len(shape) == 2 and (extents := set(filter(_EXTENT.fullmatch, names))):
            raise ValueError(f"{min(extents)!r} is half of a box: name its columns x, y, w and h, in pixels")
        used.update(shape)
        return Columns(
            to_shape,
            shape,
            count=len(row),
            file=find(_FILE),
            label=find(_CLASS),
            ignore=find("ignore ignored iscrowd difficult"),
            frame=find("frame"),
            image_width=find("imagewidth imgwidth width"),
            image_height=find("imageheight imgheight height"),
            plane=None if "frame" in names else find("slice plane page z t"),
            unit=find("unit"),
        )
    return None


def columns_of_names(header: Sequence[str], row: Sequence[str]) -> Columns | None:
    """For a table that is read only for the files that it names, given its first such row."""
    names = [plain_name(cell) for cell in header]
    for column, cell in enumerate(row):
        if suffix_of(cell) in IMAGE_SUFFIXES | VIDEO_SUFFIXES:
            frame = names.index("frame") if "frame" in names else None
            return Columns(point, (), len(row), file=column, frame=frame)
    return None


def columns_without_header(row: Sequence[str]) -> Columns | None:
    """`path,x1,y1,x2,y2[,class]`, the one layout that is common enough to need no header."""
    filled = [place for place, cell in enumerate(row) if cell]
    first = filled[0]
    cells = row[first : filled[-1] + 1]
    if suffix_of(cells[0]) not in IMAGE_SUFFIXES or not any(map(is_number, cells)):
        return None
    if len(cells) not in (5, 6) or not all(map(is_number, cells[1:5])):
        raise ValueError("without a header the columns must be path, x1, y1, x2, y2, class: add a header")
    shape = tuple(range(first + 1, first + 5))
    label = first + 5 if len(row) > first + 5 else None
    return Columns(box, shape, first + 6, has_header=False, file=first, label=label)
