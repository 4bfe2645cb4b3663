"""ImageJ ROI sets: a zip of .roi files, or one .roi file, named after its image."""

import logging
import re
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from covcascade.errors import InputError, import_extra
from covcascade.io.documents import MAX_TEXT_BYTES, MIB, read_bytes
from covcascade.io.files import IMAGE_SUFFIXES, reading, suffix_of
from covcascade.io.images import frame_count, hyperstack_shape
from covcascade.io.labels.builder import DEFAULT_CLASS, Corners, SetBuilder, bounds_of
from covcascade.io.labels.locate import ImageFinder
from covcascade.scenes import LabelledSet

_SET_MARK = re.compile(r"^roi_?(set|s)?[ _.-]+|[ _.-]*roi_?(set|s)?$", re.IGNORECASE)
# ImageJ names a ROI by its position, and roifile and Cellpose by a count or a UUID.
_AUTOMATIC_NAME = re.compile(r"[\d_-]*|F\d+-C\d+|[\da-f-]{36}|roi[ _-]?\d*", re.IGNORECASE)
_WITH_AREA = ("RECT", "OVAL", "POLYGON", "FREEHAND", "TRACED")

logging.getLogger("roifile").addHandler(logging.NullHandler())


def read_imagej(source: Path, files: Sequence[Path]) -> LabelledSet:
    builder, finder = SetBuilder(source), ImageFinder(source)
    objects = []
    for path in files:
        image_path = _image_of(path, finder)
        with reading(path, "ImageJ ROIs"):
            frames = frame_count(image_path) if image_path.is_file() else 1
            layout = hyperstack_shape(image_path) if frames > 1 else None
            if frames == 1:
                builder.add_image(image_path)
            for name, roi in _rois(path):
                if roi.roitype.name not in _WITH_AREA or roi.subtype.name in ("TEXT", "IMAGE"):
                    builder.note("left out a point, a line or a text", path.name)
                    continue
                image = builder.add_image(image_path, frame=_frame(roi, *layout) if layout else None)
                objects.append((image, _corners(roi), _class_of(name)))
    # A ROI that the user adds to a set of one class has no name of its own.
    named = {label for _, _, label in objects if label.lower() not in ("", "ignore")}
    unnamed = named.pop() if len(named) == 1 else DEFAULT_CLASS
    for image, corners, label in objects:
        builder.add_box(image, corners, label or unnamed, ignore=label.lower() == "ignore")
    builder.note_unlabelled(source)
    return builder.build()


def holds_rois(path: Path) -> bool:
    """False for an archive of other things, such as the download that the folder came from."""
    if suffix_of(path) == ".roi":
        return True
    with reading(path, "ImageJ ROIs"), zipfile.ZipFile(path) as archive:
        return not archive.namelist() or ".roi" in map(suffix_of, archive.namelist())


def _image_of(path: Path, finder: ImageFinder) -> Path:
    stem = _SET_MARK.sub("", path.stem)
    beside = [] if stem else [other for other in path.parent.iterdir() if suffix_of(other) in IMAGE_SUFFIXES]
    if len(beside) == 1:
        return beside[0]
    if not stem:
        raise InputError(f"{path}: cannot tell which image it belongs to: name it after that image")
    return finder.paired_with(path) or finder.paired_with(path, stem) or path.with_name(stem)


def _rois(path: Path) -> Iterator[tuple[str, Any]]:
    """Each ROI with its name. The zip is opened here, as roifile would unpack any size and any file."""
    decode = import_extra("roifile", "imagej").ImagejRoi.frombytes
    if suffix_of(path) == ".roi":
        roi = decode(read_bytes(path, MAX_TEXT_BYTES))
        yield "" if roi.name == path.stem else roi.name, roi
        return
    with zipfile.ZipFile(path) as archive:
        entries = [entry for entry in archive.infolist() if suffix_of(entry.filename) == ".roi"]
        if archive.infolist() and not entries:
            raise InputError(f"{path}: it holds no ImageJ ROIs: unpack it, and name the folder")
        if sum(entry.file_size for entry in entries) > MAX_TEXT_BYTES:
            raise InputError(f"{path}: unpacked, it is over the limit of {MAX_TEXT_BYTES // MIB} MiB")
        for entry in entries:
            if not Path(entry.filename).name.startswith("."):
                roi = decode(archive.read(entry))
                yield roi.name or Path(entry.filename).stem, roi


def _class_of(name: str) -> str:
    """The class in a name such as `cell #3`, `cell-3` or `cell3`; nothing for an automatic name."""
    if numbered := re.fullmatch(r"(.+) #\d+(-\d+)*", name):
        return numbered[1]
    return "" if _AUTOMATIC_NAME.fullmatch(name) else name.rstrip("0123456789 _-")


def _corners(roi: Any) -> Corners:
    if roi.composite or roi.roitype.name not in ("RECT", "OVAL"):
        return bounds_of(np.concatenate(roi.coordinates(multi=True)))
    if roi.subpixelrect:
        return roi.xd, roi.yd, roi.xd + roi.widthd, roi.yd + roi.heightd
    return roi.left, roi.top, roi.right, roi.bottom


def _frame(roi: Any, channels: int, slices: int) -> int:
    """ImageJ counts from 1, and `position` counts each channel as a page."""
    if roi.z_position or roi.t_position:
        return max(roi.t_position - 1, 0) * slices + max(roi.z_position - 1, 0)
    if roi.position < 1:
        raise ValueError("its image is a stack, but a ROI does not say which slice it is on")
    return (roi.position - 1) // channels
