"""Collecting any format's images and shapes into a `LabelledSet`."""

import os
from array import array
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from covcascade.detections import Detections
from covcascade.errors import InputError
from covcascade.geometry.outlines import Outlines
from covcascade.io.files import IMAGE_SUFFIXES, distinct_names, suffix_of
from covcascade.io.frames import FrameReader
from covcascade.io.images import calibration, read_image
from covcascade.io.labels.classes import DEFAULT_CLASS, Labels, marks_complete
from covcascade.io.labels.parts import joined
from covcascade.io.labels.points import reasons_to_leave_out
from covcascade.io.labels.request import Request
from covcascade.io.labels.shapes import MAX_COORDINATE, Shape, boxes_inside, union
from covcascade.scenes import LabelledSet, Scene

LINE_NOTE = "left out a line or a text"

_IGNORED, _COMPLETE = -1, -2
"""The label numbers of regions."""

Size = tuple[int, int] | None


def stated_size(width: float | None, height: float | None) -> Size:
    """Tools that don't know the size write 0×0."""
    if width and height and 1 <= width < MAX_COORDINATE and 1 <= height < MAX_COORDINATE:
        return round(width), round(height)
    return None


class Drawn(NamedTuple):
    """A shape in a tool that can group shapes."""

    shape: Shape
    label: str
    group: object = None
    ignore: bool = False


@dataclass(slots=True)
class _Image:
    path: Path
    frame: int | None
    size: Size
    load: Callable[[], np.ndarray] | None
    name: str | None
    image_id: int | str | None


