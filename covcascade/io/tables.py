"""CSV that a spreadsheet opens without turning names into formulas, numbers or dates."""

import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from itertools import chain
from pathlib import Path
from typing import TextIO

from covcascade.io.overwrite import locked, writing

_MONTHS = (
    "jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?"
    "|aug(ust)?|sep(t|tember)?|oct(ober)?|(nov|dec)(ember)?"
)
_NOT_SAFE_AS_TEXT = re.compile(
    rf"""['=+\-@\s].*                   # a formula, our own mark, or space that a reader would strip
    | [\d\s.,/:%$()-]*\d(e[+-]?\d+)?[\s.%)]*  # a number, a date or a time
    | true | false
    | ({_MONTHS})[\s/-]*\d+ | \d+[\s/-]*({_MONTHS})""",
    re.IGNORECASE | re.VERBOSE | re.DOTALL,
)
_NEEDS_QUOTES = re.compile(r'[",\r\n]')


def _looks_active(text: str) -> bool:
    return bool(_NOT_SAFE_AS_TEXT.fullmatch(text[:300]))


def unmarked(cell: str) -> str:
    """The text that `write_table` was given for this cell."""
    return cell[1:] if cell.startswith("'") and _looks_active(cell[1:]) else cell


def text_cell(text: str) -> str:
    """A name as it stands in a CSV file: marked if a spreadsheet would act on it, and quoted if need be.

    >>> print(*map(text_cell, ["cell", "007", 'a "b", c']))
    cell '007 "a ""b"", c"
    """
    marked = f"'{text}" if _looks_active(text) else text
    return '"' + marked.replace('"', '""') + '"' if _NEEDS_QUOTES.search(marked) else marked


@contextmanager
def table_file(path: str | Path | None) -> Iterator[TextIO]:
    """The text file of a table, which appears when the block finishes. None gives standard output."""
    if path is None:
        yield sys.stdout
        return
    with (
        locked(path),
        writing(path) as draft,
        draft.open("w", encoding="utf-8", errors="surrogateescape", newline="") as file,
    ):
        yield file


def write_table(path: str | Path | None, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Stream rows to a CSV file, or to standard output if `path` is None.

    A `str` cell stays text: an apostrophe goes before one that a spreadsheet would
    take for a formula, a number or a date. So pass numbers as numbers. None is an empty cell.

    >>> write_table(None, ["name", "count", "size"], [("=A1", 3, None)])
    name,count,size
    '=A1,3,
    """
    with table_file(path) as file:
        write_rows(file, header, rows)


def write_rows(file: TextIO, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """As `write_table`, to an open file. Before Python 3.13, `csv` would leave a carriage return unquoted."""
    quoted = lru_cache(maxsize=256)(text_cell)  # Names repeat from row to row.
    for row in chain([header], rows):
        cells = [quoted(cell) if isinstance(cell, str) else "" if cell is None else str(cell) for cell in row]
        file.write(",".join(cells) + "\n")
