"""Naming an export's pictures, so that each has a label file to itself and none replaces another."""

import filecmp
import itertools
import os
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from covcascade.errors import InputError
from covcascade.io.files import PLAIN_IMAGE_SUFFIXES, files_in, suffix_of
from covcascade.io.results.record import ImageResult

_RESERVED = "classes"
"""YOLO keeps its names in classes.txt."""


def folded(name: str) -> str:
    """Equal for names that Windows or macOS takes for one file."""
    return unicodedata.normalize("NFC", name).casefold()


class PictureNames:
    """The stems in use in an export's folder of pictures: by what lies there already, and by this run."""

    def __init__(self, folder: Path) -> None:
        self._folder = Path(os.path.realpath(folder))
        self._real, self._pictures_in = cache(os.path.realpath), cache(_pictures_by_stem)
        self._copied = {_RESERVED}

    def place_of(self, picture: Path) -> Path | None:
        """Its path within the folder, if it lies there in a type that needs no copy."""
        home = Path(self._real(picture.parent))
        if suffix_of(picture) not in PLAIN_IMAGE_SUFFIXES or not home.is_relative_to(self._folder):
            return None
        if others := self._pictures_in(home)[folded(picture.stem)] - {picture.name}:
            raise InputError(f"{picture}: {min(others)} would share its label file: rename one")
        return None if folded(picture.stem) == _RESERVED else home.relative_to(self._folder) / picture.name

    def choose(self, result: ImageResult, files: dict[Path, Path]) -> str:
        """The stem for a picture's new `files`, each given with where it will go but for its stem.

        It is that of an earlier copy of the same picture, or else one that no picture has.
        """
        suffix = next(iter(files)).suffix

        def is_free(stem: str) -> bool:
            there = self._pictures_in(self._folder)[folded(stem)]
            # The listing is older than this run's overlays, which may go to the same folder.
            if not there and not any(target.with_stem(stem).exists() for target in files.values()):
                return True
            are_copies = (_is_copy(file, target.with_stem(stem)) for file, target in files.items())
            return there <= {stem + suffix} and all(are_copies)

        stem = next(stem for stem in _stems(result) if folded(stem) not in self._copied and is_free(stem))
        self._copied.add(folded(stem))
        return stem


def _stems(result: ImageResult) -> Iterator[str]:
    path, frame = (
        Path(os.path.abspath(result.path or "")),
        "" if result.frame is None else f"_{result.frame:06}",
    )
    for count in range(len(path.parts) - 1)[:4]:  # With more and more of its folders.
        words = [*path.parts[len(path.parts) - 1 - count : -1], path.stem]
        stem = "_".join(words).lstrip(".") + frame
        if stem and (count == 0 or len(os.fsencode(stem)) < 200):
            yield stem
    yield from (f"{path.stem.lstrip('.')}{frame}_{number}" for number in itertools.count(2))


def _pictures_by_stem(folder: Path) -> dict[str, set[str]]:
    names = defaultdict(set)
    for name in files_in(folder):
        if suffix_of(name) in PLAIN_IMAGE_SUFFIXES:
            names[folded(os.path.splitext(name)[0])].add(name)
    return names


def _is_copy(file: Path, other: Path) -> bool:
    filecmp.clear_cache()  # It goes by name, size and time, which two drafts may share.
    return other.is_file() and filecmp.cmp(file, other, shallow=False)
