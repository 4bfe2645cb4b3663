"""Finding and opening users' files, with errors that name them."""

import os
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from covcascade.errors import InputError

IMAGE_SUFFIXES = frozenset(
    {".png", ".jpg", ".jpeg", ".jfif", ".tif", ".tiff", ".bmp", ".pbm", ".pgm", ".ppm", ".pnm", ".webp"}
)
VIDEO_SUFFIXES = frozenset({".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".mpg", ".mpeg", ".wmv", ".mts"})
LABEL_SUFFIXES = frozenset(
    {".json", ".xml", ".yaml", ".yml", ".csv", ".tsv", ".txt", ".dat", ".lst", ".info", ".zip", ".roi"}
)


def suffix_of(path: str | Path) -> str:
    return os.path.splitext(path)[1].lower()


@contextmanager
def reading(path: str | Path, kind: str) -> Iterator[None]:
    """Turn whatever a decoder raises on a damaged file into one line that names the file."""
    try:
        yield
    except InputError:
        raise
    except FileNotFoundError:
        raise InputError(f"{path}: no such file or folder") from None
    except MemoryError:
        raise InputError(f"{path}: there is not enough memory to read it, or it is damaged") from None
    except RecursionError:
        raise InputError(f"{path}: it is nested too deeply to be {kind}") from None
    except UnicodeDecodeError:
        raise InputError(f"{path}: its text is not UTF-8: save it again with that encoding") from None
    except Exception as error:  # Decoders share no base class for their errors.
        reason = " ".join(str(getattr(error, "strerror", None) or error).split())[:200]
        raise InputError(f"{path}: cannot read it as {kind}: {reason or 'it is damaged'}") from error


def natural_order(path: str | Path) -> list[str | int]:
    """A sort key that puts frame2 before frame10."""
    parts = re.split(r"(\d{1,18})", str(path))
    return [int(part) if index % 2 else part for index, part in enumerate(parts)]


def list_files(folder: Path, suffixes: Collection[str], strict: bool = True) -> list[Path]:
    """The files of these kinds in a folder and below it, without hidden ones.

    A folder that cannot be listed is an error if `strict`, and is otherwise passed over.
    """
    found: list[Path] = []
    visited = set()

    def refuse(error: OSError) -> None:
        raise InputError(f"{error.filename}: cannot list it: {error.strerror}")

    for parent, folders, names in os.walk(folder, followlinks=True, onerror=refuse if strict else None):
        real = os.path.realpath(parent)
        if real in visited:
            folders.clear()
            continue
        visited.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith((".", "__MACOSX")))
        found += [Path(parent, name) for name in names if name[0] != "." and suffix_of(name) in suffixes]
    return sorted(found, key=natural_order)


def files_in(folder: str | Path) -> set[str]:
    """The names of the files in one folder; none if it cannot be listed."""
    try:
        with os.scandir(folder) as entries:
            return {entry.name for entry in entries if entry.is_file()}
    except (OSError, ValueError):
        return set()


def list_images(path: Path) -> list[Path]:
    """The images in a folder, or the one image that `path` is."""
    if not path.exists():
        raise InputError(f"{path}: no such file or folder")
    found = list_files(path, IMAGE_SUFFIXES) if path.is_dir() else [path]
    if not found:
        raise InputError(f"{path}: there are no images in this folder")
    return found


def distinct_names(paths: Sequence[Path]) -> list[str]:
    """Each path from the folder that they all share, so that equal file names stay apart."""
    absolute = [os.path.abspath(path) for path in paths]
    folders = {os.path.dirname(path) for path in absolute}
    one_drive = len({os.path.splitdrive(folder)[0] for folder in folders}) == 1
    shared = os.path.join(os.path.commonpath(list(folders)), "") if one_drive else ""
    return [path.removeprefix(shared).replace(os.sep, "/") for path in absolute]
