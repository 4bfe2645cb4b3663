"""Exports that a labelling tool opens: a folder of pictures, each with its own label file."""

import filecmp
import shutil
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path

from covcascade.atomic import replace_all
from covcascade.errors import InputError
from covcascade.io import ledger
from covcascade.io.files import LABEL_SUFFIXES, list_files, suffix_of
from covcascade.io.images import is_stored_upright
from covcascade.io.overwrite import check_replaceable
from covcascade.io.results.copies import COMMON_SUFFIXES, PictureCopier
from covcascade.io.results.names import PictureNames
from covcascade.io.results.record import ImageResult

_DRAFT_PREFIX = ".covcascade-partial-"
_UNNAMED = ".unnamed"


class FolderFormat:
    label_suffix: str
    image_folder = label_folder = "."
    is_for_photographs = False
    """Its tools turn a picture as its EXIF orientation says, and know nothing of channels as pages."""

    def check(self, output: Path, pictures: Sequence[Path], class_names: Sequence[str]) -> None:
        """Raise InputError if it is plain before the search that the export will fail."""

    def opens(self, picture: Path) -> bool:
        """Whether the format's tools open this file as it is."""
        return suffix_of(picture) in COMMON_SUFFIXES

    def adapt(self, copy: Path, draft: Path) -> list[Path]:
        """The files that stand for a copied picture, with the one that the labels belong to first."""
        return [copy]

    def write_labels(self, path: Path, result: ImageResult, picture: Path) -> None:
        raise NotImplementedError

    def finish(self, draft: Path, output: Path, class_names: tuple[str, ...]) -> None:
        """Add the files that describe the whole set."""


def check_folder(
    output: Path, format: FolderFormat, pictures: Sequence[Path], class_names: Sequence[str]
) -> None:
    """Refuse a folder with labels that a user made or corrected, or whose pictures would share labels."""
    format.check(output, pictures, class_names)
    if not output.is_dir():
        return
    if (output / format.label_folder).is_dir():
        for path in list_files(output / format.label_folder, {format.label_suffix}):
            check_replaceable(path)
    _check_unlabelled(output)
    names = PictureNames(output / format.image_folder)
    for picture in pictures:
        names.place_of(picture)


def _check_unlabelled(output: Path) -> None:
    """An export would pass for the labels that a folder has in any other format."""
    from covcascade.io.labels import read_labels

    files = ledger.list_user_files(output, LABEL_SUFFIXES, strict=False)
    written = {folder: ledger.entries(folder) for folder in {path.parent for path in files}}
    for path in files:
        if path.name in written[path.parent]:
            check_replaceable(path)
    if any(map(ledger.is_unedited, files)) or (not files and ledger.outputs_in(output, LABEL_SUFFIXES)):
        return
    try:
        read_labels(output, check_images=False)
    except InputError:
        return
    raise InputError(f"{output}: it holds labels, which the results would pass for: choose another folder")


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
    copier = PictureCopier(format.opens, interleaved=format.is_for_photographs)
    names, class_names = PictureNames(output / format.image_folder), tuple[str, ...]()
    (draft / format.image_folder).mkdir(exist_ok=True)
    for result in results:
        if result.path is None:
            raise InputError(f"{result.name}: it has no image file to export with its labels")
        class_names = result.detections.class_names
        place = names.place_of(result.path) if result.frame is None else None
        if place and (format.is_for_photographs or is_stored_upright(result.path)):
            picture = result.path
        else:
            files = format.adapt(
                copier.copy(result, result.path, draft / format.image_folder / _UNNAMED), draft
            )
            stem = names.choose(result, {file: output / file.relative_to(draft) for file in files})
            picture, *_ = [file.replace(file.with_stem(stem)) for file in files]
            place = Path(picture.name)
        labels = draft / format.label_folder / place.with_suffix(format.label_suffix)
        labels.parent.mkdir(parents=True, exist_ok=True)
        format.write_labels(labels, result, picture)
    format.finish(draft, output, class_names)


def _move_into_place(draft: Path, output: Path) -> None:
    moves = []
    for path in filter(Path.is_file, draft.rglob("*")):
        target = output / path.relative_to(draft)
        if target.is_dir():
            raise InputError(f"{target}: it is a folder, not a file")
        if not (target.is_file() and filecmp.cmp(path, target, shallow=False)):
            check_replaceable(target)
            moves.append((path, target))
    for path, target in moves:  # Only this takes disk space, so a full disk stops us before anything moves.
        target.parent.mkdir(parents=True, exist_ok=True)
        ledger.record(path, target, depth=len(path.parts) - len(draft.parts) - 1)
    replace_all(moves)
