"""Collecting any format's images and shapes into a `LabelledSet`."""

import os
from array import array
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from covcascade.detections import Detections
from covcascade.errors import InputError
from covcascade.geometry.outlines import Outlines
from covcascade.io.files import (
    IMAGE_SUFFIXES,
    VIDEO_SUFFIXES,
    distinct_names,
    list_files,
    natural_order,
    suffix_of,
)
from covcascade.io.images import read_image
from covcascade.io.labels.parts import joined
from covcascade.io.labels.shapes import Shape
from covcascade.io.video import read_video_frame
from covcascade.scenes import LabelledSet, Scene

DEFAULT_CLASS = "object"
MAX_CLASSES = 100_000
MAX_COORDINATE = 1e9


def stated_size(width: float | None, height: float | None) -> tuple[int, int] | None:
    """Tools that don't know the size write 0×0."""
    if width and height and 1 <= width < MAX_COORDINATE and 1 <= height < MAX_COORDINATE:
        return round(width), round(height)
    return None


def scene_loader(
    path: Path, frame: int | None = None, size: tuple[int, int] | None = None
) -> Callable[[], np.ndarray]:
    if frame is not None and suffix_of(path) in VIDEO_SUFFIXES:
        return partial(read_video_frame, path, frame)
    return partial(read_image, path, frame or 0, size)


@dataclass(slots=True)
class _Image:
    path: Path
    frame: int | None
    load: Callable[[], np.ndarray]
    name: str | None
    image_id: int | str | None


