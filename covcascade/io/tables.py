"""CSV that a spreadsheet opens without turning names into formulas, numbers or dates."""

import csv
import io
import re
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TextIO

from covcascade.io.overwrite import writing

_MONTHS = (
    "jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?"
    "|aug(ust)?|sep(t|tember)?|oct(ober)?|(nov|dec)(ember)?"
)
_NOT_SAFE_AS_TEXT = re.compile(
    rf"""['=+\-@\t\r\n].*               # a formula, or our own mark
    | \s+[=+\-@].*
    | [\d\s.,/:%$()-]*\d(e[+-]?\d+)?[\s.%)]*  # a number, a date or a time
    | true | false
    | ({_MONTHS})[\s/-]*\d+ | \d+[\s/-]*({_MONTHS})""",
    re.IGNORECASE | re.VERBOSE | re.DOTALL,
)


def _looks_active(text: str) -> bool:
    return bool(_NOT_SAFE_AS_TEXT.fullmatch(text[:300]))


def unmarked(cell: str) -> str:
    """The text that `write_table` was given for this cell."""
    return cell[1:] if cell.startswith("'") and _looks_active(cell[1:]) else cell


def _marked(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and _looks_active(cell) else cell


def _write_rows(file: TextIO, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(map(_marked, header))
    writer.writerows(map(_marked, row) for row in rows)


def write_table(path: str | Path | None, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Stream rows to a CSV file, or to standard output if `path` is None.

    A `str` cell stays text: an apostrophe goes before one that a spreadsheet would
    take for a formula, a number or a date. So pass numbers as numbers.
    """
    if path is None:
        if isinstance(sys.stdout, io.TextIOWrapper):  # Redirected to a file, it must read back like one.
            sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape")
        _write_rows(sys.stdout, header, rows)
        return
    with (
        writing(path) as draft,
        draft.open("w", encoding="utf-8", errors="surrogateescape", newline="") as file,
    ):
        _write_rows(file, header, rows)
