"""ImageJ ROI sets: a zip of .roi files, or one .roi file, named after its image."""

import re
import zipfile
from collections.abc import Iterator, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from covcascade.errors import InputError, import_extra
from covcascade.geometry.outlines import Outlines
from covcascade.io.documents import MAX_TEXT_BYTES, MIB, read_bytes
from covcascade.io.files import reading, suffix_of
from covcascade.io.images import imagej_view
from covcascade.io.labels.builder import LINE_NOTE, SetBuilder
from covcascade.io.labels.classes import IGNORE_MARK
from covcascade.io.labels.locate import ImageFinder
from covcascade.io.labels.parts import nesting_depths
from covcascade.io.labels.request import Request
from covcascade.io.labels.shapes import MAX_COORDINATE, Shape, ellipse, mapped, point, polygon, sized_box
from covcascade.scenes import LabelledSet

_SET_MARK = re.compile(r"^roi_?(set|s)?[ _.-]+|[ _.-]*roi_?(set|s)?$", re.IGNORECASE)
# ImageJ names a ROI by its position, and roifile and Cellpose by a count or a UUID.
_AUTOMATIC_NAME = re.compile(r"[\d_-]*|F\d+-C\d+|[\da-f-]{36}|roi[ _-]?\d*", re.IGNORECASE)
_NUMBERED = re.compile(r"(.+) #\d+(-\d+)*", re.DOTALL)
_MARK = re.compile(r"(__[a-z]+__)[\d _-]*", re.IGNORECASE)
_WITH_AREA = ("RECT", "OVAL", "POLYGON", "FREEHAND", "TRACED")
_MOVE, _LINE, _QUADRATIC, _CUBIC, _CLOSE = range(5)
_CURVE_STEPS = np.linspace(0, 1, 17)[1:, None]


class Window:
    """An image as ImageJ shows it. Of a stack, only the frames that have labels join the set."""

    def __init__(self, builder: SetBuilder, path: Path) -> None:
        self._builder, self.path = builder, path
        self.view = imagej_view(path) if path.is_file() else None
        self.is_stack = self.view is not None and self.view.frame_count > 1
        self._only = -1 if self.is_stack else builder.add_image(path)

    def image_at(self, z: int = 0, t: int = 0, page: int = 0) -> int:
        """The builder's number for a position, counted from 1. `page` counts each channel too."""
        view = self.view
        if view is None or not self.is_stack:
            return self._only
        if max(z, t, page) < 1:
            raise ValueError("its image is a stack, but a label does not say which slice it is on")
        if not (z or t):
            t, z = (1 + each for each in divmod((page - 1) // view.channels, view.slices))
        if view.slices in (1, view.frame_count):  # ImageJ calls a stack's only axis by either name.
            return self._builder.add_image(self.path, frame=max(z, t) - 1)
        return self._builder.add_image(self.path, frame=view.frame_at(max(z - 1, 0), max(t - 1, 0)))

    def upright(self, shape: Shape) -> Shape:
        """ImageJ ignores a stored orientation."""
        return mapped(shape, self.view.to_upright) if self.view and self.view.orientation > 1 else shape


def read_imagej(request: Request, files: Sequence[Path]) -> LabelledSet:
    builder, finder = SetBuilder(request), ImageFinder(request)
    open_window = cache(partial(Window, builder))
    for path in files:
        with reading(path, "ImageJ ROIs"):
            window = open_window(finder.owner_of(path, _SET_MARK))
            for name, roi in _rois(path) if request.with_shapes or window.is_stack else ():
                position = roi.z_position, roi.t_position, roi.position
                if roi.roitype.name == "POINT":
                    placed = list(_points(roi, window, class_of(name)))
                elif roi.roitype.name in _WITH_AREA and roi.subtype.name not in ("TEXT", "IMAGE"):
                    placed = [(window.image_at(*position), shape, class_of(name)) for shape in _shapes(roi)]
                else:
                    builder.note(LINE_NOTE, path.name)
                    continue
                for image, shape, label in placed:
                    builder.add_shape(image, window.upright(shape), label, marks_ignored(name))
    builder.name_the_unnamed()
    builder.note_unlabelled()
    return builder.build()


def _points(roi: Any, window: Window, label: str) -> Iterator[tuple[int, Shape, str]]:
    """A multi-point ROI has a counter and a page for each point. Whole numbers are pixels' centres."""
    points = roi.coordinates().tolist()
    counters, pages = (
        [0] * len(points) if each is None else each.tolist() for each in (roi.counters, roi.counter_positions)
    )
    has_counters = any(counters)
    for (x, y), counter, page in zip(points, counters, pages, strict=True):
        position = (0, 0, page) if page else (roi.z_position, roi.t_position, roi.position)
        name = f"{label or 'counter'} {counter}" if has_counters else label
        yield window.image_at(*position), point(x + 0.5, y + 0.5), name


def holds_rois(path: Path) -> bool:
    """False for an archive of other things, such as the download that the folder came from."""
    if suffix_of(path) == ".roi":
        return True
    with reading(path, "ImageJ ROIs"), zipfile.ZipFile(path) as archive:
        return not archive.namelist() or ".roi" in map(suffix_of, archive.namelist())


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


def marks_ignored(name: str) -> bool:
    """`ignore #3` is how covcascade writes an object whose class is named so."""
    return class_of(name).lower() in ("ignore", IGNORE_MARK) and not _NUMBERED.fullmatch(name)


def class_of(name: str) -> str:
    """The class in a name such as `cell #3`, `cell-3` or `cell3`; nothing for an automatic name."""
    if numbered := _NUMBERED.fullmatch(name) or _MARK.fullmatch(name):
        return numbered[1]
    return "" if _AUTOMATIC_NAME.fullmatch(name) else name.rstrip("0123456789 _-")


def _shapes(roi: Any) -> list[Shape]:
    """Each separate part of a composite ROI is an object, as Create Selection makes one of a whole mask."""
    if roi.multi_coordinates is not None:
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
