"""The finished pictures of a batch, kept on disk so that a stopped run can go on."""

import hashlib
import io
import json
import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np

from covcascade.detections import Detections
from covcascade.errors import InputError
from covcascade.io.inputs import Source
from covcascade.io.results import ImageResult

_COMMIT_SECONDS = 0.5


class Journal:
    """Results by picture. One is recalled only for the same settings and an unchanged file."""

    def __init__(self, database: sqlite3.Connection, settings: bytes) -> None:
        self._database = database
        self._settings = hashlib.sha256(settings).hexdigest()
        self._committed = -np.inf

    def key(self, source: Source, frame: int | None) -> bytes:
        """Take it before reading the picture, so that a file changed meanwhile is searched again."""
        try:
            status = source.path.stat()
            stamp = (status.st_size, status.st_mtime_ns)
        except OSError:
            stamp = (-1, -1)
        identity = (self._settings, os.path.abspath(source.path), stamp, source.name, frame)
        return hashlib.sha256(ascii(identity).encode()).digest()

    def recall(self, key: bytes, source: Source, frame: int | None) -> ImageResult | None:
        row = self._database.execute("SELECT facts, arrays FROM results WHERE key = ?", (key,)).fetchone()
        if row is None:
            return None
        height, width, class_names = json.loads(row[0])
        arrays = io.BytesIO(row[1])
        found = Detections(np.load(arrays), np.load(arrays), np.load(arrays), tuple(class_names))
        return ImageResult(source.name, source.path, source.image_id, frame, height, width, found)

    def record(self, key: bytes, result: ImageResult) -> None:
        found, arrays = result.detections, io.BytesIO()
        for array in (found.boxes, found.scores, found.classes):
            np.save(arrays, array)
        facts = json.dumps([result.height, result.width, found.class_names])
        self._database.execute("REPLACE INTO results VALUES (?, ?, ?)", (key, facts, arrays.getvalue()))
        if time.monotonic() - self._committed > _COMMIT_SECONDS:
            self._database.commit()
            self._committed = time.monotonic()


def journal_path(output: Path) -> Path:
    target = output.resolve()
    return target.with_name(f".{target.name}.journal")


@contextmanager
def open_journal(output: Path, settings: bytes) -> Iterator[Journal]:
    """The journal beside `output`. It is removed when the block finishes, and kept if it is stopped."""
    path = journal_path(output)
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with closing(_connect(path)) as database:
            try:
                yield Journal(database, settings)
            finally:
                database.commit()
                (empty,) = database.execute("SELECT NOT EXISTS (SELECT 1 FROM results)").fetchone()
                if empty:
                    database.close()
                    path.unlink(missing_ok=True)
    except sqlite3.Error as error:
        raise InputError(f"{path}: cannot keep the journal of {output}: {error}") from error
    path.unlink(missing_ok=True)


def _connect(path: Path) -> sqlite3.Connection:
    database = sqlite3.connect(path)
    try:
        database.execute("CREATE TABLE IF NOT EXISTS results (key BLOB PRIMARY KEY, facts TEXT, arrays BLOB)")
    except sqlite3.DatabaseError as error:
        database.close()
        if isinstance(error, sqlite3.OperationalError):
            raise
        path.unlink()  # It is damaged, and holds nothing that can't be found again.
        return _connect(path)
    return database
