"""The rows of a CSV file."""

import csv
from collections.abc import Iterator
from pathlib import Path

from covcascade.io.documents import check_encoding, read_text
from covcascade.io.files import reading

Row = list[str]


def read_rows(path: Path, delimiter: str) -> Iterator[tuple[int, Row]]:
    """The line number and stripped cells of each row that is not empty.

    A file name may hold bytes that are not UTF-8, so these are kept as Python keeps them in paths.
    """
    with reading(path, "a table"):
        reader = csv.reader(read_text(path, "surrogateescape"), delimiter=delimiter, skipinitialspace=True)
        for row in reader:
            cells = [cell.strip().strip("\x1a") for cell in row]
            if reader.line_num == 1 and "\0" in "".join(cells):  # As in UTF-16.
                check_encoding(path)
            if any(cells):
                yield reader.line_num, cells


def cell_at(row: Row, column: int | None) -> str:
    return row[column] if column is not None and column < len(row) else ""
