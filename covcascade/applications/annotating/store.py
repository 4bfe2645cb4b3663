"""Marks on disk: a GeoJSON file a picture, in a folder that `train` reads."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal

import msgspec
import numpy as np

from covcascade.applications.annotating.marks import BOX, ORIGINS, Marks, marked
from covcascade.applications.annotating.pictures import Picture
from covcascade.atomic import replacing
from covcascade.detections import Detections
from covcascade.errors import InputError
from covcascade.geometry.outlines import Outlines
from covcascade.io.documents import read_json
from covcascade.io.files import reading
from covcascade.io.labels.classes import COMPLETE_MARK, DEFAULT_CLASS
from covcascade.io.labels.locate import folded
from covcascade.io.overwrite import check_writable
from covcascade.io.results import ImageResult
from covcascade.io.results.geojson import Members, features_of, write_collection
from covcascade.io.results.record import ImagePaths, encoded, json_text
from covcascade.records import require

FOLDER_NAME = "covcascade-labels"
_REJECTED_MARK = "__background__"


class _Properties(msgspec.Struct, gc=False):
    name: str = msgspec.field(name="class")
    origin: Literal["click", "box", "outline", "accepted"]


class _Polygon(msgspec.Struct, gc=False):
    coordinates: tuple[list[tuple[float, float]]]


class _Feature(msgspec.Struct, gc=False):
    geometry: _Polygon
    properties: _Properties


class _Header(msgspec.Struct):
    covcascade_classes: list[str] | None = None
    """Only these files have it, and other editors drop it."""


class _Document(_Header):
    features: list[_Feature] = []


class LabelStore:
    """The marks of some pictures. It replaces a file only as it last read or wrote it, so no work is lost.

    The classes are the `first_classes`, and then any others that the files have.
    """

    def __init__(self, folder: Path, pictures: Sequence[Picture], first_classes: tuple[str, ...]) -> None:
        check_writable(folder, folder=True)
        self.folder, self._pictures, self.class_names = folder, pictures, first_classes
        self._encoded: dict[tuple, msgspec.Raw] = {}
        stamps = {number: _stamp(self._path_of(number)) for number in range(len(pictures))}
        self._stamps = {number: stamp for number, stamp in stamps.items() if stamp}
        self.marks = {
            number: self._read(number) for number in sorted(self._stamps, key=self._stamps.__getitem__)
        }
        """By picture, in the order of their latest edits. An edit replaces the dictionary."""
        self.class_names = self.class_names or (DEFAULT_CLASS,)

    def write(self, picture: int, marks: Marks) -> None:
        path = self._path_of(picture)
        problem = f"{path}: it was changed elsewhere: open the images again to go on from it"
        require(_stamp(path) in (None, self._stamps.get(picture)), problem)
        if marks:
            with replacing(path) as draft, draft.open("wb") as file:
                header: Members = {"covcascade_classes": list(map(json_text, self.class_names))}
                write_collection(file, self._features(picture, marks), header)
        else:  # An empty label file would say that the picture holds no object.
            path.unlink(missing_ok=True)
        self._stamps[picture] = _stamp(path) or (0, 0)
        others = {number: own for number, own in self.marks.items() if number != picture}
        self.marks = others | {picture: marks} if marks else others

    def name_class(self, kind: int, name: str) -> None:
        """Rename a class, or add one with the next number."""
        name, before, after = name.strip(), self.class_names[:kind], self.class_names[kind + 1 :]
        require(0 <= kind <= len(self.class_names), f"there is no class {kind}")
        require(name and not name.startswith("__"), "a class needs a name, which may not begin with __")
        require(folded(name) not in map(folded, before + after), f"there is a class {name!r} already")
        is_new, self.class_names = kind == len(self.class_names), (*before, name, *after)
        for picture, marks in ({} if is_new else self.marks).items():
            self.write(picture, marks)

    def _path_of(self, picture: int) -> Path:
        return self.folder / f"{self._pictures[picture].name}.geojson"

    def _features(self, picture: int, marks: Marks) -> list[msgspec.Raw]:
        """Those of the last write are not encoded again, as a picture may have thousands."""
        name, path, frame, _ = self._pictures[picture]
        result = ImageResult(name, path, 0, frame, 0, 0, marks.objects)
        place: Members = {"file_name": json_text(ImagePaths(self._path_of(picture)).of(result))}
        place |= {} if frame is None else {"frame": frame}
        known, self._encoded = self._encoded, {}
        for table in _tables(marks, self.class_names):
            origin, names = (
                ORIGINS[table.columns["origin"][0]],
                np.array(table.class_names, object)[table.classes],
            )
            keys = [
                (picture, origin, name, ring.tobytes())
                for name, ring in zip(names, table.polygons, strict=True)
            ]
            new = np.flatnonzero([key not in known for key in keys])
            features = features_of(replace(result, detections=table[new]), None, place | {"origin": origin})
            known.update(zip(map(keys.__getitem__, new), encoded(features), strict=True))
            self._encoded.update((key, known[key]) for key in keys)
        return list(self._encoded.values())

    def _read(self, picture: int) -> Marks:
        path = self._path_of(picture)
        if (known := read_json(path, _Header).covcascade_classes) is None:
            raise InputError(f"{path}: another program wrote or edited it: move it out of this folder")
        features = read_json(path, _Document).features
        names = np.array([each.properties.name for each in features], object)
        is_rejected, is_region = names == _REJECTED_MARK, names == COMPLETE_MARK
        is_object = ~is_rejected & ~is_region
        self.class_names = tuple(dict.fromkeys([*self.class_names, *known, *names[is_object]]))
        outlines = Outlines.of(each.geometry.coordinates[0][:-1] for each in features)
        require((outlines.counts > 2).all(), f"{path}: an outline in it has under three corners")
        classes = [
            self.class_names.index(name) if own else 0 for name, own in zip(names, is_object, strict=True)
        ]
        origins = np.array([ORIGINS.index(each.properties.origin) for each in features], np.intp)
        shapes = marked(replace(Detections.of_boxes(outlines.boxes, classes), outlines=outlines), origins)
        return Marks(shapes[is_object], shapes[is_rejected], shapes.boxes[is_region])


def _stamp(path: Path) -> tuple[int, int] | None:
    if not os.path.exists(path):
        return None
    with reading(path, "labels"):
        status = path.stat()
    return status.st_mtime_ns, status.st_size


def _tables(marks: Marks, class_names: tuple[str, ...]) -> Iterator[Detections]:
    """Each has one origin, and the names that the file gives its shapes."""
    rejected = replace(marks.rejected, classes=np.zeros(len(marks.rejected), np.intp))
    regions = marked(Detections.of_boxes(marks.complete), BOX)
    for shapes, names in (
        (marks.objects, class_names),
        (rejected, (_REJECTED_MARK,)),
        (regions, (COMPLETE_MARK,)),
    ):
        for origin in np.unique(shapes.columns["origin"]):
            yield replace(shapes[shapes.columns["origin"] == origin], class_names=names)
