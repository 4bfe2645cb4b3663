"""Text, JSON, XML and YAML files, within limits of size and nesting."""

import codecs
import io
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from covcascade.errors import InputError
from covcascade.io.files import reading

MIB = 2**20
MAX_JSON_BYTES = 512 * MIB
MAX_TEXT_BYTES = 128 * MIB
MAX_XML_BYTES = 64 * MIB
MAX_YAML_BYTES = MIB // 4
MAX_LINE_LENGTH = 4_000_000
MAX_XML_ELEMENTS = 2_000_000
MAX_XML_DEPTH = 64

# Python and QuPath write two things that JSON lacks: NaN, and lone surrogates for a file name's stray bytes.
_BEYOND_JSON = re.compile(
    rb"\\\\|\\ud[89ab]..\\u....|\\udc([89a-f].)|(?<=[:,\[\s])(-?(?:NaN|Infinity))(?=\s*[,\]}])"
)
_STRAY_BYTES = {0x10FF00 + byte: 0xDC00 + byte for byte in range(0x80, 0x100)}
"""They are decoded as these private characters, and then put back."""


def _check_size(path: Path, limit: int) -> None:
    with reading(path, "labels"):
        if path.stat().st_size > limit:
            raise InputError(f"{path}: it is over the limit of {limit / MIB:g} MiB for this kind of file")


def read_bytes(path: Path, limit: int) -> bytes:
    _check_size(path, limit)
    with reading(path, "labels"):
        return path.read_bytes()


def _read_filled(path: Path, limit: int) -> bytes:
    content = read_bytes(path, limit).removeprefix(codecs.BOM_UTF8)
    if not content or content.isspace():
        raise InputError(f"{path}: the file is empty")
    return content


def read_text(path: Path, errors: str = "strict") -> Iterator[str]:
    """Each line of a file, with any kind of line ending."""
    _check_size(path, MAX_TEXT_BYTES)
    with reading(path, "labels"), path.open(encoding="utf-8-sig", errors=errors, newline="") as file:
        while line := file.readline(MAX_LINE_LENGTH):
            if len(line) == MAX_LINE_LENGTH:
                raise InputError(f"{path}: a line is over the limit of {MAX_LINE_LENGTH:,} characters")
            yield line


def check_encoding(path: Path) -> None:
    for _ in read_text(path):
        pass


def read_lines(path: Path, comments: bool = True) -> Iterator[tuple[int, str]]:
    """The number and stripped text of each line that is neither empty nor a # comment."""
    for number, line in enumerate(read_text(path), 1):
        text = line.strip().strip("\x1a")
        if text.strip(",; \t") and not (comments and text.startswith("#")):
            yield number, text


def read_json(path: Path, schema: Any) -> Any:
    """Decode just the parts of a JSON file that a msgspec schema names."""
    import msgspec

    content = _read_filled(path, MAX_JSON_BYTES)
    with reading(path, "JSON labels"):
        content[:1].decode()  # UTF-16 fails here, with a message that names the encoding.
        try:
            return msgspec.json.decode(content, type=schema, strict=False)
        except msgspec.DecodeError as error:
            has_stray_bytes = b"\\udc" in content
            is_beyond = has_stray_bytes or b"NaN" in content or b"Infinity" in content
            if isinstance(error, msgspec.ValidationError) or not is_beyond:
                raise
        document = msgspec.json.decode(_BEYOND_JSON.sub(_as_json, content), type=schema, strict=False)
        return _with_stray_bytes(document) if has_stray_bytes else document


def _as_json(match: re.Match[bytes]) -> bytes:
    return rb"\udbff\udf" + match[1] if match[1] else b"null" if match[2] else match[0]


def _with_stray_bytes(value: Any) -> Any:
    if isinstance(value, str):
        return value.translate(_STRAY_BYTES)
    if isinstance(value, list):
        return list(map(_with_stray_bytes, value))
    if isinstance(value, dict):
        return {key: _with_stray_bytes(item) for key, item in value.items()}
    for name in getattr(value, "__struct_fields__", ()):
        setattr(value, name, _with_stray_bytes(getattr(value, name)))
    return value


def read_xml(path: Path) -> ElementTree.Element:
    """The root element, with tags and attribute names in lower case and without namespaces."""
    content = _read_filled(path, MAX_XML_BYTES).lstrip()
    if content.count(b"<") - content.count(b"</") > MAX_XML_ELEMENTS:
        raise InputError(f"{path}: it is over the limit of {MAX_XML_ELEMENTS:,} XML elements")
    depth = 0
    with reading(path, "XML labels"):
        for event, element in ElementTree.iterparse(io.BytesIO(content), ("start", "end")):
            if event == "end":
                depth -= 1
                continue
            depth += 1
            if depth > MAX_XML_DEPTH:
                raise RecursionError
            element.tag = element.tag.rpartition("}")[2].lower()
            element.attrib = {name.lower(): value for name, value in element.items()}
        return element


def read_yaml(path: Path) -> Any:
    """Every scalar stays text, so that a class named `no` or `007` keeps its name."""
    import yaml

    content = _read_filled(path, MAX_YAML_BYTES)
    with reading(path, "YAML"):
        return yaml.load(content, yaml.BaseLoader)
