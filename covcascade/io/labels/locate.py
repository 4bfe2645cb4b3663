"""Finding the image that a label file means."""

import os
import unicodedata
from collections import defaultdict
from functools import cached_property
from pathlib import Path, PurePosixPath

from covcascade.errors import InputError
from covcascade.io.files import IMAGE_SUFFIXES, VIDEO_SUFFIXES, list_files, suffix_of

_IMAGE_FOLDERS = ("images", "Images", "JPEGImages", "img", "imgs", "data")


def _folded(name: str) -> str:
    """Windows and macOS ignore case, and macOS spells accents its own way."""
    return unicodedata.normalize("NFC", name).casefold()


class ImageFinder:
    """Resolves the names in one label file or folder, whatever the working directory is."""

    def __init__(self, labels: Path) -> None:
        self._labels = labels
        self._folder = labels if labels.is_dir() else labels.parent
        self._parent = Path(os.path.normpath(self._folder / ".."))
        # COCO keeps annotations/instances_val.json beside val/.
        split = labels.stem.rpartition("_")[2]
        below = [*_IMAGE_FOLDERS, labels.stem, split, f"images/{split}"]
        self._homes = [
            home
            for base in (self._folder, self._parent)
            for home in (base, *(base / name for name in below))
            if os.path.isdir(home)
        ]

    def find(self, stated: str, beside: Path | None = None) -> Path | None:
        """The file at a stated path, or else the nearby image whose path ends most like it."""
        name = stated.strip().replace("\\", "/")
        for home in self._homes if beside is None else [beside.parent, *self._homes]:
            if os.path.isfile(f"{home}/{name}" if name[:1] != "/" and name[1:2] != ":" else name):
                return Path(os.path.normpath(home / name)) if ".." in name else home / name
        wanted = PurePosixPath(_folded(name))
        has_suffix = suffix_of(name) in IMAGE_SUFFIXES | VIDEO_SUFFIXES
        candidates = self._by_stem.get(wanted.stem if has_suffix else wanted.name, [])
        if has_suffix:
            candidates = [path for path in candidates if suffix_of(path) == wanted.suffix] or candidates
        return self._closest(candidates, wanted.parent.parts, beside, stated)

    def require(self, stated: str, beside: Path | None = None) -> Path:
        path = self.find(stated, beside)
        if path is None:
            raise InputError(f"{beside or self._labels}: cannot find its image {stated[:200]!r}")
        return path

    def paired_with(self, label_file: Path, stem: str | None = None) -> Path | None:
        """The image that has the name of a label file."""
        stem = _folded(label_file.stem if stem is None else stem)
        candidates = self._by_stem.get(stem) or [
            path for path in self._by_stem.get(os.path.splitext(stem)[0], []) if _folded(path.name) == stem
        ]
        return self._closest(candidates, (), label_file, stem)

    @cached_property
    def _by_stem(self) -> dict[str, list[Path]]:
        images: dict[str, dict[str, Path]] = defaultdict(dict)
        for home in self._homes:
            if home != self._parent:  # The parent may be anything, such as a home folder.
                for path in list_files(home, IMAGE_SUFFIXES, strict=False):
                    images[_folded(path.stem)].setdefault(os.path.abspath(path), path)
        for path in self._parent.glob("*"):
            if suffix_of(path) in IMAGE_SUFFIXES and _folded(path.stem) not in images:
                images[_folded(path.stem)][os.path.abspath(path)] = path
        return {stem: list(paths.values()) for stem, paths in images.items()}

    def _closest(
        self, candidates: list[Path], folders: tuple[str, ...], beside: Path | None, stated: str
    ) -> Path | None:
        if len(candidates) < 2:
            return candidates[0] if candidates else None
        label_folders = (beside or self._labels).parent.absolute().parts

        def likeness(path: Path) -> tuple[int, bool, int, bool]:
            parts = path.parent.absolute().parts
            in_image_folder = any(part in _IMAGE_FOLDERS for part in parts[-2:])
            return (
                _shared_ending(parts, folders),
                parts == label_folders,
                _shared_ending(parts, label_folders),
                in_image_folder,
            )

        second, best = sorted(candidates, key=likeness)[-2:]
        if likeness(second) == likeness(best):
            raise InputError(f"{beside or self._labels}: {stated!r} could be either {best} or {second}")
        return best


def _shared_ending(first: tuple[str, ...], second: tuple[str, ...]) -> int:
    pairs = list(zip(reversed(first), reversed(second), strict=False))
    return next((count for count, (a, b) in enumerate(pairs) if _folded(a) != _folded(b)), len(pairs))
