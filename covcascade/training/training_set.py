"""A labelled set made ready for training: pictures in memory, clean labels, and a part held back."""

import zlib
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from covcascade.detection.grid import ScanRegion
from covcascade.detections import Detections
from covcascade.geometry.boxes import box_centres
from covcascade.geometry.overlap import BoxIndex
from covcascade.imaging.pyramid import Pyramids
from covcascade.imaging.windows import boxes_of, plain_windows, windows_on
from covcascade.records import require
from covcascade.training.channel_choice import Look
from covcascade.training.pictures import Pictures
from covcascade.training.settings import Settings
from covcascade.training.shape import window_aspect

BACKGROUND_IOU = 0.3
"""A window that overlaps the window of every label less is background."""
_ENOUGH_VARIETY = 150
_SAMPLED_AREA = 8000
"""In areas of a typical object."""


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

    pictures: Pictures
    look: Look
    all_objects: Detections
    object_pieces: np.ndarray
    """The piece of `pictures` that shows each of `all_objects`."""
    ignored: np.ndarray
    ignored_scenes: np.ndarray
    held_from: np.ndarray
    """For each scene, the x from which it is held back from the fit: -inf for all of it."""
    class_names: tuple[str, ...]
    aspect: float
    upright: bool
    """Whether the objects have an "up"."""
    sizes: tuple[float, float]
    min_size: float
    crops: bool
    notes: tuple[str, ...]
    pixel_sizes: tuple[float, float] | None = None
    """The finest and coarsest pixel in µm, if the images are calibrated."""
    complete: np.ndarray = field(default_factory=lambda: np.zeros((0, 4)))
    """Regions that are marked as wholly labelled."""
    complete_scenes: np.ndarray = field(default_factory=lambda: np.zeros(0, int))
    unlabelled_scenes: int = 0
    """So many of the last scenes came with no labels."""
    inferred_count: int = 0
    """So many of the last objects were labelled by a model."""
    is_scattered: bool = False
    """Whether the labelled images hold objects that have no label."""
    likely: np.ndarray = field(default_factory=lambda: plain_windows(0))
    """Windows on what a model took for objects, though not surely. The early stages should pass them."""

    @property
    def labelled_count(self) -> int:
        return len(self.all_objects) - self.inferred_count

    @property
    def scarcity(self) -> float:
        """From 1 for no objects to 0 for enough to show their variety."""
        return max(1 - len(self.all_objects) / _ENOUGH_VARIETY, 0)

    def is_unlabelled(self, pieces: int | np.ndarray) -> np.ndarray:
        return self.pictures.scenes[pieces] >= len(self.held_from) - self.unlabelled_scenes

    def extended(
        self, objects: Detections, pieces: np.ndarray, ignored: np.ndarray, ignored_pieces: np.ndarray
    ) -> "TrainingSet":
        """With objects that a model has labelled, and more ignored regions."""
        return replace(
            self,
            all_objects=Detections.concatenate([self.all_objects, objects]),
            object_pieces=np.r_[self.object_pieces, pieces],
            ignored=np.vstack([self.ignored, ignored]),
            ignored_scenes=np.r_[self.ignored_scenes, self.pictures.scenes[ignored_pieces]],
            inferred_count=self.inferred_count + len(objects),
        )

    @property
    def pyramids(self) -> Pyramids:
        return self.pictures.pyramids

    @cached_property
    def object_scenes(self) -> np.ndarray:
        return self.pictures.scenes[self.object_pieces]

    def is_held(self, boxes: np.ndarray, scenes: np.ndarray) -> np.ndarray:
        return box_centres(boxes)[:, 0] >= self.held_from[scenes]

    @cached_property
    def is_fitted(self) -> np.ndarray:
        return ~self.is_held(self.all_objects.boxes, self.object_scenes)

    @cached_property
    def objects(self) -> Detections:
        """Those that are fitted to."""
        return self.all_objects[self.is_fitted]

    @cached_property
    def object_windows(self) -> np.ndarray:
        return windows_on(self.objects.boxes, self.object_pieces[self.is_fitted])

    @cached_property
    def _indices(self) -> tuple[BoxIndex, BoxIndex]:
        ideal = boxes_of(windows_on(self.all_objects.boxes), self.aspect)
        return BoxIndex(ideal, self.object_scenes), BoxIndex(self.ignored, self.ignored_scenes)

    @cached_property
    def _box_index(self) -> BoxIndex:
        return BoxIndex(self.all_objects.boxes, self.object_scenes)

    @property
    def typical_size(self) -> float:
        return float(np.median(self.object_windows["size"]))

    def whole(self) -> "TrainingSet":
        """With nothing held back."""
        return replace(self, held_from=np.full(len(self.held_from), np.inf))

    def scan_regions(self) -> list[ScanRegion]:
        """A scan of each piece that has an area for it, and is not wholly held back."""
        is_fitted = self.held_from[self.pictures.scenes] > 0
        return [
            ScanRegion(piece, area, self.sizes)
            for piece, area in self.pictures.areas.items()
            if is_fitted[piece]
        ]

    def first_regions(self) -> list[ScanRegion]:
        """Enough of the labelled images to judge the set by, those with objects first."""
        regions = [region for region in self.whole().scan_regions() if not self.is_unlabelled(region.picture)]
        regions.sort(key=lambda region: region.picture not in self.object_pieces)
        areas = (
            np.cumsum([(x1 - x0) * (y1 - y0) for _, (x0, y0, x1, y1), _ in regions]) / self.typical_size**2
        )
        return regions[: int(np.searchsorted(areas, _SAMPLED_AREA)) + 3]

    def assign(self, windows: np.ndarray, reshaped: np.ndarray | None = None) -> Assignment:
        """Windows that are marked as `reshaped` may also fit an object's own box."""
        boxes, scenes = boxes_of(windows, self.aspect), self.pictures.scenes[windows["picture"]]
        (iou, nearest, _), ignored = (index.overlaps(boxes, scenes) for index in self._indices)
        if reshaped is not None and reshaped.any():
            rows = np.flatnonzero(reshaped)
            own = self._box_index.overlaps(boxes[rows], scenes[rows])
            better = own.iou > iou[rows]
            iou[rows[better]], nearest[rows[better]] = own.iou[better], own.nearest[better]
        unknown = ((ignored.iou > BACKGROUND_IOU) | (ignored.cover > 0.5)) & (
            iou < np.maximum(ignored.iou, 0.5)
        )
        places = np.where((iou > BACKGROUND_IOU)[:, None], self.all_objects.boxes[nearest], boxes)
        return Assignment(iou, nearest, ~unknown & ~self.is_held(places, scenes))

    def is_background(self, windows: np.ndarray) -> np.ndarray:
        """Which windows may serve as negatives."""
        iou, _, usable = self.assign(windows)
        return usable & (iou <= BACKGROUND_IOU)

    def require_suits(self, settings: Settings) -> None:
        spec, color = settings.feature_spec, self.pyramids.color
        fits = (spec.color, spec.aspect) == (color, self.aspect) if spec else settings.color in (None, color)
        require(
            fits and settings.channels in (None, self.look.channels),
            "the set was prepared for another color, channels or window: prepare it with these options",
        )

    def fingerprint(self) -> str:
        """Of the pixels and the labels. Checkpoints store it."""
        total, order = 0, np.lexsort((self.ignored[:, 0], self.ignored_scenes))
        ignored = (self.ignored[order], self.ignored_scenes[order], np.zeros(len(order), np.intp))
        for array in (self.all_objects.boxes, self.object_scenes, self.all_objects.classes, *ignored):
            total = zlib.crc32(array.tobytes(), total)
        total = zlib.crc32(self.pyramids.pixels.data, zlib.crc32(self.pyramids.shapes.tobytes(), total))
        window = () if self.aspect == window_aspect(self.all_objects.boxes) else (self.aspect,)
        return repr((total, self.class_names, self.sizes, self.crops, self.pyramids.color, *window))
