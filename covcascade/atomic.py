"""Writing files so that a failure leaves the earlier version whole."""

import hashlib
import os
import secrets
import shutil
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

from covcascade.errors import InputError

_PROCESS = secrets.token_hex(4)
_held_back: dict[Path, Path | None] = {}
"""The targets that are to be replaced `together`, each with its draft once that is finished."""


def is_stream(path: str | Path) -> bool:
    """Whether `path` is a pipe, a device or an open descriptor, which can only be written in place."""
    if os.path.abspath(path).startswith(("/dev/stdout", "/dev/stderr", "/dev/fd/")):
        return True
    return os.path.exists(path) and not (os.path.isfile(path) or os.path.isdir(path))


@contextmanager
def replacing(path: str | Path) -> Iterator[Path]:
    """Yield a path to write to, which takes the place of `path` only if the block finishes.

    Missing folders are made. A file that is replaced keeps its permissions, and a link to it stays a link.
    A draft of `path` that a killed process left behind is removed.
    """
    try:
        if is_stream(path):
            yield Path(path)
        else:
            with _draft_of(Path(os.path.realpath(path))) as draft:
                yield draft
    except OSError as error:
        raise InputError(f"{path}: cannot write it: {error.strerror or error}") from error


@contextmanager
def _draft_of(target: Path) -> Iterator[Path]:
    target.parent.mkdir(parents=True, exist_ok=True)
    prefix = "." + hashlib.sha256(os.fsencode(target.name)).hexdigest()[:16]
    for leftover in _drafts_of_other_processes(target.parent).pop(prefix, ()):
        with suppress(OSError):  # It may be gone, or another user's.
            leftover.unlink()
    draft = target.with_name(f"{prefix}-{_PROCESS}{secrets.token_hex(4)}.partial{target.suffix}")
    try:
        yield draft
        with draft.open("rb+") as file:
            os.fsync(file.fileno())
        with suppress(OSError):  # The target may be new, or on a file system without permissions.
            shutil.copymode(target, draft)
        if target in _held_back:
            _held_back[target] = draft
        else:
            draft.replace(target)
    finally:
        if _held_back.get(target) != draft:
            draft.unlink(missing_ok=True)


@contextmanager
def together(paths: Iterable[str | Path]) -> Iterator[None]:
    """Hold back each `replacing` of these paths until the block finishes, so that all are old or all new.

    >>> path = getfixture("tmp_path") / "a.txt"
    >>> with together([path]):
    ...     with replacing(path) as draft:
    ...         draft.touch()
    ...     path.exists()
    False
    >>> path.exists()
    True
    """
    targets = {Path(os.path.realpath(path)) for path in paths} - _held_back.keys()
    _held_back.update(dict.fromkeys(targets))
    try:
        yield
        replace_all([(draft, target) for target in targets if (draft := _held_back[target])])
    finally:
        for draft in filter(None, list(map(_held_back.pop, targets))):
            draft.unlink(missing_ok=True)


def replace_all(moves: list[tuple[Path, Path]]) -> None:
    """Move each draft to its target. Ctrl-C or a request to stop waits until all are moved."""
    done, stop = 0, None
    while done < len(moves):
        try:
            for draft, target in moves[done:]:
                if draft.exists():
                    draft.replace(target)
                done += 1
        except (KeyboardInterrupt, SystemExit) as error:
            stop = error
    if stop:
        raise stop


@cache
def _drafts_of_other_processes(folder: Path) -> dict[str, list[Path]]:
    """By their targets' prefixes. Listed once, as a batch writes thousands of files in one folder."""
    drafts = defaultdict(list)
    for path in folder.glob(".*-*.partial*"):
        prefix, _, writer = path.name.partition("-")
        if not writer.startswith(_PROCESS):
            drafts[prefix].append(path)
    return drafts
