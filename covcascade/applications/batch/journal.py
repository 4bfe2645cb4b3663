"""The finished pictures of a batch, kept on disk so that a stopped run can go on."""

import hashlib
import json
import math
import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np

from covcascade.detections import Detections
from covcascade.geometry.outlines import Outlines
from covcascade.io.inputs import Source
from covcascade.io.overwrite import companion
from covcascade.io.results import ImageResult

_COMMIT_SECONDS = 0.5


class Journal:
    """Results by picture. One is recalled only for the same settings and an unchanged file.

    It only saves time. So where it can't be kept, as on some network drives, it recalls nothing.
    """

    def __init__(self, path: Path, settings: bytes) -> None:
        self._settings = hashlib.sha256(settings).hexdigest()
        self._committed = -math.inf
        self._waiting: list[tuple[bytes, str, bytes]] = []
        self._database: sqlite3.Connection | None = None
        self._is_resumed = False
        with self._giving_up():
            self._database = _connect(path)
            self._is_resumed = self._database.execute("SELECT 1 FROM results").fetchone() is not None
        self.has_results = self._is_resumed

    @contextmanager
    def _giving_up(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError):
            self._waiting = []
            if self._database:
                self._database.close()
            self._database = None

    def key(self, source: Source, frame: int | None, overlay: Path | None) -> bytes:
        """Take it before reading the picture, so that a file changed meanwhile is searched again."""
        try:
            status = source.path.stat()
            stamp = (status.st_size, status.st_mtime_ns)
        except OSError:
            stamp = (-1, -1)
        identity = (self._settings, os.path.abspath(source.path), stamp, source.name, frame, str(overlay))
        return hashlib.sha256(ascii(identity).encode()).digest()

    def recall(self, key: bytes, source: Source, frame: int | None) -> ImageResult | None:
        if self._database and self._is_resumed:
            with self._giving_up(), suppress(ValueError):  # SQLite doesn't notice damage within a row.
                query = "SELECT facts, arrays FROM results WHERE key = ?"
                for facts, arrays in self._database.execute(query, (key,)):
                    return ImageResult(
                        source.name, source.path, source.image_id, frame, *_decode(facts, arrays)
                    )
        return None

    def record(self, key: bytes, result: ImageResult) -> None:
        if self._database:
            self._waiting.append((key, *_encode(result)))
            if time.monotonic() - self._committed > _COMMIT_SECONDS:
                self._commit(self._database)

    def _commit(self, database: sqlite3.Connection) -> None:
        with self._giving_up():
            database.executemany("REPLACE INTO results VALUES (?, ?, ?)", self._waiting)
            database.commit()
            self.has_results |= bool(self._waiting)
        self._waiting, self._committed = [], time.monotonic()

    def close(self, keep: bool) -> None:
        if self._database and keep:
            self._commit(self._database)
        if self._database:
            self._database.close()


def _encode(result: ImageResult) -> tuple[str, bytes]:
    """JSON and raw arrays, never a pickle: whoever can write beside the output could plant one."""
    found = result.detections
    outlines = (None, None) if found.outlines is None else (found.outlines.vertices, found.outlines.starts)
    arrays = [found.boxes, found.scores, found.classes, found.points, *outlines, *found.columns.values()]
    layout = [None if array is None else (array.dtype.str, array.shape) for array in arrays]
    facts = [result.height, result.width, found.class_names, list(found.columns), found.metadata, layout]
    return json.dumps(facts), b"".join(array.tobytes() for array in arrays if array is not None)


def _decode(facts: str, content: bytes) -> tuple[int, int, Detections]:
    height, width, class_names, names, metadata, layout = json.loads(facts)
    arrays, start = [], 0
    for each in layout:
        arrays.append(
            each and np.frombuffer(content, each[0], math.prod(each[1]), start).reshape(each[1]).copy()
        )
        start += arrays[-1].nbytes if each else 0
    boxes, scores, classes, points, vertices, starts, *values = arrays
    outlines = None if starts is None else Outlines(vertices, starts)
    columns = dict(zip(names, values, strict=True))
    return (
        height,
        width,
        Detections(boxes, scores, classes, tuple(class_names), outlines, points, columns, metadata),
    )


def journal_path(output: Path) -> Path:
    return companion(output, ".journal")


@contextmanager
def open_journal(output: Path, settings: bytes) -> Iterator[Journal]:
    """The journal beside `output`. It is removed when the block finishes, and kept if it is stopped."""
    path, is_stopped = journal_path(output), True
    journal = Journal(path, settings)
    try:
        yield journal
        is_stopped = False
    finally:
        journal.close(keep=is_stopped)
        if not (is_stopped and journal.has_results):
            with suppress(OSError):
                path.unlink()


def _connect(path: Path) -> sqlite3.Connection:
    database = sqlite3.connect(path, timeout=0)  # The output's lock keeps other runs away.
    try:
        database.execute("CREATE TABLE IF NOT EXISTS results (key BLOB PRIMARY KEY, facts TEXT, arrays BLOB)")
    except sqlite3.DatabaseError as error:
        database.close()
        if isinstance(error, sqlite3.OperationalError):
            raise
        path.unlink()  # It is damaged, and holds nothing that can't be found again.
        return _connect(path)
    return database
