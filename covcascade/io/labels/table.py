"""CSV tables of boxes or circles, as programs and spreadsheets save them."""

import csv
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

from covcascade.errors import InputError
from covcascade.io.documents import read_text
from covcascade.io.files import IMAGE_SUFFIXES, VIDEO_SUFFIXES, reading, suffix_of
from covcascade.io.images import image_size
from covcascade.io.labels.builder import SetBuilder, stated_size
from covcascade.io.labels.columns import Columns, columns_from_header, columns_without_header
from covcascade.io.labels.locate import ImageFinder
from covcascade.io.labels.numbers import decimal_mark, parse_flag, parse_number
from covcascade.io.labels.shapes import Corners, Shape
from covcascade.io.tables import unmarked
from covcascade.scenes import LabelledSet

_MOST_TITLE_ROWS = 50
_NO_VALUE = {"", "na", "n/a", "nan", "null", "none", "-"}


def _rows(path: Path, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """The line number and stripped cells of each row that is not empty."""
    with reading(path, "a table"):
        reader = csv.reader(read_text(path), delimiter=delimiter, skipinitialspace=True)
        for row in reader:
            cells = [cell.strip().strip("\x1a") for cell in row]
            if any(cells):
                yield reader.line_num, cells


def _cell(row: list[str], column: int | None) -> str:
    return row[column] if column is not None and column < len(row) else ""


class Table:
    """One file. Its delimiter is the one that reveals a known header or layout."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._delimiter, self._first_line, self._header, self.columns = self._layout()
        if self.columns.file is None:
            self._find_file_column()
        numbers = (_cell(row, column) for _, row in self._body() for column in self.columns.shape)
        self._mark = decimal_mark(numbers) or (
            "." if self._delimiter == "," and not self._has_commas() else None
        )

    def _layout(self) -> tuple[str, int, list[str], Columns]:
        complaint = "found no columns such as filename, xmin, ymin, xmax, ymax, or x, y, radius, in pixels"
        for delimiter in ",;\t| ":
            for number, row in itertools.islice(_rows(self.path, delimiter), _MOST_TITLE_ROWS):
                try:
                    if columns := columns_from_header(row):
                        return delimiter, number + 1, row, columns
                    if columns := columns_without_header(row):
                        return delimiter, self._start_of_headerless(delimiter, columns), [], columns
                except ValueError as error:
                    complaint = f"line {number}: {error}"
                    break
        is_empty = next(_rows(self.path, ","), None) is None
        raise InputError(f"{self.path}: {'the file is empty' if is_empty else complaint}")

    def _start_of_headerless(self, delimiter: str, columns: Columns) -> int:
        """Backgrounds may come before the first box. A row of unknown headings is not to be guessed at."""
        for number, row in _rows(self.path, delimiter):
            if suffix_of(_cell(row, columns.file)) in IMAGE_SUFFIXES:
                break
            if all(_cell(row, column) for column in columns.shape):
                raise ValueError(f"unknown headings on line {number}: use file, xmin, ymin, xmax, ymax")
        return number

    def _body(self) -> Iterator[tuple[int, list[str]]]:
        for number, row in _rows(self.path, self._delimiter):
            is_comment = row[0].startswith("#") and not any(row[1:])
            if number >= self._first_line and row != self._header and not is_comment:
                yield number, row

    def _find_file_column(self) -> None:
        """Image names may stand under any heading: ImageJ puts them under Label."""
        for column, cell in enumerate(next((row for _, row in self._body()), [])):
            if suffix_of(cell) in IMAGE_SUFFIXES:
                label = None if self.columns.label == column else self.columns.label
                self.columns = replace(self.columns, file=column, label=label)
                return

    def _has_commas(self) -> bool:
        return any("," in _cell(row, column) for _, row in self._body() for column in self.columns.shape)

    def _values(self, row: list[str], columns: Sequence[int | None]) -> list[float]:
        """The numbers in these columns, or none if all are blank."""
        cells = [_cell(row, column) for column in columns]
        if all(cell.lower() in _NO_VALUE for cell in cells):
            return []
        if not all(cells):
            raise ValueError("a number is missing")
        return [parse_number(cell, self._mark) for cell in cells]

    def _in_fractions(self) -> bool:
        """Whether positions are shares of the image's size: no real set lies within two pixels."""
        try:
            values = (value for _, row in self._body() for value in self._values(row, self.columns.shape))
            return all(abs(value) < 2 for value in values)
        except ValueError:
            return False

    def add_to(self, builder: SetBuilder, finder: ImageFinder) -> None:
        columns, in_fractions = self.columns, self._in_fractions()
        locate, size_of = cache(lambda name: finder.locate(name, self.path)), cache(image_size)
        own_image = None
        if columns.file is None:
            own_image = finder.paired_with(self.path)
            if own_image is None:
                raise InputError(f"{self.path}: it has no filename column, and no image has its name")
            builder.add_image(own_image)
        for number, row in self._body():
            try:
                shape = self._shape(row)
                corners = shape.corners if shape else ()
                name = unmarked(_cell(row, columns.file))
                if not (own_image or name):
                    raise ValueError("the file name is missing")
                path = own_image or locate(name)
                image = builder.add_image(path, self._image_size(row, corners), self._frame(row, path))
                if corners and in_fractions:
                    if len(columns.shape) == 3:
                        raise ValueError("circles must be in pixels")
                    shape = Shape(
                        [value * side for value, side in zip(corners, size_of(path) * 2, strict=True)]
                    )
                if shape:
                    ignore = parse_flag(_cell(row, columns.ignore))
                    builder.add_shape(image, shape, unmarked(_cell(row, columns.label)), ignore)
            except ValueError as error:
                raise InputError(f"{self.path}: line {number}: {error}") from None

    def _shape(self, row: list[str]) -> Shape | None:
        columns = self.columns
        if any(row[columns.count :]):
            raise ValueError("it has too many cells: a decimal comma or a name with a comma needs quotes")
        values = self._values(row, columns.shape)
        if not values:
            return None
        if columns.label is not None and columns.label >= len(row):
            raise ValueError("it ends before the class: is the file cut off?")
        shape = columns.to_shape(*values)
        corners = shape.corners
        if not columns.has_header and (corners[2] < corners[0] or corners[3] < corners[1]):
            raise ValueError("x2, y2 lie before x1, y1: if they are a width and a height, add a header")
        return shape

    def _image_size(self, row: list[str], corners: Corners) -> tuple[int, int] | None:
        columns = (self.columns.image_width, self.columns.image_height)
        size = [] if None in columns or len(self.columns.shape) == 3 else self._values(row, columns)
        if not size:
            return None
        x0, y0, x1, y1 = corners or (0, 0, 0, 0)
        # Some tables give the box's own width and height beside its corners.
        is_of_box = abs(size[0] - abs(x1 - x0)) <= 1 and abs(size[1] - abs(y1 - y0)) <= 1
        return None if is_of_box else stated_size(*size)

    def _frame(self, row: list[str], path: Path) -> int | None:
        if suffix_of(path) not in VIDEO_SUFFIXES | {".tif", ".tiff"}:
            return None
        for frame in self._values(row, [self.columns.frame]):
            if frame < 0 or not frame.is_integer():
                raise ValueError(f"the frame {frame:g} is not a whole number from 0")
            return int(frame)
        return None


def read_tables(source: Path, files: Sequence[Path]) -> LabelledSet:
    builder, finder = SetBuilder(source), ImageFinder(source)
    tables = [Table(path) for path in files]
    if len(tables) > 1 and any(table.columns.file is not None for table in tables):
        raise InputError(f"{source}: name one of its tables: {', '.join(path.name for path in files[:8])}")
    for table in tables:
        table.add_to(builder, finder)
    return builder.build()