class SetBuilder:
    """Readers add images and shapes in any order, then call `build`."""

    def __init__(self, request: Request, class_names: Iterable[str] = ()) -> None:
        self.request, self.source = request, request.source
        self._images: list[_Image] = []
        self._image_numbers: dict[object, int] = {}
        self._labels = Labels(class_names)
        self._rows = array("d")  # Six numbers a shape: image, label number and the corners.
        self._vertices = array("d")
        self._rings = array("q")  # Two numbers a polygon: its row, and where it ends among the vertices.
        self._points = array("q")  # Two numbers a point: its row, and whether it is surely an object.
        self._notes: dict[str, list[str]] = {}

    def add_image(
        self,
        path: Path,
        size: Size = None,
        frame: int | None = None,
        name: str | None = None,
        image_id: int | str | None = None,
        load: Callable[[], np.ndarray] | None = None,
    ) -> int:
        """The image's number, for `add_shape`. Adding an image again gives the same number."""
        key = (str(path), frame or 0) if image_id is None else image_id
        number = self._image_numbers.setdefault(key, len(self._images))
        if number == len(self._images):
            self._images.append(_Image(path, frame, size, load, name, image_id))
        elif frame is not None:
            self._images[number].frame = frame
        return number

    def add_shape(
        self,
        image: int,
        shape: Shape,
        label: str = DEFAULT_CLASS,
        ignore: bool = False,
        is_sure: bool = False,
    ) -> None:
        """`is_sure` says that the format declares a point an object, whatever boxes there are."""
        number = self._labels.numbers.get(label)
        if number is None and marks_complete(label):
            for corners in boxes_inside(shape):
                self._rows.fromlist([image, _COMPLETE, *corners])
            return
        number = _IGNORED if ignore else self._labels.number(label) if number is None else number
        if number >= 0:
            if shape.is_point:
                self._points.fromlist([len(self._rows) // 6, is_sure])
            for ring in shape.parts:
                if isinstance(ring, list):
                    self._vertices.fromlist(ring)
                else:
                    self._vertices.frombytes(ring.tobytes())
                self._rings.fromlist([len(self._rows) // 6, len(self._vertices) // 2])
        self._rows.fromlist([image, number, *shape.corners])

    def add_grouped(self, image: int, shapes: Iterable[Drawn]) -> None:
        """Shapes with one label and group are one object's parts, and the group's points its key points."""
        objects: dict[object, list[Drawn]] = {}
        for place, drawn in enumerate(shapes):
            is_alone = drawn.group is None or drawn.shape.is_point or marks_complete(drawn.label)
            objects.setdefault(place if is_alone else (drawn.label, drawn.group), []).append(drawn)
        boxed_groups = {key[1] for key in objects if isinstance(key, tuple)}
        for first, *others in objects.values():
            if first.shape.is_point and first.group in boxed_groups:
                self.note("left out a key point of a boxed object", self._images[image].path.name)
            else:
                shape = union([first.shape, *(other.shape for other in others)])
                self.add_shape(image, shape, first.label, first.ignore)

    def note(self, problem: str, place: str | Path) -> None:
        """Record something mended or left out. Each kind becomes one line, with its count."""
        self._notes.setdefault(problem, []).append(str(place))

    def note_unlabelled(self, besides: Iterable[Path] = ()) -> None:
        """With one label file an image, an image without one may hold anything, so it is no background."""
        if not self.source.is_dir():
            return
        labelled = {os.path.abspath(path) for path in [*besides, *(image.path for image in self._images)]}
        for path in self.request.pictures(self.source):
            if os.path.abspath(path) not in labelled:
                self.note("left out an image that has no label file", path.name)

    def name_the_unnamed(self) -> None:
        """Where a tool asks for no name, a shape that a user adds to a set of one class has that class."""
        rows = np.frombuffer(self._rows).reshape(-1, 6)
        is_boxed = (rows[:, 1] >= 0) & (rows[:, 2] != rows[:, 4])
        unnamed = self._labels.numbers.get("", len(self._labels.numbers))
        named = set(rows[is_boxed if is_boxed.any() else rows[:, 1] >= 0, 1].tolist()) - {unnamed}
        if len(named) == 1:
            rows[rows[:, 1] == unnamed, 1] = named.pop()

    def build(self) -> LabelledSet:
        if not self._images:
            raise InputError(f"{self.source}: there are no labelled images in it")
        names, rows = self._image_names(), np.frombuffer(self._rows).reshape(-1, 6)
        order, is_point = self._sound_rows(rows, names)
        labels = rows[order, 1]
        kept, ignored, complete = order[labels >= 0], order[labels == _IGNORED], order[labels == _COMPLETE]
        class_names, classes = self._labels.classes(rows[kept, 1].astype(np.intp))
        for label in self._labels.respelt():
            self.note("merged class names that differ only in case", label)
        scores = np.ones(len(kept))
        boxes, outlines = rows[kept, 2:], self._outlines(rows, kept, names)
        points = np.where(is_point[kept, None], boxes[:, :2], np.nan) if is_point[kept].any() else None
        objects = [
            Detections(
                boxes[own],
                scores[own],
                classes[own],
                class_names,
                None if outlines is None else _outlines_in(outlines, own),
                None if points is None or np.isnan(points[own]).all() else points[own],
            )
            for own in self._spans(rows[kept, 0])
        ]
        ignored_in, complete_in = self._by_image(rows[ignored]), self._by_image(rows[complete])
        scenes = tuple(
            Scene(
                names[number],
                load,
                ignored=ignored_in[number],
                image_id=place if image.image_id is None else image.image_id,
                path=image.path,
                objects=objects[number],
                complete=complete_in[number],
            )
            for place, (number, image, load) in enumerate(self._in_reading_order(), 1)
        )
        problems = tuple(
            f"{problem}: {places[0]}" + (f" and {len(places) - 1:,} more" if places[1:] else "")
            for problem, places in self._notes.items()
        )
        return LabelledSet(scenes, class_names, source=str(self.source), problems=problems)

    def _in_reading_order(self) -> Iterable[tuple[int, _Image, Callable[[], np.ndarray]]]:
        """A file's frames come together, in rising order and with one reader, so it is read once."""
        groups: dict[object, list[int]] = {}
        for number, image in enumerate(self._images):
            groups.setdefault(number if image.frame is None else image.path, []).append(number)
        for numbers in groups.values():
            first = self._images[numbers[0]]
            if first.frame is None:
                yield numbers[0], first, first.load or partial(read_image, first.path, 0, first.size)
                continue
            reader = FrameReader(first.path)
            for frame, number in sorted((self._images[number].frame or 0, number) for number in numbers):
                yield number, self._images[number], reader.loader(frame, self._images[number].size)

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

    def _by_image(self, rows: np.ndarray) -> list[np.ndarray]:
        boxes = rows[:, 2:].copy()
        return [boxes[own] for own in self._spans(rows[:, 0])] if len(rows) else [boxes] * len(self._images)

    def _outlines(self, rows: np.ndarray, kept: np.ndarray, names: list[str]) -> Outlines | None:
        if not self._rings:
            return None
        vertices = np.frombuffer(self._vertices).reshape(-1, 2)
        if len(vertices) and not -MAX_COORDINATE < vertices.min() <= vertices.max() < MAX_COORDINATE:
            raise InputError(f"{self.source}: an outline in it has no finite position")
        ring_rows, ends = np.frombuffer(self._rings, np.int64).reshape(-1, 2).T
        places = np.full(len(rows), -1)
        places[kept] = np.arange(len(kept))
        rings, owners = Outlines(vertices, np.append(0, ends)), places[ring_rows]
        around, stated = rings.boxes, rows[ring_rows, 2:]
        is_apart = ((around[:, :2] > stated[:, 2:]) | (around[:, 2:] < stated[:, :2])).any(axis=1)
        is_sound = np.isin(ring_rows, ring_rows[~is_apart]) if is_apart.any() else ~is_apart
        for row in np.unique(ring_rows[~is_sound]):
            self.note("kept only the box of an object whose outline lies elsewhere", names[int(rows[row, 0])])
        if not (is_used := is_sound & (owners >= 0)).all():
            rings, owners = rings[is_used], owners[is_used]
        return joined(rings, owners, len(kept))

    def _sound_rows(self, rows: np.ndarray, names: list[str]) -> tuple[np.ndarray, np.ndarray]:
        """The numbers of the rows to keep, in order of image, and which rows are points.

        It puts each box's corners in order.
        """
        images, boxes = rows[:, 0].astype(np.int64), rows[:, 2:]
        for image in images[~(np.abs(boxes) < MAX_COORDINATE).all(axis=1)][:1]:
            raise InputError(f"{self.source}: a box of {names[image]} has no finite position")
        low, high = np.minimum(boxes[:, :2], boxes[:, 2:]), np.maximum(boxes[:, :2], boxes[:, 2:])
        boxes[:, :2], boxes[:, 2:] = low, high
        point_rows, is_sure = np.frombuffer(self._points, np.int64).reshape(-1, 2).T
        is_point, is_doubtful = np.zeros((2, len(rows)), bool)
        is_point[point_rows], is_doubtful[point_rows] = True, is_sure == 0
        sound = (high > low).all(axis=1) | is_point
        noted = {"left out a box with no area": np.flatnonzero(~sound)}
        objects = np.flatnonzero(sound & (rows[:, 1] >= 0))
        if is_doubtful.any() and len(objects) > len(point_rows):
            labels = self._labels.firsts()[rows[objects, 1].astype(np.intp)]
            reasons = reasons_to_leave_out(boxes[objects], images[objects], labels, is_doubtful[objects])
            for reason, places in reasons.items():
                noted[reason] = objects[places]
                sound[objects[places]] = False
            noted["took a point among boxes for an object"] = np.flatnonzero(is_doubtful & sound)
        for problem, numbers in noted.items():
            for image in images[numbers].tolist():
                self.note(problem, names[image])
        return np.flatnonzero(sound)[np.argsort(images[sound], kind="stable")], is_point


def _outlines_in(outlines: Outlines, own: slice) -> Outlines | None:
    """One scene's outlines, without a copy."""
    starts = outlines.starts[own.start : own.stop + 1]
    if starts[0] == starts[-1]:
        return None
    return Outlines(outlines.vertices[starts[0] : starts[-1]], starts - starts[0])


def frame_of(scene: Scene) -> int | None:
    """Which frame of a stack or video a built scene is, as its name records."""
    name, _, frame = scene.name.rpartition("#")
    return int(frame) if name and frame.isdecimal() and suffix_of(name) else None


def pixel_size_of(scene: Scene) -> float | None:
    """In µm, if the scene's file is calibrated."""
    path = scene.path
    is_image = path is not None and suffix_of(path) in IMAGE_SUFFIXES and path.is_file()
    stated = calibration(path, frame_of(scene) or 0) if path and is_image else None
    return stated.micrometres if stated else None
