"""A labelled set made ready for training: pictures in memory, clean labels, and a part held back."""

import zlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from covcascade.detection.grid import ScanRegion, whole_picture
from covcascade.detections import Detections
from covcascade.geometry.boxes import box_centres
from covcascade.geometry.overlap import BoxIndex
from covcascade.imaging.levels import as_channels
from covcascade.imaging.pyramid import Pyramids, build_pyramid, join_pyramids
from covcascade.imaging.windows import boxes_of, octave_for, windows_on
from covcascade.parallel import ordered_map
from covcascade.records import require
from covcascade.scenes import LabelledSet, Scene
from covcascade.training.run import Run
from covcascade.training.settings import Settings
from covcascade.training.shape import odd_boxes, size_range, window_aspect

MAX_PYRAMID_PIXELS = 450_000_000
BACKGROUND_IOU = 0.3
"""A window that overlaps the window of every label less is background."""
_FINEST_STEP = 1 / 40
_HELD_PART, _MOST_HELD, _LEAST_TO_HOLD = 0.1, 250, 8


class Assignment(NamedTuple):
    """Each field has one entry a window."""

    iou: np.ndarray
    """With the best window for the nearest object, so that an unusual shape does not count as a poor fit."""
    nearest: np.ndarray
    """That object's row in `all_objects`."""
    usable: np.ndarray
    """Whether it may be learnt from: it is not held back, and not on an ignored region."""


@dataclass(frozen=True, eq=False, repr=False)
class TrainingSet:
    """Decoded pictures with their labels. It never changes, so any number of runs can train on one."""

    pyramids: Pyramids
    all_objects: Detections
    pictures: np.ndarray
    """The picture of each of `all_objects`."""
    ignored: np.ndarray
    ignored_pictures: np.ndarray
    held_from: np.ndarray
    """For each picture, the x from which it is held back from the fit: -inf for all of it."""
    class_names: tuple[str, ...]
    aspect: float
    sizes: tuple[float, float]
    min_size: float
    crops: bool
    notes: tuple[str, ...]

    def is_held(self, boxes: np.ndarray, pictures: np.ndarray) -> np.ndarray:
        return box_centres(boxes)[:, 0] >= self.held_from[pictures]

    @cached_property
    def _is_fitted(self) -> np.ndarray:
        return ~self.is_held(self.all_objects.boxes, self.pictures)

    @cached_property
    def objects(self) -> Detections:
        """Those that are fitted to."""
        return self.all_objects[self._is_fitted]

    @cached_property
    def object_windows(self) -> np.ndarray:
        return windows_on(self.objects.boxes, self.pictures[self._is_fitted])

    @cached_property
    def _indices(self) -> tuple[BoxIndex, BoxIndex]:
        ideal = boxes_of(windows_on(self.all_objects.boxes), self.aspect)
        return BoxIndex(ideal, self.pictures), BoxIndex(self.ignored, self.ignored_pictures)

    @property
    def typical_size(self) -> float:
        return float(np.median(self.object_windows["size"]))

    def whole(self) -> "TrainingSet":
        """With nothing held back."""
        return replace(self, held_from=np.full(len(self.held_from), np.inf))

    def scan_regions(self) -> list[ScanRegion]:
        """A scan of each picture that is not wholly held back."""
        pictures = np.flatnonzero(self.held_from > 0).tolist()
        return [whole_picture(self.pyramids.shapes, picture, self.sizes) for picture in pictures]

    def assign(self, windows: np.ndarray) -> Assignment:
        boxes, pictures = boxes_of(windows, self.aspect), windows["picture"]
        (iou, nearest, _), ignored = (index.overlaps(boxes, pictures) for index in self._indices)
        unknown = ((ignored.iou > BACKGROUND_IOU) | (ignored.cover > 0.5)) & (
            iou < np.maximum(ignored.iou, 0.5)
        )
        places = np.where((iou > BACKGROUND_IOU)[:, None], self.all_objects.boxes[nearest], boxes)
        return Assignment(iou, nearest, ~unknown & ~self.is_held(places, pictures))

    def is_background(self, windows: np.ndarray) -> np.ndarray:
        """Which windows may serve as negatives."""
        iou, _, usable = self.assign(windows)
        return usable & (iou <= BACKGROUND_IOU)

    def require_suits(self, settings: Settings) -> None:
        spec, color = settings.feature_spec, self.pyramids.color
        fits = (spec.color, spec.aspect) == (color, self.aspect) if spec else settings.color in (None, color)
        require(
            fits, "the training set was prepared for another color or window: prepare it with these options"
        )

    def fingerprint(self) -> str:
        """Of the pixels and the labels. Checkpoints store it."""
        total, order = 0, np.lexsort((self.ignored[:, 0], self.ignored_pictures))
        ignored = (self.ignored[order], self.ignored_pictures[order], np.zeros(len(order), np.intp))
        for array in (self.all_objects.boxes, self.pictures, self.all_objects.classes, *ignored):
            total = zlib.crc32(array.tobytes(), total)
        total = zlib.crc32(self.pyramids.pixels.data, zlib.crc32(self.pyramids.shapes.tobytes(), total))
        return repr((total, self.class_names, self.sizes, self.crops, self.pyramids.color))


