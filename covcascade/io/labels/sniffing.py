"""Telling what a file holds from a look at it."""

import itertools
import os
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import msgspec

from covcascade.io.documents import read_json
from covcascade.io.files import IMAGE_SUFFIXES, VIDEO_SUFFIXES, files_in, suffix_of
from covcascade.io.labels import (
    via,
    yolo,
)

_GLANCE, _SAMPLED_FILES = 1000, 20
_LABEL_FOLDER = re.compile(r"labels|labeltxt.*", re.IGNORECASE)


def first_lines(path: Path) -> list[str]:
    """A few of a file that may be anything, without comments."""
    with path.open("rb") as file:
        lines = file.read(_GLANCE).decode("utf-8-sig", "replace").splitlines()
        whole = lines[:-1] if file.read(1) and lines[1:] else lines
    return [line.strip() for line in whole if line.strip() and line[0] != "#"][:5]


def is_image_list(lines: list[str]) -> bool:
    pictures = IMAGE_SUFFIXES | VIDEO_SUFFIXES
    return bool(lines) and all(suffix_of(line.strip('"')) in pictures and "," not in line for line in lines)


def texts_by_image(files: list[Path]) -> Iterator[tuple[list[Path], set[Path]]]:
    """Each folder's text files, and those of them that lie in `labels` or beside an image of their name."""
    texts = [path for path in files if suffix_of(path) == ".txt" and path.name not in yolo.NAME_LISTS]
    for folder, members in itertools.groupby(sorted(texts, key=os.path.dirname), os.path.dirname):
        stems = {Path(name).stem for name in files_in(folder or ".") if suffix_of(name) in IMAGE_SUFFIXES}
        is_home = any(map(_LABEL_FOLDER.fullmatch, Path(folder).absolute().parts[-2:]))
        own = list(members)
        yield own, {path for path in own if is_home or path.stem in stems}


def texts_of_rows(files: list[Path], is_row: Callable[[str], bool]) -> list[Path]:
    """The text files that hold such rows, with the empty and the faulty ones of the same set."""
    found, has_any_rows = [], False
    for own, expected in texts_by_image(files):
        filled = filter(None, (first_lines(path) for path in own if path in expected or not expected))
        has_rows = [any(map(is_row, lines)) for lines in itertools.islice(filled, _SAMPLED_FILES)]
        if any(has_rows) or not has_rows:
            found += [path for path in own if path in expected or any(map(is_row, first_lines(path)[:1]))]
        has_any_rows = has_any_rows or any(has_rows)
    return found if has_any_rows else []


def json_kind(path: Path) -> str:
    """The format, by the keys of the outermost object or of its first member."""
    document = read_json(path, dict[str, msgspec.Raw] | list[msgspec.Raw])
    if isinstance(document, list):
        keys = _first_keys(document)
        return "geojson" if "geometry" in keys else "via" if "regions" in keys else "list"
    for key, kind in (("shapes", "labelme"), ("images", "coco"), (via.PROJECT_KEY, "via project")):
        if key in document:
            return kind
    if "type" in document and document.keys() & {"features", "geometry", "geometries", "coordinates"}:
        return "geojson"
    return "via" if {"filename", "regions"} <= _first_keys(document.values()) else ""


def _first_keys(members: Iterable[msgspec.Raw]) -> set[str]:
    try:
        return set(msgspec.json.decode(next(iter(members), b"{}"), type=dict[str, msgspec.Raw]))
    except msgspec.MsgspecError:
        return set()
