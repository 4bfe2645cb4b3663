"""Results as ImageJ ROI sets."""

import math
import re
import zipfile
from pathlib import Path

from covcascade.errors import import_extra
from covcascade.io.results.folder import FolderFormat
from covcascade.io.results.record import ImageResult


class ImageJ(FolderFormat):
    label_suffix = ".zip"

    def check(self) -> None:
        import_extra("roifile", "imagej")

    def write_labels(self, path: Path, result: ImageResult, image_name: str) -> None:
        roifile = import_extra("roifile", "imagej")
        with zipfile.ZipFile(path, "w") as archive:
            for number, ((x0, y0, x1, y1), _, index) in enumerate(result.objects(), 1):
                name = f"{result.detections.class_names[index]} #{number}"
                roi = roifile.ImagejRoi(
                    roitype=roifile.ROI_TYPE.RECT,
                    options=roifile.ROI_OPTIONS.SUB_PIXEL_RESOLUTION,
                    version=228,
                    name=name if max(name) <= "\uffff" else "",  # roifile would cut it; the entry has it too.
                    left=math.floor(x0),
                    top=math.floor(y0),
                    right=math.ceil(x1),
                    bottom=math.ceil(y1),
                    xd=x0,
                    yd=y0,
                    widthd=x1 - x0,
                    heightd=y1 - y0,
                )
                archive.writestr(zipfile.ZipInfo(re.sub(r"[/\\]|^\.", "_", name) + ".roi"), roi.tobytes())
