"""Exports that a labelling tool opens: a folder of pictures, each with its own label file."""

import filecmp
import itertools
import os
import shutil
import tempfile
from collections.abc import Iterable
from pathlib import Path

from covcascade.errors import InputError
from covcascade.io.files import list_files, suffix_of
from covcascade.io.ledger import record
from covcascade.io.overwrite import check_replaceable
from covcascade.io.results.copies import PictureCopier
from covcascade.io.results.record import ImageResult

_DRAFT_PREFIX = ".covcascade-partial-"


class FolderFormat:
    label_suffix: str
    image_folder = label_folder = "."

    def check(self) -> None:
        """Raise InputError if the format cannot be written on this installation."""

    def write_labels(self, path: Path, result: ImageResult, image_name: str) -> None:
        raise NotImplementedError

    def finish(self, draft: Path, output: Path, class_names: tuple[str, ...]) -> None:
        """Add the files that describe the whole set."""


def check_folder(output: Path, format: FolderFormat) -> None:
    """Refuse a folder with labels that a user made or corrected."""
    format.check()
    if (output / format.label_folder).is_dir():
        for path in list_files(output / format.label_folder, {format.label_suffix}):
            check_replaceable(path)


def write_folder(output: Path, results: Iterable[ImageResult], format: FolderFormat) -> None:
    """Write everything into a hidden draft, and move it into place only when all of it is there."""
    is_new = not output.exists()
    try:
        output.mkdir(parents=True, exist_ok=True)
        for leftover in output.glob(f"{_DRAFT_PREFIX}*"):  # From a run that was killed.
            shutil.rmtree(leftover, ignore_errors=True)
        with tempfile.TemporaryDirectory(prefix=_DRAFT_PREFIX, dir=output) as draft:
            _write_draft(Path(draft), output, results, format)
            _move_into_place(Path(draft), output)
    except OSError as error:
        raise InputError(f"{output}: cannot write it: {error.strerror or error}") from error
    finally:
        if is_new and output.is_dir() and not any(output.iterdir()):
            output.rmdir()


def _write_draft(draft: Path, output: Path, results: Iterable[ImageResult], format: FolderFormat) -> None:
    copier, taken = PictureCopier(), {"classes"}  # YOLO keeps its names in classes.txt.
    class_names: tuple[str, ...] = ()
    for result in results:
        if result.path is None:
            raise InputError(f"{result.name}: it has no image file to export with its labels")
        class_names = result.detections.class_names
        image = _place_within(output / format.image_folder, result.path) if result.frame is None else None
        if image is None:
            stem = _free_stem(result, result.path, taken)
            (draft / format.image_folder).mkdir(exist_ok=True)
            image = Path(copier.copy(result, result.path, draft / format.image_folder, stem).name)
        labels = draft / format.label_folder / image.with_suffix(format.label_suffix)
        if labels.exists():
            raise InputError(
                f"{result.path}: another image would share its label file, {labels.name}: rename one"
            )
        taken.add(image.with_suffix("").as_posix().casefold())
        labels.parent.mkdir(parents=True, exist_ok=True)
        format.write_labels(labels, result, image.name)
    format.finish(draft, output, class_names)


def _place_within(folder: Path, image: Path) -> Path | None:
    """An image that is already in the export's folder needs no copy."""
    home, folder = Path(os.path.realpath(image.parent)), Path(os.path.realpath(folder))
    is_image = suffix_of(image) != ".json"
    return home.relative_to(folder) / image.name if is_image and home.is_relative_to(folder) else None


def _free_stem(result: ImageResult, path: Path, taken: set[str]) -> str:
    frame = "" if result.frame is None else f"_{result.frame:06}"
    own = path.stem.lstrip(".") + frame
    stems = itertools.chain(
        [own, f"{path.parent.name.lstrip('.')}_{own}"], (f"{own}_{n}" for n in itertools.count(2))
    )
    return next(stem for stem in stems if stem.casefold() not in taken)


def _move_into_place(draft: Path, output: Path) -> None:
    moves = []
    for path in filter(Path.is_file, draft.rglob("*")):
        target = output / path.relative_to(draft)
        if not (target.is_file() and filecmp.cmp(path, target, shallow=False)):
            check_replaceable(target)
            moves.append((path, target))
    for path, target in moves:  # Only this takes disk space, so a full disk stops us before anything moves.
        target.parent.mkdir(parents=True, exist_ok=True)
        record(path, target, len(path.relative_to(draft).parts) - 1)
    for path, target in moves:
        path.replace(target)
