"""What the numbers in YOLO's rows stand for: a box, with or without key points, or a polygon."""

import itertools
from collections.abc import Iterable
from contextlib import suppress
from enum import Enum, auto

from covcascade.io.labels.numbers import is_number, parse_coordinates, split_fields
from covcascade.io.labels.shapes import Shape, centred_box, flat_polygon

_MOST_SHARE = 2.5
_SAMPLED_ROWS = 200


class Layout(Enum):
    PLAIN = auto()
    """A box or a polygon, perhaps with a score."""
    TRACKED = auto()
    """The same, and then a track's number."""
    POSE = auto()
    """A box, and then key points."""


def has_yolo_shape(line: str) -> bool:
    """Whether it is five numbers or more, whatever their values."""
    fields = split_fields(line[:200])
    return len(fields) >= 5 and all(map(is_number, fields[:4]))


def is_yolo_row(line: str) -> bool:
    with suppress(ValueError):
        return bool(parse_row(" ".join(split_fields(line[:200])[:5]), Layout.PLAIN, (1, 1)))
    return False


def _is_pose(values: list[float], step: int) -> bool:
    """Key points lie in their box. A polygon's second vertex, read as a size, would lie there too."""
    x, y, width, height = values[:4]

    def is_inside(u: float, v: float) -> bool:
        return abs(u - x) <= 0.75 * width and abs(v - y) <= 0.75 * height

    points = [each for each in zip(values[4::step], values[5::step], strict=False) if any(each)]
    if (
        step == 3
        and len(values) % 3 == 1
        and set(values[6::3]) <= {0, 1, 2}
        and (2 in values or len(values) > 7)
    ):
        return True
    return all(itertools.starmap(is_inside, points)) and not is_inside(width, height)


def layout_of(lines: Iterable[str]) -> Layout:
    """Ultralytics states the layout nowhere in a label file, so a set's first long rows decide it."""
    long_rows = (fields for fields in map(str.split, lines) if len(fields) > 6)
    texts, rows = list(itertools.islice(long_rows, _SAMPLED_ROWS)), []
    with suppress(ValueError):
        rows = [parse_coordinates(" ".join(fields))[1:] for fields in texts]
    if not rows:
        return Layout.PLAIN
    count = len(rows[0])
    if all(len(row) == count > 6 for row in rows):
        for step in (3, 2):
            if (count - 4) % step == 0 and sum(_is_pose(row, step) for row in rows) > 0.6 * len(rows):
                return Layout.POSE
    are_numbered = all(fields[-1].isdecimal() for fields in texts)
    if are_numbered and (max(row[-1] for row in rows) > 1 or all(len(row) == 6 for row in rows)):
        return Layout.TRACKED
    return Layout.PLAIN


def parse_row(line: str, layout: Layout, size: tuple[int, int]) -> tuple[int, Shape]:
    """The class number, and the shape in pixels."""
    number, *values = parse_coordinates(line)
    if len(values) < 4 or number < 0 or not number.is_integer():
        raise ValueError("a row must be `class cx cy w h`, or a class and a polygon")
    count = 4 if layout is Layout.POSE else max(len(values) - (layout is Layout.TRACKED), 4) // 2 * 2
    shares = values[:count]  # An odd value at the end is a score.
    if max(shares) > _MOST_SHARE or min(shares) < -_MOST_SHARE:
        raise ValueError("YOLO values must be shares of the image's size, from 0 to 1, not pixels")
    pixels = [value * side for value, side in zip(shares, itertools.cycle(size))]
    return int(number), centred_box(*pixels) if count == 4 else flat_polygon(pixels)
