"""Results as ImageJ ROI sets, laid out as its `RoiDecoder` describes. roifile takes longer over each ROI."""

import io
import math
import re
import struct
import zipfile
from pathlib import Path

import numpy as np

from covcascade.io.results.folder import FolderFormat
from covcascade.io.results.record import ImageResult, Row

_HEADER = struct.Struct(">4s h B x 4H H 4f 16x h 8x i")
"""Mark, version, type, top, left, bottom, right, vertices, x, y, width, height, options, second header."""
_SECOND_HEADER = struct.Struct(">16x 2i 40x")
"""Where the name is, and its length."""
_VERSION, _SUB_PIXEL = 228, 128
_POLYGON, _RECTANGLE, _POINT = 0, 1, 10
_MOST_VERTICES = 2**16 - 1


class ImageJ(FolderFormat):
    label_suffix = ".zip"

    def write_labels(self, path: Path, result: ImageResult, picture: Path) -> None:
        names = [name.encode("utf-8", "replace").decode() for name in result.detections.class_names]
        entries = [re.sub(r"[/\\\0-\x1f]|^\.", "_", name) for name in names]
        content = io.BytesIO()  # zipfile seeks back after each entry, which is slow in a file.
        with zipfile.ZipFile(content, "w") as archive:
            for number, row in enumerate(result.rows(), 1):
                entry = zipfile.ZipInfo(f"{entries[row.class_index]} #{number}.roi")
                archive.writestr(entry, _roi(row, f"{names[row.class_index]} #{number}"))
        path.write_bytes(content.getvalue())


def _roi(row: Row, name: str) -> bytes:
    # ImageJ measures an area's vertices from a pixel's corner, but a point from its centre.
    values = [value - 0.5 for value in row.point] or row.outline or row.box
    step = 2 * math.ceil(len(values) / 2 / _MOST_VERTICES)
    xs, ys = values[::step], values[1::step]
    x0, y0, x1, y1 = min(xs), min(ys), max(xs), max(ys)
    left, top = math.floor(x0), math.floor(y0)
    bounds = [edge % 2**16 for edge in (top, left, math.ceil(y1), math.ceil(x1))]
    if row.point or row.outline:
        kind, count, rectangle = _POINT if row.point else _POLYGON, len(xs), (0.0,) * 4
        exact = np.array((xs, ys))
        whole = exact - ((left - 0.5,), (top - 0.5,))
        vertices = whole.astype(">u2").tobytes() + exact.astype(">f4").tobytes()
    else:
        kind, count, rectangle, vertices = _RECTANGLE, 0, (x0, y0, x1 - x0, y1 - y0), b""
    text, end = name.encode("utf-16-be"), _HEADER.size + len(vertices)
    header = _HEADER.pack(b"Iout", _VERSION, kind, *bounds, count, *rectangle, _SUB_PIXEL, end)
    return header + vertices + _SECOND_HEADER.pack(end + _SECOND_HEADER.size, len(text) // 2) + text
