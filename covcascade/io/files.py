"""Finding and opening users' files, with errors that name them."""

import os
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType

from covcascade.errors import InputError, import_extra


def _suffixes(names: str) -> frozenset[str]:
    return frozenset(f".{name}" for name in names.split())


PLAIN_IMAGE_SUFFIXES = _suffixes("png jpg jpeg jfif tif tiff bmp pbm pgm ppm pnm webp")
"""What people convert their pictures to, in order to label them."""
CAMERA_RAW_SUFFIXES = _suffixes("dng cr2 cr3 nef nrw arw raf orf rw2 pef srw vsi")
UNREAD_SUFFIXES = CAMERA_RAW_SUFFIXES | _suffixes(
    "dm3 dm4 emd ser mrc dcm nii oib oif oir ims zvi lof mrxs svs ndpi scn jxl psd exr fits tga ecw sid"
)
"""They are listed as images, so that each is named where it would be read."""
IMAGE_SUFFIXES = (
    PLAIN_IMAGE_SUFFIXES
    | _suffixes("jpe gif jp2 j2k jpx jpf avif heic heif hif czi nd2 lif lsm stk btf tf8")
    | UNREAD_SUFFIXES
)
VIDEO_SUFFIXES = _suffixes("mp4 m4v mov avi mkv webm mpg mpeg wmv mts m2ts flv 3gp ogv mxf")
LABEL_SUFFIXES = _suffixes("json geojson xml yaml yml csv tsv txt dat lst info zip roi")

_NO_MEMORY = re.compile(
    r"out of memory|insufficient memory|(cannot|failed to|unable to) allocate|bad_alloc"
    r"|memory allocation(?! error: security limit)",
    re.IGNORECASE,
)


class OutOfMemory(InputError):
    """A file could not be read for lack of memory. It may be sound, and be read another time."""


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
    except RecursionError:
        raise InputError(f"{path}: it is nested too deeply to be {kind}") from None
    except UnicodeDecodeError:
        raise InputError(f"{path}: its text is not UTF-8: save it again with that encoding") from None
    except Exception as error:  # Decoders share no base class for their errors.
        reason = " ".join(str(getattr(error, "strerror", None) or error).split())[:200]
        if isinstance(error, MemoryError) or _NO_MEMORY.search(reason):
            raise OutOfMemory(f"{path}: there is not enough memory to read it") from None
        raise InputError(f"{path}: cannot read it as {kind}: {reason or 'it is damaged'}") from error


def import_decoder(path: str | Path, module: str, extra: str) -> ModuleType:
    """Import the optional package that reads a file, or name both."""
    try:
        return import_extra(module, extra)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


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


def without_originals(images: list[Path]) -> list[Path]:
    """Less those that lie beside a plain image of their name, which is the one that labels refer to.

    >>> [path.name for path in without_originals([Path("a.czi"), Path("a.tif"), Path("b.czi")])]
    ['a.tif', 'b.czi']
    """
    others = {path for path in images if suffix_of(path) not in PLAIN_IMAGE_SUFFIXES}
    plain = {path.with_suffix("") for path in images if path not in others} if others else set()
    return [path for path in images if path not in others or not {path, path.with_suffix("")} & plain]


def list_images(path: Path) -> list[Path]:
    """The images in a folder `without_originals`, or the one image that `path` is."""
    if not path.exists():
        raise InputError(f"{path}: no such file or folder")
    found = without_originals(list_files(path, IMAGE_SUFFIXES)) if path.is_dir() else [path]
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
