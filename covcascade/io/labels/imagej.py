"""ImageJ ROI sets: a zip of .roi files, or one .roi file, named after its image."""

import logging
import re
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from covcascade.errors import InputError, import_extra
from covcascade.geometry.outlines import Outlines
from covcascade.io.documents import MAX_TEXT_BYTES, MIB, read_bytes
from covcascade.io.files import IMAGE_SUFFIXES, reading, suffix_of
from covcascade.io.images import frame_count, hyperstack_shape
from covcascade.io.labels.builder import DEFAULT_CLASS, MAX_COORDINATE, SetBuilder
from covcascade.io.labels.locate import ImageFinder
from covcascade.io.labels.parts import nesting_depths
from covcascade.io.labels.shapes import Shape, ellipse, polygon, sized_box
from covcascade.scenes import LabelledSet

_SET_MARK = re.compile(r"^roi_?(set|s)?[ _.-]+|[ _.-]*roi_?(set|s)?$", re.IGNORECASE)
# ImageJ names a ROI by its position, and roifile and Cellpose by a count or a UUID.
_AUTOMATIC_NAME = re.compile(r"[\d_-]*|F\d+-C\d+|[\da-f-]{36}|roi[ _-]?\d*", re.IGNORECASE)
_WITH_AREA = ("RECT", "OVAL", "POLYGON", "FREEHAND", "TRACED")
_MOVE, _LINE, _QUADRATIC, _CUBIC, _CLOSE = range(5)
_CURVE_STEPS = np.linspace(0, 1, 17)[1:, None]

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
                objects += [(image, shape, _class_of(name)) for shape in _shapes(roi)]
    # A ROI that the user adds to a set of one class has no name of its own.
    named = {label for _, _, label in objects if label.lower() not in ("", "ignore")}
    unnamed = named.pop() if len(named) == 1 else DEFAULT_CLASS
    for image, shape, label in objects:
        builder.add_shape(image, shape, label or unnamed, ignore=label.lower() == "ignore")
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


def _shapes(roi: Any) -> list[Shape]:
    """Each separate part of a composite ROI is an object, as Create Selection makes one of a whole mask."""
    if roi.composite:
        rings = Outlines.of(_path_rings(roi.multi_coordinates.tolist()))
        if not (np.abs(rings.vertices) < MAX_COORDINATE).all():
            raise ValueError("a composite ROI has no finite position")
        rings = rings[rings.areas > 0]
        return [polygon(ring) for ring in rings[nesting_depths(rings) % 2 == 0]]
    if roi.roitype.name not in ("RECT", "OVAL"):
        return [polygon(roi.coordinates())]
    x, y, width, height = roi.left, roi.top, roi.right - roi.left, roi.bottom - roi.top
    if roi.subpixelrect:
        x, y, width, height = roi.xd, roi.yd, roi.widthd, roi.heightd
    if roi.roitype.name == "RECT":
        return [sized_box(x, y, width, height)]
    return [ellipse(x + width / 2, y + height / 2, width / 2, height / 2)]


def _path_rings(values: list[float]) -> list[list[list[float]]]:
    """The polygons of a path as Java's PathIterator gives it. roifile reads no curves."""
    rings: list[list[list[float]]] = []
    start = 0
    while start < len(values):
        kind = values[start]
        if kind not in range(_CLOSE + 1) or (kind != _MOVE and not rings):
            raise ValueError("a composite ROI is damaged")
        count = 0 if kind == _CLOSE else max(int(kind), 1)
        points = [values[place : place + 2] for place in range(start + 1, start + 1 + 2 * count, 2)]
        start += 1 + 2 * count
        if kind == _MOVE:
            rings.append([])
        if kind in (_QUADRATIC, _CUBIC):
            curve = np.array([rings[-1][-1], *points])[:, None]
            with np.errstate(invalid="ignore"):
                while len(curve) > 1:  # De Casteljau's algorithm.
                    curve = curve[:-1] + _CURVE_STEPS * (curve[1:] - curve[:-1])
            points = curve[0].tolist()
        rings[-1] += points
    return rings


def _frame(roi: Any, channels: int, slices: int) -> int:
    """ImageJ counts from 1, and `position` counts each channel as a page."""
    if roi.z_position or roi.t_position:
        return max(roi.t_position - 1, 0) * slices + max(roi.z_position - 1, 0)
    if roi.position < 1:
        raise ValueError("its image is a stack, but a ROI does not say which slice it is on")
    return (roi.position - 1) // channels
