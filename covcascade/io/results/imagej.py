"""Results as ImageJ ROI sets."""

import math
import re
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from covcascade.errors import import_extra
from covcascade.io.results.folder import FolderFormat
from covcascade.io.results.record import ImageResult, Row


class ImageJ(FolderFormat):
    label_suffix = ".zip"

    def check(self, output: Path, pictures: Sequence[Path], class_names: Sequence[str]) -> None:
        import_extra("roifile", "imagej")

    def write_labels(self, path: Path, result: ImageResult, picture: Path) -> None:
        roifile = import_extra("roifile", "imagej")
        with zipfile.ZipFile(path, "w") as archive:
            for number, row in enumerate(result.rows(), 1):
                name = f"{result.detections.class_names[row.class_index]} #{number}"
                # roifile counts a name's characters, and ImageJ its UTF-16 units. The name comes last.
                units = name.encode("utf-16-be", "replace")
                roi = roifile.ImagejRoi(
                    options=roifile.ROI_OPTIONS.SUB_PIXEL_RESOLUTION,
                    version=228,
                    name=" " * (len(units) // 2),
                    **_shape(row, roifile.ROI_TYPE),
                )
                entry = re.sub(r"[/\\\0-\x1f]|^\.", "_", units.decode("utf-16-be")) + ".roi"
                archive.writestr(zipfile.ZipInfo(entry), roi.tobytes()[: -len(units)] + units)


def _shape(row: Row, kinds: Any) -> dict[str, object]:
    values = row.point or row.outline or row.box
    xs, ys = values[::2], values[1::2]
    left, top = math.floor(min(xs)), math.floor(min(ys))
    bounds = {"left": left, "top": top, "right": math.ceil(max(xs)), "bottom": math.ceil(max(ys))}
    if not (row.point or row.outline):
        x0, y0, x1, y1 = row.box
        return {"roitype": kinds.RECT, "xd": x0, "yd": y0, "widthd": x1 - x0, "heightd": y1 - y0, **bounds}
    # ImageJ measures an area's vertices from a pixel's corner, but a point from its centre.
    vertices = np.array([xs, ys]).T - (0.5 if row.point else 0)
    return {
        "roitype": kinds.POINT if row.point else kinds.POLYGON,
        "n_coordinates": len(xs),
        "subpixel_coordinates": vertices,
        "integer_coordinates": (vertices - (left - 0.5, top - 0.5)).astype(np.int32),
        **bounds,
    }
