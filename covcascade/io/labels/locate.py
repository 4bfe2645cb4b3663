"""Finding the image that a label file means."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path, PurePosixPath

from covcascade.errors import InputError
from covcascade.io.files import IMAGE_SUFFIXES, VIDEO_SUFFIXES, files_in, suffix_of, without_originals
from covcascade.io.labels.request import Request

_IMAGE_FOLDERS = ("images", "Images", "JPEGImages", "img", "imgs", "data")


def folded(name: str) -> str:
    """Windows and macOS ignore case, and macOS spells accents its own way."""
    return unicodedata.normalize("NFC", name).casefold()


class ImageFinder:
    """Resolves the names in one label file or folder, whatever the working directory is."""

    def __init__(self, request: Request, excluded: Iterable[Path] = ()) -> None:
        self._request, labels = request, request.source
        self._excluded = set(map(os.path.abspath, excluded))
        self._labels = labels
        self._listings: dict[tuple[str, Path | None], list[tuple[Path, set[str]]]] = {}
        self._by_folder: dict[Path, dict[str, list[Path]]] = {}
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

    def find(self, stated: str, beside: Path | None = None, exactly: bool = False) -> Path | None:
        """The file at a stated path, or else the nearby image whose path ends most like it."""
        name = stated.strip().replace("\\", "/")
        for spelling in (name,) if name == stated else (stated, name):
            folder_name, slash, file_name = spelling.rpartition("/")
            for folder, files in self._places(folder_name + slash, beside and beside.parent):
                if file_name in files:
                    return folder / file_name
        if exactly:
            return None
        wanted = PurePosixPath(folded(name))
        has_suffix = suffix_of(name) in IMAGE_SUFFIXES | VIDEO_SUFFIXES
        candidates = self._by_stem.get(wanted.stem if has_suffix else wanted.name, [])
        if has_suffix:
            candidates = [path for path in candidates if suffix_of(path) == wanted.suffix] or candidates
        if (
            wanted.parent.name in self._folder_names
        ):  # Its folder is here, so a namesake elsewhere is another image.
            candidates = [
                path for path in candidates if folded(path.absolute().parent.name) == wanted.parent.name
            ]
        return self._closest(candidates, wanted.parent.parts, beside, stated)

    def _places(self, folder_name: str, first_home: Path | None) -> list[tuple[Path, set[str]]]:
        """Where a stated folder may be, with the files there. One listing is faster than a check a file."""
        if (folder_name, first_home) not in self._listings:
            homes = [first_home, *self._homes] if first_home else self._homes
            folders = [Path(os.path.normpath(home / folder_name)) for home in homes]
            self._listings[folder_name, first_home] = [
                (path, files_in(path)) for path in dict.fromkeys(folders)
            ]
        return self._listings[folder_name, first_home]

    def locate(self, stated: str, beside: Path | None = None) -> Path:
        """As `find`, but a missing image gets the path where it should be, for `read_labels` to report."""
        if not stated.strip() or "\0" in stated:
            raise InputError(f"{beside or self._labels}: an image in it has no file name")
        return self.find(stated, beside) or (
            beside.parent if beside else self._folder
        ) / stated.strip().replace("\\", "/")

    def paired_with(self, label_file: Path, stem: str | None = None) -> Path | None:
        """The image that has the name of a label file: beside it if there is one, else nearby."""
        stem = folded(label_file.stem if stem is None else stem)
        folder = label_file.parent
        if folder not in self._by_folder:
            self._by_folder[folder] = self._indexed(folder.glob("*"))
        # An image elsewhere that has such a label file beside it belongs to that one.
        candidates = _named(self._by_folder[folder], stem) or [
            path
            for path in _named(self._by_stem, stem)
            if path.name == label_file.name or not path.with_name(label_file.name).exists()
        ]
        return self._closest(candidates, (), label_file, stem)

    def image_of(self, label_file: Path) -> Path:
        """As `paired_with`, but a missing image gets a path that names it."""
        return self.paired_with(label_file) or label_file.with_suffix(".*")

    def find_owner(self, label_file: Path, mark: re.Pattern[str], stated: str = "") -> Path | None:
        """The image of a label file whose name may add a mark to the image's, or be only that mark."""
        stem = mark.sub("", label_file.stem)
        found = self.paired_with(label_file) or (self.paired_with(label_file, stem) if stem else None)
        if found or stated:
            return found or self.find(stated, label_file)
        beside = [path for paths in self._by_folder[label_file.parent].values() for path in paths[:2]]
        return beside[0] if len(beside) == 1 and not stem else None

    def owner_of(self, label_file: Path, mark: re.Pattern[str], stated: str = "") -> Path:
        """As `find_owner`, but a missing image gets a path that names it."""
        if found := self.find_owner(label_file, mark, stated):
            return found
        if not (name := stated or mark.sub("", label_file.stem)):
            raise InputError(f"{label_file}: cannot tell which image it belongs to: name it after that image")
        return label_file.parent / name

    def _indexed(self, paths: Iterable[Path]) -> dict[str, list[Path]]:
        images = defaultdict(list)
        for key, path in {os.path.abspath(path): path for path in paths}.items():
            if suffix_of(key) in IMAGE_SUFFIXES and key not in self._excluded:
                images[folded(path.stem)].append(path)
        return {stem: without_originals(paths) if paths[1:] else paths for stem, paths in images.items()}

    @cached_property
    def _by_stem(self) -> dict[str, list[Path]]:
        # The parent may be anything, such as a home folder, so it is not searched in depth.
        homes = [home for home in self._homes if home != self._parent]
        below = (path for home in homes for path in self._request.files(home, IMAGE_SUFFIXES, strict=False))
        return self._indexed(self._parent.glob("*")) | self._indexed(below)

    @cached_property
    def _folder_names(self) -> set[str]:
        return {folded(path.absolute().parent.name) for paths in self._by_stem.values() for path in paths} - {
            ""
        }

    def _closest(
        self, candidates: list[Path], folders: tuple[str, ...], beside: Path | None, stated: str
    ) -> Path | None:
        if len(candidates) < 2:
            return candidates[0] if candidates else None
        label_folders = (beside or self._labels).parent.absolute().parts

        def likeness(path: Path) -> tuple[int, bool, int, bool, bool]:
            parts = path.parent.absolute().parts
            in_image_folder = any(part in _IMAGE_FOLDERS for part in parts[-2:])
            return (
                _shared_ending(parts, folders),
                parts == label_folders,
                _shared_ending(parts, label_folders),
                in_image_folder,
                path.absolute().is_relative_to(self._folder.absolute()),
            )

        second, best = sorted(candidates, key=likeness)[-2:]
        if likeness(second) == likeness(best):
            raise InputError(f"{beside or self._labels}: {stated!r} could be either {best} or {second}")
        return best


def _shared_ending(first: tuple[str, ...], second: tuple[str, ...]) -> int:
    pairs = list(zip(reversed(first), reversed(second), strict=False))
    return next((count for count, (a, b) in enumerate(pairs) if folded(a) != folded(b)), len(pairs))


def _named(images: dict[str, list[Path]], name: str) -> list[Path]:
    """The images with this stem, or with this whole name, as in a.tif.zip for a.tif."""
    namesakes = images.get(os.path.splitext(name)[0], [])
    return images.get(name) or [path for path in namesakes if folded(path.name) == name]
