"""Telling what covcascade wrote from a user's own files.

Results are also labels, so nothing in a file tells who made it, or whether it was corrected since. Each
output that could be a user's work is therefore noted in a hidden ledger in its folder, a line a file.
"""

import hashlib
import os
from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote, unquote_to_bytes

from covcascade.io.files import IMAGE_SUFFIXES, VIDEO_SUFFIXES, list_files, suffix_of

LEDGER_NAME = ".covcascade-written"
ALONE, NO_ORIGIN = -1, "-"


class Entry(NamedTuple):
    size: int
    depth: int
    """How many folders up the top of its export is, or `ALONE` if it is no part of one."""
    origin: str
    """For an overlay, a word that stands for the input that it shows."""


def _fingerprint(content: Path, name: str) -> str:
    with content.open("rb") as file:
        digest = hashlib.file_digest(file, lambda: hashlib.sha256(os.fsencode(name) + b"\0"))
    return digest.hexdigest()[:32]


def record(draft: Path, target: Path, depth: int = ALONE, origin: str = NO_ORIGIN) -> None:
    """Note that `draft` is about to become `target`."""
    facts = (_fingerprint(draft, target.name), draft.stat().st_size, depth, origin)
    with target.with_name(LEDGER_NAME).open("a", encoding="ascii") as ledger:
        ledger.write(" ".join([*map(str, facts), quote(os.fsencode(target.name))]) + "\n")


def _lines(folder: str | Path) -> list[list[str]]:
    try:
        return [line.split() for line in Path(folder, LEDGER_NAME).read_text("latin-1").splitlines()]
    except OSError:
        return []


def entries(folder: str | Path) -> dict[str, Entry]:
    """The last entry for each name that was written in this folder."""
    found = {}
    for line in _lines(folder):
        with suppress(ValueError):  # A fingerprint alone, or a line that a crash cut off.
            _, size, depth, origin, name = line
            found[os.fsdecode(unquote_to_bytes(name))] = Entry(int(size), int(depth), origin)
    return found


@lru_cache(maxsize=8)
def _fingerprints_seen(folder: Path) -> set[str]:
    """A batch checks thousands of files against a ledger that only grows, so it is read only on a miss."""
    return set()


def is_unedited(path: Path) -> bool:
    """Whether covcascade wrote this file, and it has not changed since."""
    if not path.with_name(LEDGER_NAME).is_file():
        return False
    fingerprint, seen = _fingerprint(path, path.name), _fingerprints_seen(path.parent)
    if fingerprint not in seen:
        seen.update(line[0] for line in _lines(path.parent) if line)
    return fingerprint in seen


def _is_overlay(picture: Path, entry: Entry) -> bool:
    """Nobody corrects an overlay, so another picture by its name is the user's."""
    return entry.origin != NO_ORIGIN and picture.is_file() and picture.stat().st_size == entry.size


def _with_outputs(
    folder: Path, suffixes: Collection[str], strict: bool
) -> Iterator[tuple[Path, Path | None]]:
    """Each file, with the export or the lone output that it is, unless it is the folder's own."""
    entries_of = cache(entries)
    for path in list_files(folder, suffixes, strict):
        entry = entries_of(os.path.dirname(path)).get(path.name)
        if entry is None:
            yield path, None
        elif entry.depth == ALONE:
            is_picture = suffix_of(path) in IMAGE_SUFFIXES or suffix_of(path) in VIDEO_SUFFIXES
            yield path, path if not is_picture or _is_overlay(path, entry) else None
        else:
            is_below = 0 <= entry.depth < len(path.parts) - len(folder.parts) - 1
            yield path, path.parents[entry.depth] if is_below else None


def list_user_files(folder: Path, suffixes: Collection[str], strict: bool = True) -> list[Path]:
    """As `list_files`, less what covcascade wrote there: result files, overlays and exports in subfolders.

    Correcting an export doesn't make it a part of the folder around it. If `folder` is itself an export,
    or lies in one, that export's files are kept.
    """
    return [path for path, output in _with_outputs(folder, suffixes, strict) if output is None]


def outputs_in(folder: Path, suffixes: Collection[str]) -> list[Path]:
    """The files and the exports' folders that `list_user_files` leaves out."""
    return list(dict.fromkeys(output for _, output in _with_outputs(folder, suffixes, False) if output))
