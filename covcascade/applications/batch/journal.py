"""The finished pictures of a batch, kept on disk so that a stopped run can go on."""

import hashlib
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
from covcascade.parallel import spans

_COMMIT_SECONDS, _ROWS_A_STATEMENT = 0.5, 300


class Journal:
    """Results by picture. One is recalled only for the same settings and an unchanged file."""

    def __init__(self, database: sqlite3.Connection, settings: bytes) -> None:
        self._database = database
        self._settings = hashlib.sha256(settings).hexdigest()
        self._committed = -np.inf
        self._waiting: list[tuple[bytes, str, bytes]] = []
        self._resumed = not self.is_empty()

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
        query = "SELECT facts, objects FROM pictures WHERE key = ?"
        row = self._resumed and self._database.execute(query, (key,)).fetchone()
        if not row:
            return None
        height, width, class_names = json.loads(row[0])
        objects = np.frombuffer(row[1], "<f8").reshape(-1, 6).astype(float)
        found = Detections(objects[:, :4], objects[:, 4], objects[:, 5].astype(np.intp), tuple(class_names))
        return ImageResult(source.name, source.path, source.image_id, frame, height, width, found)

    def record(self, key: bytes, result: ImageResult) -> None:
        found = result.detections
        objects = np.column_stack([found.boxes, found.scores, found.classes]).astype("<f8")
        self._waiting.append(
            (key, json.dumps([result.height, result.width, found.class_names]), objects.tobytes())
        )
        if time.monotonic() - self._committed > _COMMIT_SECONDS:
            self.commit()

    def commit(self) -> None:
        """In one statement for many rows: each gives up the GIL, and must then wait for it."""
        for part in spans(len(self._waiting), _ROWS_A_STATEMENT):
            rows = self._waiting[part]
            statement = "REPLACE INTO pictures VALUES " + ", ".join(["(?, ?, ?)"] * len(rows))
            self._database.execute(statement, [value for row in rows for value in row])
        self._database.commit()
        self._waiting, self._committed = [], time.monotonic()

    def is_empty(self) -> bool:
        return self._database.execute("SELECT 1 FROM pictures LIMIT 1").fetchone() is None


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
            journal = Journal(database, settings)
            try:
                yield journal
            finally:
                journal.commit()
                if journal.is_empty():
                    database.close()
                    path.unlink(missing_ok=True)
    except sqlite3.Error as error:
        raise InputError(f"{path}: cannot keep the journal of {output}: {error}") from error
    path.unlink(missing_ok=True)


def _connect(path: Path) -> sqlite3.Connection:
    database = sqlite3.connect(path)
    try:
        database.execute(
            "CREATE TABLE IF NOT EXISTS pictures (key BLOB PRIMARY KEY, facts TEXT, objects BLOB)"
        )
    except sqlite3.DatabaseError as error:
        database.close()
        if isinstance(error, sqlite3.OperationalError):
            raise
        path.unlink()  # It is damaged, and holds nothing that can't be found again.
        return _connect(path)
    return database
