"""Which files an output may replace, and which run may write it."""

import os
import tempfile
import threading
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import takewhile
from pathlib import Path

from covcascade.atomic import is_stream, replacing
from covcascade.detection.model_file import is_record_file
from covcascade.errors import InputError
from covcascade.io import ledger
from covcascade.io.files import IMAGE_SUFFIXES, LABEL_SUFFIXES, VIDEO_SUFFIXES, suffix_of

_USER_SUFFIXES = IMAGE_SUFFIXES | VIDEO_SUFFIXES | LABEL_SUFFIXES | {".names", ".xlsx"}
_locks_held: set[tuple[int, Path]] = set()
"""Each with its thread."""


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


def check_replaceable(path: str | Path, model: bool = False) -> None:
    """Refuse a path that holds a user's image, video or labels, or a model unless a `model` is to go there.

    An empty label file is labels too: it says that its image holds no object.
    """
    target = Path(os.path.realpath(path))
    if is_stream(path) or not target.is_file():
        return
    if is_record_file(target):
        if model:
            return
        raise InputError(f"{path}: will not overwrite it, as it is a model: choose another name")
    if suffix_of(target) not in _USER_SUFFIXES or ledger.is_unedited(target):
        return
    if suffix_of(target) == ".json" and _is_foreign_results_list(target):
        return
    raise InputError(
        f"{path}: will not overwrite it, as covcascade did not write it or it was edited since: "
        "choose another name, or remove it"
    )


def check_writable(
    path: str | Path, protected: Iterable[str | Path] = (), folder: bool = False, model: bool = False
) -> None:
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
            check_replaceable(path, model)
        home = next(parent for parent in (target / "_" if folder else target).parents if parent.exists())
        tempfile.TemporaryFile(dir=home).close()
    except OSError as error:
        raise InputError(f"{path}: cannot write it: {error.strerror}") from error


@contextmanager
def writing(path: str | Path, origin: str = ledger.NO_ORIGIN) -> Iterator[Path]:
    """`atomic.replacing` that spares users' files, and lets a later run replace this one if unedited."""
    with replacing(path) as draft:
        check_replaceable(path)
        yield draft
        target = Path(os.path.realpath(path))
        check_replaceable(path)  # A long run leaves time to edit the earlier version.
        if suffix_of(target) in _USER_SUFFIXES and not is_stream(path):
            ledger.record(draft, target, origin=origin)


def companion(output: str | Path, suffix: str) -> Path:
    """A hidden file that goes with an output: beside it, or in it if it is a folder in a read-only one."""
    target = Path(os.path.realpath(output))
    is_inside = target.is_dir() and not os.access(target.parent, os.W_OK)
    return (target if is_inside else target.parent) / f".{target.name}{suffix}"


@contextmanager
def locked(output: str | Path | None) -> Iterator[None]:
    """Refuse at once if another process or thread is writing `output`, and keep them off it meanwhile.

    The thread that holds the lock may take it again. The system frees the lock of a killed process.
    """
    path = None if output is None or is_stream(output) else companion(output, ".lock")
    if path is None or (key := (threading.get_ident(), path)) in _locks_held:
        yield
        return
    import filelock

    with ExitStack() as stack:
        for folder in reversed(list(takewhile(lambda parent: not os.path.exists(parent), path.parents))):
            stack.callback(_remove, folder)  # Only if the run leaves it empty.
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            stack.enter_context(filelock.FileLock(path, blocking=False))
        except filelock.Timeout:
            raise InputError(f"{output}: another run is writing it: wait, or choose another name") from None
        except (OSError, NotImplementedError):
            pass  # Some drives have no locks. One that can't be written at all is reported by the writer.
        stack.callback(_remove, path)
        _locks_held.add(key)
        stack.callback(_locks_held.discard, key)
        yield


def _remove(path: Path) -> None:
    with suppress(OSError):
        path.rmdir() if path.is_dir() else path.unlink()