def prepare(labelled: LabelledSet, run: Run) -> TrainingSet:
    rng = np.random.default_rng(run.settings.seed)
    scenes = [labelled.scenes[index] for index in rng.permutation(len(labelled.scenes))]
    # One scene with objects leads, so that no bound leaves only backgrounds.
    if lead := next((scene for scene in scenes if len(scene.boxes)), None):
        scenes.insert(0, scenes.pop(scenes.index(lead)))
    labels = Detections.concatenate([scene.objects for scene in scenes])
    boxes, spec = labels.boxes, run.settings.feature_spec
    usable = np.isfinite(boxes).all(axis=1) & (boxes[:, 2:] > boxes[:, :2]).all(axis=1)
    require(usable.any(), f"{labelled.source}: it has no labelled object to learn from")
    odd = ~usable
    odd[usable] = odd_boxes(boxes[usable])
    sizes = size_range(boxes[~odd], labelled.min_size, labelled.crops)
    pyramids = _load(
        scenes, (spec.color if spec else run.settings.color) or _choose_color(scenes, run.jobs), sizes[0], run
    )

    pictures = np.repeat(np.arange(len(scenes)), [len(scene.boxes) for scene in scenes])
    loaded = len(pyramids.shapes)
    kept = ~odd & (pictures < loaded)
    kept[kept] = _in_frame(boxes[kept], pyramids.shapes[pictures[kept]])
    require(kept.any(), f"{labelled.source}: none of its boxes lies inside its image")
    unique = np.unique(np.c_[pictures[kept], boxes[kept]], axis=0, return_index=True)[1]
    objects, places = labels[kept][unique], pictures[kept][unique]
    ignored_boxes = np.concatenate([boxes[odd & usable], *(scene.ignored for scene in scenes)])
    owners = np.r_[
        pictures[odd & usable], np.repeat(np.arange(len(scenes)), [len(s.ignored) for s in scenes])
    ]

    counts = {
        "Boxes of odd shape or size, taken as ignored regions": odd.sum(),
        "Boxes outside their image, left out": (~odd & ~kept & (pictures < loaded)).sum(),
        "Repeated boxes, taken once": kept.sum() - len(objects),
        "Images left out, at random, to bound memory or time": len(scenes) - loaded,
    }
    return TrainingSet(
        pyramids,
        objects,
        places,
        ignored_boxes,
        owners,
        _hold_back(objects, places, loaded),
        labelled.class_names,
        spec.aspect if spec else window_aspect(objects.boxes),
        sizes,
        labelled.min_size,
        labelled.crops,
        (f"Data: {len(objects)} objects in {loaded} images", *(f"{k}: {n}" for k, n in counts.items() if n)),
    )


def _in_frame(boxes: np.ndarray, shapes: np.ndarray) -> np.ndarray:
    return np.minimum(shapes[:, ::-1] - boxes[:, :2], boxes[:, 2:]).min(axis=1) > 0


def _choose_color(scenes: list[Scene], jobs: int | None) -> str:
    def colourful(scene: Scene) -> bool:
        pixels = np.nan_to_num(as_channels(scene.load())[::4, ::4].astype(float), posinf=0, neginf=0)
        return bool(np.ptp(pixels, axis=2).mean() > 0.1 * pixels.std())

    return "lab" if np.mean(list(ordered_map(colourful, scenes[:16], jobs))) >= 0.25 else "gray"


def _load(scenes: list[Scene], color: str, smallest: float, run: Run) -> Pyramids:
    """As many of the scenes, in order, as fit the memory bound and a quarter of the time."""
    first_octave = octave_for(smallest * _FINEST_STEP)

    def build(scene: Scene) -> Pyramids:
        return build_pyramid(as_channels(scene.load()), color).without_octaves_below(first_octave)

    def parts() -> Iterator[Pyramids]:
        total = objects = 0
        for scene, part in zip(scenes, run.map(build, scenes), strict=True):
            total += len(part.pixels)
            if objects and (total > MAX_PYRAMID_PIXELS or (run.spent > 0.25 and objects >= _MOST_HELD)):
                return
            objects += len(scene.boxes)
            yield part

    return join_pyramids(parts())


def _hold_back(objects: Detections, pictures: np.ndarray, picture_count: int) -> np.ndarray:
    """Whole pictures where there are many, else the right-hand end of each."""
    held_from = np.full(picture_count, np.inf)
    if len(objects) < _LEAST_TO_HOLD:
        return held_from
    wanted = min(_HELD_PART * len(objects), _MOST_HELD)
    totals = np.cumsum(np.bincount(pictures, minlength=picture_count))
    last = int(np.searchsorted(totals, wanted))
    if len(np.unique(pictures)) >= 8 and totals[last] <= 2.5 * wanted:
        held_from[: last + 1] = -np.inf
        return held_from
    x = box_centres(objects.boxes)[:, 0]
    owed = 0.5
    for picture in np.unique(pictures):
        own = np.sort(x[pictures == picture])
        owed += len(own) * wanted / len(objects)
        count = min(int(owed), len(own) - 1)
        if count and own[-count] > own[0]:
            held_from[picture], owed = (own[-count] + own[-count - 1]) / 2 + 1e-6, owed - count
    return held_from
