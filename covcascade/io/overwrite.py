"""Which files an output may replace.

Results are also labels, so nothing in a file tells whether a user has corrected it. Each file
that could be a user's work is therefore noted by its fingerprint in a hidden ledger in its
folder, and may be replaced only while it still matches.
"""

import hashlib
import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path

from covcascade.atomic import is_stream, replacing
from covcascade.errors import InputError
from covcascade.io.files import IMAGE_SUFFIXES, LABEL_SUFFIXES, VIDEO_SUFFIXES, suffix_of

LEDGER_NAME = ".covcascade-written"
_OTHER_USER_SUFFIXES = {".gif", ".jp2", ".heic", ".avif", ".czi", ".nd2", ".lif", ".dm3", ".dm4", ".dcm"}
_USER_SUFFIXES = IMAGE_SUFFIXES | VIDEO_SUFFIXES | LABEL_SUFFIXES | _OTHER_USER_SUFFIXES | {".names", ".xlsx"}


def _fingerprint(content: Path, name: str) -> bytes:
    with content.open("rb") as file:
        digest = hashlib.file_digest(file, lambda: hashlib.sha256(os.fsencode(name) + b"\0"))
    return digest.hexdigest()[:32].encode()


@lru_cache(maxsize=4)
def _entries(ledger: Path, *version: object) -> frozenset[bytes]:
    """Cached, as an export checks thousands of files against one ledger."""
    return frozenset(ledger.read_bytes().split())


def record(draft: Path, target: Path) -> None:
    """Note that `draft` is about to become `target`, so that a later run may replace it."""
    with target.with_name(LEDGER_NAME).open("ab") as ledger:
        ledger.write(_fingerprint(draft, target.name) + b"\n")


def _is_foreign_results_list(path: Path) -> bool:
    """A COCO results list that names no image files cannot be anyone's labels."""
    import msgspec

    from covcascade.io.documents import read_json

    class Result(msgspec.Struct):
        score: float
        file_name: str = ""

    try:
        return not any(result.file_name for result in read_json(path, list[Result]))
    except InputError:
        return False


def check_replaceable(path: str | Path) -> None:
    """Refuse a path that holds a user's image, video or labels."""
    target = Path(os.path.realpath(path))
    if is_stream(path) or not target.is_file() or not target.stat().st_size:
        return
    if suffix_of(target) not in _USER_SUFFIXES:
        return
    ledger = target.with_name(LEDGER_NAME)
    if ledger.is_file() and _fingerprint(target, target.name) in _entries(
        ledger, ledger.stat().st_size, ledger.stat().st_mtime_ns
    ):
        return
    from covcascade.models import is_model_file

    if is_model_file(target) or (suffix_of(target) == ".json" and _is_foreign_results_list(target)):
        return
    raise InputError(
        f"{path}: will not overwrite it, as covcascade did not write it or it was edited since: "
        "choose another name, or remove it"
    )


def check_writable(path: str | Path, protected: Iterable[str | Path] = (), folder: bool = False) -> None:
    """Refuse an output that cannot be written, is one of the inputs, or holds a user's work."""
    if is_stream(path) and not folder:
        return
    target = Path(os.path.realpath(path))
    try:
        if target.exists():
            if target.is_dir() != folder:
                raise InputError(
                    f"{path}: it is {'a file, not a folder' if folder else 'a folder, not a file'}"
                )
            if not folder and any(os.path.exists(other) and target.samefile(other) for other in protected):
                raise InputError(f"{path}: will not overwrite it, as it is an input: choose another name")
            if not os.access(target, os.W_OK):
                raise InputError(f"{path}: cannot write it: it is read-only")
            check_replaceable(path)
        home = next(parent for parent in (target / "_" if folder else target).parents if parent.exists())
        tempfile.TemporaryFile(dir=home).close()
    except OSError as error:
        raise InputError(f"{path}: cannot write it: {error.strerror}") from error


@contextmanager
def writing(path: str | Path) -> Iterator[Path]:
    """`atomic.replacing` that spares users' files, and lets a later run replace this one if unedited."""
    with replacing(path) as draft:
        check_replaceable(path)
        yield draft
        target = Path(os.path.realpath(path))
        if suffix_of(target) in _USER_SUFFIXES and not is_stream(path):
            check_replaceable(path)  # A long run leaves time to edit the earlier version.
            record(draft, target)
