"""CSV tables of boxes, circles or points, as programs and spreadsheets save them."""

import itertools
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cache
from pathlib import Path

from covcascade.errors import InputError
from covcascade.io.calibration import MICROMETRES_IN
from covcascade.io.documents import check_encoding
from covcascade.io.files import IMAGE_SUFFIXES, VIDEO_SUFFIXES, suffix_of
from covcascade.io.images import frame_count, image_size
from covcascade.io.labels.builder import SetBuilder, Size, stated_size
from covcascade.io.labels.columns import (
    BARE_POINTS,
    Columns,
    columns_from_header,
    columns_of_names,
    columns_without_header,
    plain_name,
)
from covcascade.io.labels.locate import ImageFinder
from covcascade.io.labels.numbers import decimal_mark, is_number, parse_flag, parse_number
from covcascade.io.labels.rows import Row, cell_at, read_rows
from covcascade.io.labels.shapes import Shape, point
from covcascade.io.tables import unmarked

DELIMITERS = ",;\t| "

_MOST_TITLE_ROWS = 50
_NO_VALUE = {"", "na", "n/a", "nan", "null", "none", "-"}
_SUMMARIES = {"total", "sum", "mean", "average", "median", "sd", "min", "max"}
_NAME_MARK = re.compile(r"^results?( of |[ _-]*)|[ _.-]*(results?|points?|shapes|boxes|labels?|dots)$", re.I)
_PLAIN_CELLS = re.compile(r"[-.\d]+")
_NOT_UTF8 = re.compile("[\udc80-\udcff]")


def first_rows(path: Path, delimiter: str) -> Iterator[tuple[int, Row]]:
    """Those among which the header may be."""
    return itertools.islice(read_rows(path, delimiter), _MOST_TITLE_ROWS)


def _is_file_name(cell: str) -> bool:
    return suffix_of(cell) in IMAGE_SUFFIXES or suffix_of(cell.partition(":")[0]) in IMAGE_SUFFIXES