class SetBuilder:
    """Readers add images and shapes in any order, then call `build`."""

    def __init__(self, source: Path, class_names: Iterable[str] = ()) -> None:
        self.source = source
        self._images: list[_Image] = []
        self._image_numbers: dict[object, int] = {}
        self._labels: dict[str, int] = {}
        for name in class_names:
            self._labels.setdefault(name, len(self._labels))
        self._declared_count = len(self._labels)
        self._rows = array("d")  # Six numbers a box: image, label or -1 if ignored, and the corners.
        self._vertices = array("d")
        self._rings = array("q")  # Two numbers a polygon: its row, and where it ends among the vertices.
        self._notes: dict[str, list[str]] = {}

    def add_image(
        self,
        path: Path,
        size: tuple[int, int] | None = None,
        frame: int | None = None,
        name: str | None = None,
        image_id: int | str | None = None,
        load: Callable[[], np.ndarray] | None = None,
    ) -> int:
        """The image's number, for `add_shape`. Adding an image again gives the same number."""
        key = (str(path), frame) if image_id is None else image_id
        number = self._image_numbers.setdefault(key, len(self._images))
        if number == len(self._images):
            self._images.append(_Image(path, frame, load or scene_loader(path, frame, size), name, image_id))
        return number

    def add_shape(self, image: int, shape: Shape, label: str = DEFAULT_CLASS, ignore: bool = False) -> None:
        label_number = -1 if ignore else self._labels.setdefault(label, len(self._labels))
        for ring in () if ignore else shape.parts:
            if isinstance(ring, list):
                self._vertices.fromlist(ring)
            else:
                self._vertices.frombytes(ring.tobytes())
            self._rings.fromlist([len(self._rows) // 6, len(self._vertices) // 2])
        self._rows.fromlist([image, label_number, *shape.corners])

    def note(self, problem: str, place: str | Path) -> None:
        """Record something mended or left out. Each kind becomes one line, with its count."""
        self._notes.setdefault(problem, []).append(str(place))

    def note_unlabelled(self, folder: Path, besides: Iterable[Path] = ()) -> None:
        """With one label file an image, an image without one may hold anything, so it is no background."""
        labelled = {os.path.abspath(path) for path in [*besides, *(image.path for image in self._images)]}
        for path in list_files(folder, IMAGE_SUFFIXES) if folder.is_dir() else ():
            if os.path.abspath(path) not in labelled:
                self.note("left out an image that has no label file", path.name)

    def build(self) -> LabelledSet:
        if not self._images:
            raise InputError(f"{self.source}: there are no labelled images in it")
        names = self._image_names()
        rows = np.frombuffer(self._rows).reshape(-1, 6)
        order = self._sound_rows(rows, names)
        class_names, class_of_label = self._classes()
        kept, ignored = order[rows[order, 1] >= 0], order[rows[order, 1] < 0]
        boxes, regions, scores = rows[kept, 2:], rows[ignored, 2:], np.ones(len(kept))
        classes = class_of_label[rows[kept, 1].astype(np.intp)]
        outlines = self._outlines(kept, len(rows))
        scenes = tuple(
            Scene(
                name=name,
                load=image.load,
                objects=Detections(boxes[own], scores[own], classes[own], class_names, _span(outlines, own)),
                ignored=regions[own_ignored],
                image_id=number if image.image_id is None else image.image_id,
                path=image.path,
            )
            for number, (name, image, own, own_ignored) in enumerate(
                zip(
                    names,
                    self._images,
                    self._spans(rows[kept, 0]),
                    self._spans(rows[ignored, 0]),
                    strict=True,
                ),
                1,
            )
        )
        problems = tuple(
            f"{problem}: {places[0]}" + (f" and {len(places) - 1:,} more" if places[1:] else "")
            for problem, places in self._notes.items()
        )
        return LabelledSet(scenes, class_names, source=str(self.source), problems=problems)

    def _image_names(self) -> list[str]:
        names = [image.name or "" for image in self._images]
        if not all(names):
            names = distinct_names([image.path for image in self._images])
        return [
            name if image.frame is None else f"{name}#{image.frame}"
            for name, image in zip(names, self._images, strict=True)
        ]

    def _spans(self, images: np.ndarray) -> list[slice]:
        edges = np.searchsorted(images, np.arange(len(self._images) + 1)).tolist()
        return list(map(slice, edges, edges[1:]))

    def _outlines(self, kept: np.ndarray, row_count: int) -> Outlines | None:
        if not self._rings:
            return None
        vertices = np.frombuffer(self._vertices).reshape(-1, 2)
        if len(vertices) and not -MAX_COORDINATE < vertices.min() <= vertices.max() < MAX_COORDINATE:
            raise InputError(f"{self.source}: an outline in it has no finite position")
        rows, ends = np.frombuffer(self._rings, np.int64).reshape(-1, 2).T
        places = np.full(row_count, -1)
        places[kept] = np.arange(len(kept))
        rings, owners = Outlines(vertices, np.append(0, ends)), places[rows]
        if owners.min() < 0:
            rings, owners = rings[owners >= 0], owners[owners >= 0]
        return joined(rings, owners, len(kept))

    def _sound_rows(self, rows: np.ndarray, names: list[str]) -> np.ndarray:
        """Put each box's corners in order. Gives the numbers of those with an area, in order of image."""
        for image in rows[~(np.abs(rows[:, 2:]) < MAX_COORDINATE).all(axis=1), 0][:1]:
            raise InputError(f"{self.source}: a box of {names[int(image)]} has no finite position")
        low, high = np.minimum(rows[:, 2:4], rows[:, 4:]), np.maximum(rows[:, 2:4], rows[:, 4:])
        rows[:, 2:4], rows[:, 4:] = low, high
        sound = (high > low).all(axis=1)
        for image in rows[~sound, 0]:
            self.note("left out a box with no area", names[int(image)])
        return np.flatnonzero(sound)[np.argsort(rows[sound, 0], kind="stable")]

    def _classes(self) -> tuple[tuple[str, ...], np.ndarray]:
        """Declared names in their order, then the others sorted; and each label's place among them."""
        labels = [label.strip() or DEFAULT_CLASS for label in self._labels]
        if len(labels) > MAX_CLASSES:
            raise InputError(f"{self.source}: it is over the limit of {MAX_CLASSES:,} classes")
        spellings: dict[str, str] = {}
        for label in labels:
            if spellings.setdefault(label.casefold(), label) != label:
                self.note("merged class names that differ only in case", label)
        merged = [spellings[label.casefold()] for label in labels]
        declared = self._declared_count
        names = tuple(dict.fromkeys(merged[:declared] + sorted(merged[declared:], key=natural_order)))
        places = {name: place for place, name in enumerate(names)}
        return names or (DEFAULT_CLASS,), np.array([places[name] for name in merged], np.intp)


def _span(outlines: Outlines | None, own: slice) -> Outlines | None:
    """One scene's outlines, without a copy."""
    if outlines is None or outlines.starts[own.start] == outlines.starts[own.stop]:
        return None
    starts = outlines.starts[own.start : own.stop + 1]
    return Outlines(outlines.vertices[starts[0] : starts[-1]], starts - starts[0])


def frame_of(scene: Scene) -> int | None:
    """Which frame of a stack or video a built scene is, as its name records."""
    name, _, frame = scene.name.rpartition("#")
    return int(frame) if name and frame.isdecimal() and suffix_of(name) else None
