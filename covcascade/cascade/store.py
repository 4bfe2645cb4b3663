"""Records on disk: a zip of one JSON document and raw arrays, checked part by part when it is read."""

import dataclasses
import json
import math
import typing
import zipfile
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from covcascade.atomic import replacing
from covcascade.errors import InputError
from covcascade.records import RECORDS, require

FORMAT_VERSION = 1
MAX_BYTES = 256 * 2**20
DOCUMENT, ARRAYS = "covcascade.json", "arrays.bin"
_DTYPES = ("<f2", "<f4", "<f8", "<i4")
Part = TypeVar("Part")


def write_record(part: object, path: str | Path) -> None:
    arrays = bytearray()
    document = {"version": FORMAT_VERSION, "content": _encode(part, arrays)}
    with replacing(path) as draft, zipfile.ZipFile(draft, "w") as archive:
        # ZipInfo's fixed date makes equal models equal files.
        archive.writestr(zipfile.ZipInfo(DOCUMENT), json.dumps(document))
        archive.writestr(zipfile.ZipInfo(ARRAYS), bytes(arrays))


def read_record(kind: type[Part], path: str | Path) -> Part:
    try:
        require(Path(path).stat().st_size <= MAX_BYTES, f"it is over {MAX_BYTES >> 20} MiB")
        with zipfile.ZipFile(path) as archive:
            packed = any(member.compress_type != zipfile.ZIP_STORED for member in archive.infolist())
            require(not packed, "it has been repacked")
            document, arrays = json.loads(archive.read(DOCUMENT)), archive.read(ARRAYS)
        if document["version"] <= FORMAT_VERSION:
            return _decode(kind, document["content"], memoryview(arrays))
    except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
        raise InputError(f"{path}: cannot read it: {error.strerror}") from None
    except Exception as error:  # Damage shows as any of a dozen errors, from zipfile, json or a record.
        raise InputError(f"{path}: not a whole covcascade model ({error or 'it is cut off'})") from error
    raise InputError(
        f"{path}: it has format {document['version']}, from a newer covcascade: upgrade to read it"
    )


def _encode(value: Any, arrays: bytearray) -> Any:
    if isinstance(value, np.ndarray):
        little, start = value.dtype.newbyteorder("<"), len(arrays)
        arrays += value.astype(little).tobytes()
        return {"dtype": little.str, "shape": value.shape, "start": start}
    if dataclasses.is_dataclass(value):
        fields = {
            field.name: _encode(getattr(value, field.name), arrays) for field in dataclasses.fields(value)
        }
        return {"record": type(value).__name__, **fields}
    if isinstance(value, tuple):
        return [_encode(each, arrays) for each in value]
    return value.item() if isinstance(value, np.generic) else value


def _decode(kind: Any, value: Any, arrays: memoryview) -> Any:
    if kind is np.ndarray:
        require(value["dtype"] in _DTYPES and min(value["shape"], default=0) >= 0, "bad array")
        array = np.frombuffer(arrays, value["dtype"], math.prod(value["shape"]), value["start"])
        return array.reshape(value["shape"]).astype(array.dtype.newbyteorder("="))
    if typing.get_origin(kind) is tuple:
        require(isinstance(value, list), "a list is missing")
        kinds = typing.get_args(kind)
        kinds = kinds[:1] * len(value) if kinds[-1] is Ellipsis else kinds
        return tuple(_decode(*pair, arrays) for pair in zip(kinds, value, strict=True))
    if kind is float:
        require(type(value) in (int, float) and math.isfinite(value), "a number is missing")
        return float(value)
    if kind in (int, bool, str):
        require(type(value) is kind, f"{kind.__name__} expected")
        return value
    found = RECORDS[value["record"]]
    require(issubclass(found, kind), f"{kind.__name__} expected")
    kinds_by_name = typing.get_type_hints(found)
    names = [field.name for field in dataclasses.fields(found)]
    return found(**{name: _decode(kinds_by_name[name], value[name], arrays) for name in names})
