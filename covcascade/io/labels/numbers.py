"""Numbers as people and spreadsheets type them."""

import re
from collections.abc import Iterable
from contextlib import suppress

_GROUPED = {
    ".": re.compile(r"[-+]?[1-9]\d{0,2}([,' \u00a0\u202f’]\d{3})+(\.\d*)?"),
    ",": re.compile(r"[-+]?[1-9]\d{0,2}([.' \u00a0\u202f’]\d{3})+(,\d*)?"),
}
_EITHER_WAY = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_LAST_MARK = re.compile(r"[-+]?[\d.,' \u00a0\u202f’]*([.,])\d+(e[-+]?\d+)?", re.IGNORECASE)
_PLAIN = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?", re.IGNORECASE)
_PLAIN_ROW = re.compile(r"[-+.e\d \t]+")


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The mark in the first number that shows whether the file has decimal points or decimal commas."""
    for cell in cells:
        match = _LAST_MARK.fullmatch(cell[:40])
        if match and cell.count(match[1]) == 1 and not _EITHER_WAY.fullmatch(cell):
            return match[1]
    return None


def parse_number(text: str, mark: str | None = None) -> float:
    """The value of a cell, given the file's decimal mark if that is known. Raises ValueError."""
    cell = text.strip().replace("−", "-").removesuffix("px").rstrip()
    if len(cell) > 400:
        raise ValueError(f"{text[:40]!r} is not a number")
    if mark != "," and _PLAIN.fullmatch(cell) and (mark or not _EITHER_WAY.fullmatch(cell)):
        return float(cell)
    if mark is None and _EITHER_WAY.fullmatch(cell):
        raise ValueError(
            f"{text!r} may have a decimal mark or a thousands separator: save it without the latter"
        )
    mark = mark or decimal_mark([cell]) or "."
    if _GROUPED[mark].fullmatch(cell):
        cell = re.sub(rf"[^-+\d{mark}]", "", cell)
    cell = cell.replace(",", ".")
    if not _PLAIN.fullmatch(cell):
        raise ValueError(f"{text[:40]!r} is not a number")
    return float(cell)


def parse_coordinate(text: str) -> float:
    """A number that a program wrote, in its locale: no thousands separators, and either decimal mark."""
    if text.isdecimal():
        return float(text)
    return parse_number(text.replace(",", "."), ".")


def parse_coordinates(line: str) -> list[float]:
    """The numbers of a row that should be space-separated."""
    if _PLAIN_ROW.fullmatch(line):
        with suppress(ValueError):
            return list(map(float, line.split()))
    return list(map(parse_coordinate, split_fields(line)))


def parse_index(text: str) -> int:
    value = parse_coordinate(text)
    if not 0 <= value < 2**53 or not value.is_integer():
        raise ValueError(f"{text[:40]!r} is not a whole number from 0")
    return int(value)


def is_number(text: str) -> bool:
    try:
        parse_number(text, decimal_mark([text]) or ".")
    except ValueError:
        return False
    return True


def parse_flag(text: str | None) -> bool:
    word = (text or "").strip().lower()
    if word in ("", "no", "n", "false", "unspecified"):
        return False
    if word in ("yes", "y", "true", "x"):
        return True
    if not is_number(word):
        raise ValueError(f"{word[:40]!r} is neither 0 nor 1")
    return parse_coordinate(word) != 0


def split_fields(line: str) -> list[str]:
    """The fields of a row that should be space-separated, as it may be after a trip through a spreadsheet."""
    fields = re.split(r"[;\s]+|,\s+" if re.search(r"[;\s]", line) else ",", line.strip(",; \t"))
    return [field.strip('"') for field in fields]
