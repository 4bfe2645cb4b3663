"""Records on disk: a zip of one JSON document and raw arrays, checked part by part when it is read."""

import dataclasses
import json
import math
import zipfile
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

import msgspec
import numpy as np

from covcascade.atomic import replacing
from covcascade.detection.migrations import MIGRATIONS
from covcascade.errors import InputError
from covcascade.records import RECORDS, require

FORMAT_VERSION = len(MIGRATIONS) + 1
MAX_BYTES = 256 * 2**20
DOCUMENT, ARRAYS = "covcascade.json", "arrays.bin"
Part = TypeVar("Part")
_Count = Annotated[int, msgspec.Meta(ge=0)]


class _Document(msgspec.Struct):
    version: Annotated[int, msgspec.Meta(ge=1)]
    content: Any


class _StoredArray(msgspec.Struct):
    dtype: Literal["<f2", "<f4", "<f8", "<i4"]
    shape: tuple[_Count, ...]
    start: _Count


def serialise(part: object) -> tuple[bytes, bytes]:
    """A record's document and arrays, which are the same for equal records whatever they have cached."""
    arrays = bytearray()
    # json, because msgspec's encoder refuses a name with bytes that are not UTF-8.
    return json.dumps({"version": FORMAT_VERSION, "content": _encode(part, arrays)}).encode(), bytes(arrays)


def write_record(part: object, path: str | Path) -> None:
    with replacing(path) as draft, zipfile.ZipFile(draft, "w") as archive:
        for name, content in zip((DOCUMENT, ARRAYS), serialise(part), strict=True):
            archive.writestr(zipfile.ZipInfo(name), content)  # Its fixed date makes equal models equal files.


def read_record(kind: type[Part], path: str | Path) -> Part:
    try:
        require(Path(path).stat().st_size <= MAX_BYTES, f"it is over {MAX_BYTES >> 20} MiB")
        with zipfile.ZipFile(path) as archive:
            packed = any(member.compress_type != zipfile.ZIP_STORED for member in archive.infolist())
            require(not packed, "it has been repacked")
            document, arrays = _read_document(archive.read(DOCUMENT)), archive.read(ARRAYS)
        if document.version <= FORMAT_VERSION:
            for migrate in MIGRATIONS[document.version - 1 :]:
                document.content = migrate(document.content)
            return _decode(arrays, kind, document.content)
    except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
        raise InputError(f"{path}: cannot read it: {error.strerror}") from None
    except MemoryError:
        raise
    except Exception as error:  # Damage shows as any of a dozen errors, from zipfile, msgspec or a record.
        raise InputError(f"{path}: not a whole covcascade model ({error or 'it is cut off'})") from error
    raise InputError(f"{path}: it has format {document.version}, from a newer covcascade: upgrade to read it")


def is_record_file(path: Path) -> bool:
    """Whether this is a file that starts as models and checkpoints do, whole or not."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return DOCUMENT.encode() in file.read(64)


def _read_document(content: bytes) -> _Document:
    def finite(text: str) -> float:
        require(math.isfinite(float(text)), "a number is missing")
        return float(text)

    return msgspec.convert(json.loads(content, parse_float=finite, parse_constant=finite), _Document)


def _encode(value: Any, arrays: bytearray) -> Any:
    if isinstance(value, np.ndarray):
        little, start = value.dtype.newbyteorder("<"), len(arrays)
        arrays += value.astype(little).tobytes()
        return {"dtype": little.str, "shape": value.shape, "start": start}
    if hasattr(value, "record_tag"):
        names = [field.name for field in dataclasses.fields(value)]
        return {"tag": value.record_tag} | {name: _encode(getattr(value, name), arrays) for name in names}
    if isinstance(value, tuple):
        return [_encode(each, arrays) for each in value]
    return value.item() if isinstance(value, np.generic) else value


def _decode(arrays: bytes, kind: Any, value: Any) -> Any:
    """msgspec builds and checks all else, and calls this for arrays and for fields of an abstract type."""
    if kind is np.ndarray:
        stored = msgspec.convert(value, _StoredArray)
        array = np.frombuffer(arrays, stored.dtype, math.prod(stored.shape), stored.start)
        return array.reshape(stored.shape).astype(array.dtype.newbyteorder("="))
    found = RECORDS[value["tag"]]
    require(issubclass(found, kind), f"{kind.__name__} expected")
    return msgspec.convert(value, found, dec_hook=partial(_decode, arrays))