class Table:
    """One file. Its delimiter is the one that reveals a known header or layout."""

    def __init__(self, path: Path, with_shapes: bool = True) -> None:
        self.path, self._with_shapes = path, with_shapes
        self._delimiter, self._first_line, self.header, self.columns = self._layout()
        self.places = {plain_name(cell): column for column, cell in enumerate(self.header)}
        if self.columns.file is None:
            self._find_file_column()
        numbers = (cell_at(row, column) for _, row in self.body() for column in self.columns.shape)
        self._mark = decimal_mark(numbers) or (
            "." if self._delimiter == "," and not self._has_commas() else None
        )

    def _layout(self) -> tuple[str, int, Row, Columns]:
        complaint = "found no columns such as filename, xmin, ymin, xmax, ymax, or x, y, radius, in pixels"
        for delimiter in DELIMITERS:
            for number, row in first_rows(self.path, delimiter):
                try:
                    if columns := columns_from_header(row):
                        return delimiter, number + 1, row, columns
                    if columns := columns_without_header(row):
                        return delimiter, self._start_of_headerless(delimiter, columns), [], columns
                except ValueError as error:
                    complaint = f"line {number}: {error}"
                    break
        for delimiter in self._bare_delimiters():
            for number, row in first_rows(self.path, delimiter):
                if len(row) > 1 and all(map(is_number, row[:2])) and not any(row[2:]):
                    return delimiter, number, [], BARE_POINTS
                if any(row[1:]):  # It is no title, but unknown headings or more numbers.
                    break
        if not self._with_shapes and (layout := self._layout_of_names()):
            return layout
        check_encoding(self.path)
        is_empty = next(read_rows(self.path, ","), None) is None
        raise InputError(f"{self.path}: {'the file is empty' if is_empty else complaint}")

    def _bare_delimiters(self) -> str:
        """A comma is a decimal mark where there is a semicolon or a tab."""
        cells = [row[0] for _, row in first_rows(self.path, "|")]
        return next((each for each in ";\t" if any(each in cell for cell in cells)), ", ")

    def trust_the_decimal_mark(self) -> None:
        """For a table from a program that writes no thousands separators."""
        self._mark = self._mark or ("," if self._has_commas() else ".")

    def _layout_of_names(self) -> tuple[str, int, Row, Columns] | None:
        for delimiter in DELIMITERS:
            header: Row = []
            for number, row in first_rows(self.path, delimiter):
                if columns := columns_of_names(header, row):
                    return delimiter, number, [], columns
                header = row
        return None

    def _start_of_headerless(self, delimiter: str, columns: Columns) -> int:
        """Backgrounds may come before the first box. A row of unknown headings is not to be guessed at."""
        for number, row in read_rows(self.path, delimiter):
            if suffix_of(cell_at(row, columns.file)) in IMAGE_SUFFIXES:
                break
            if all(cell_at(row, column) for column in columns.shape):
                raise ValueError(f"unknown headings on line {number}: use file, xmin, ymin, xmax, ymax")
        return number

    def body(self) -> Iterator[tuple[int, Row]]:
        for number, row in read_rows(self.path, self._delimiter):
            is_comment = row[0].startswith("#") and not any(row[1:])
            is_summary = row[0].lower() in _SUMMARIES and self.columns.label != 0
            if number >= self._first_line and row != self.header and not (is_comment or is_summary):
                yield number, row

    @contextmanager
    def at_line(self, number: int) -> Iterator[None]:
        try:
            yield
        except ValueError as error:
            raise self._fault(number, error) from None

    def _fault(self, number: int, error: ValueError) -> InputError:
        check_encoding(self.path)
        return InputError(f"{self.path}: line {number}: {error}")

    def _find_file_column(self) -> None:
        """Image names may stand under any heading: ImageJ puts them under Label."""
        for column, cell in enumerate(next((row for _, row in self.body()), [])):
            if _is_file_name(cell):
                label = None if self.columns.label == column else self.columns.label
                self.columns = replace(self.columns, file=column, label=label)
                return

    def _has_commas(self) -> bool:
        return any("," in cell_at(row, column) for _, row in self.body() for column in self.columns.shape)

    def values(self, row: Row, columns: Sequence[int | None]) -> list[float]:
        """The numbers in these columns, or none if all are blank."""
        cells = [cell_at(row, column) for column in columns]
        if self._mark == "." and _PLAIN_CELLS.fullmatch("".join(cells)):
            try:
                return list(map(float, cells))
            except ValueError:
                pass
        if all(cell.lower() in _NO_VALUE for cell in cells):
            return []
        if not all(cells):
            raise ValueError("a number is missing")
        return [parse_number(cell, self._mark) for cell in cells]

    def shape_values(self, row: Row) -> list[float]:
        if any(row[self.columns.count :]):
            raise ValueError("it has too many cells: a decimal comma or a name with a comma needs quotes")
        return self.values(row, self.columns.shape)

    def index(self, row: Row, column: int | None) -> int | None:
        for value in () if column is None else self.values(row, [column]):
            if value < 0 or not value.is_integer():
                raise ValueError(f"the frame {value:g} is not a whole number from 0")
            return int(value)
        return None

    def is_ignored(self, row: Row) -> bool:
        return self.columns.ignore is not None and parse_flag(cell_at(row, self.columns.ignore))

    def own_image(self, finder: ImageFinder) -> Path:
        """The image of a table that names none."""
        if image := finder.find_owner(self.path, _NAME_MARK):
            return image
        raise InputError(f"{self.path}: it has no filename column, and no image has its name")

    def _in_fractions(self) -> bool:
        """Whether positions are shares of the image's size: no real set lies within two pixels."""
        try:
            values = (value for _, row in self.body() for value in self.values(row, self.columns.shape))
            return all(abs(value) < 2 for value in values)
        except ValueError:
            return False

    def add_to(self, builder: SetBuilder, finder: ImageFinder) -> None:
        columns, in_fractions = self.columns, self._in_fractions()
        own_image = self.own_image(finder) if columns.file is None else None
        size_of, frames_in = cache(image_size), cache(_frames_in)

        @cache
        def locate(name: str) -> Path:
            if not name:
                raise ValueError("the file name is missing")
            path = finder.locate(unmarked(name), self.path)
            if _NOT_UTF8.search(name) and not path.is_file():
                check_encoding(self.path)
            return path

        @cache
        def class_named(cell: str) -> str:
            if _NOT_UTF8.search(cell):
                check_encoding(self.path)
            return unmarked(cell)

        image = None
        for number, row in self.body():
            try:
                shape = self._shape(row) if self._with_shapes else self._shape_if_sound(row)
                path, frame = own_image or locate(cell_at(row, columns.file)), None
                if cell_at(row, columns.frame) and (frames_in(path) != 1 or own_image):
                    frame = self.index(row, columns.frame)
                elif columns.plane is not None and self._with_shapes and frames_in(path) != 1:
                    heading = self.header[columns.plane]
                    raise ValueError(f"{heading!r} may count from 0 or 1: name it frame, and count from 0")
                image = builder.add_image(path, self._image_size(row, shape), frame)
                if shape and in_fractions and self._with_shapes:
                    if len(columns.shape) == 3:
                        raise ValueError("circles must be in pixels")
                    sides = zip(shape.corners, size_of(path) * 2, strict=True)
                    shape = shape._replace(corners=[value * side for value, side in sides])
                if shape and self._with_shapes:
                    builder.add_shape(
                        image, shape, class_named(cell_at(row, columns.label)), self.is_ignored(row)
                    )
            except InputError:
                raise
            except ValueError as error:
                raise self._fault(number, error) from None
        if own_image and image is None:
            builder.add_image(own_image)

    def _shape(self, row: Row) -> Shape | None:
        columns, values = self.columns, self.shape_values(row)
        if not values:
            return None
        if columns.label is not None and columns.label >= len(row):
            raise ValueError("it ends before the class: is the file cut off?")
        if cell_at(row, columns.unit) in MICROMETRES_IN:
            raise ValueError(f"its unit is {cell_at(row, columns.unit)}, but positions must be in pixels")
        shape = columns.to_shape(*values)
        x0, y0, x1, y1 = shape.corners
        if not columns.has_header and (x1 < x0 or y1 < y0):
            raise ValueError("x2, y2 lie before x1, y1: if they are a width and a height, add a header")
        # Some tables give a background as a box of zeros.
        return point(x0, y0) if (x0, y0) == (x1, y1) != (0, 0) else shape

    def _shape_if_sound(self, row: Row) -> Shape | None:
        with suppress(ValueError):
            return self._shape(row)
        return None

    def _image_size(self, row: Row, shape: Shape | None) -> Size:
        columns = (self.columns.image_width, self.columns.image_height)
        if None in columns or len(self.columns.shape) < 4 or not (shape or self._with_shapes):
            return None
        size = self.values(row, columns)
        x0, y0, x1, y1 = shape.corners if shape else (0, 0, 0, 0)
        # Some tables give the box's own width and height beside its corners.
        is_of_image = size and (abs(size[0] - abs(x1 - x0)) > 1 or abs(size[1] - abs(y1 - y0)) > 1)
        return stated_size(*size) if is_of_image else None


def _frames_in(path: Path) -> int | None:
    """None for a video, and for a stack that cannot be read now."""
    if suffix_of(path) in VIDEO_SUFFIXES:
        return None
    if suffix_of(path) in (".png", ".jpg", ".jpeg", ".bmp"):
        return 1
    try:
        return frame_count(path)
    except InputError:
        return None
