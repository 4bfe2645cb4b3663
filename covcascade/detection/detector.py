"""A trained detector, as users hold it."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import numpy.typing as npt

from covcascade.descriptors.extractor import FeatureSpec
from covcascade.detection.finder import Finder
from covcascade.detection.grid import ScanRegion, whole_picture
from covcascade.detection.model_file import write_record
from covcascade.detection.sizes import SizeLimits, SizeRange
from covcascade.detection.suppression import suppress
from covcascade.detections import Detections
from covcascade.geometry.boxes import box_areas, box_centres
from covcascade.imaging.levels import Levels, as_channels, find_levels, overview
from covcascade.imaging.mean_object import MEAN_OBJECT_SHAPE
from covcascade.imaging.pyramid import COLORS, Pyramids, build_pyramid
from covcascade.records import record, require, require_array
from covcascade.simd import workspace

_CONTEXT = 1.3
"""How far around its centre a window looks, in sides of the object."""


@record("detector")
class Detector:
    """Finds objects in images. It never changes, so threads can share one."""

    recipe: str
    color: str
    class_names: tuple[str, ...]
    sizes: tuple[float, float]
    """The least and greatest square root of a box's area that is searched for, in pixels."""
    threshold: float
    """The score that a detection needs by default."""
    finder: Finder
    notes: tuple[str, ...]
    """What training found and measured, a line each."""
    mean_object: np.ndarray
    """The mean object."""

    def __post_init__(self) -> None:
        require_array(self.mean_object, np.float16, MEAN_OBJECT_SHAPE, "the mean object")
        require(self.color in COLORS, f"the colour is one of {', '.join(COLORS)}")
        require(len(self.class_names) == self.finder.class_count, "the class names do not fit the model")
        require(0 <= self.threshold <= 1, "the threshold lies in 0..1")
        self.size_range()

    def detect(
        self,
        image: npt.ArrayLike,
        min_score: float | None = None,
        *,
        regions: npt.ArrayLike | None = None,
        sizes: SizeLimits | None = None,
        jobs: int | None = None,
    ) -> Detections:
        """Find the objects in a grey or RGB array of any dtype and range.

        `min_score` replaces the model's threshold; 0 gives every detection. `regions` are (n, 4) boxes
        that the objects' centres must lie in, and `sizes` replaces the model's size range: time is spent
        only on what is searched. `jobs` is the number of threads, by default one a core.
        """
        min_score = self.threshold if min_score is None else min_score
        require(0 <= min_score <= 1, f"the least score lies in 0..1, not {min_score}")
        size_range = self.size_range(sizes)
        pixels = as_channels(image)
        if regions is None:
            with workspace() as room:
                pyramids = build_pyramid(pixels, self.color, None, jobs, room)
                region = whole_picture(pyramids.shapes, 0, size_range.scanned)
                found = find_in_frame(self.finder, pyramids, region, jobs)
        else:
            levels = find_levels(overview(pixels))
            parts = [
                self._search(pixels, levels, each, size_range.scanned, jobs) for each in _as_boxes(regions)
            ]
            found = suppress(Detections.concatenate(parts), 0.6)
        found = found[(found.scores >= min_score) & size_range.admits(found.boxes)]
        return replace(found, class_names=self.class_names)

    def size_range(self, limits: SizeLimits | None = None) -> SizeRange:
        return SizeRange.of(self.sizes, limits)

    def _search(
        self,
        pixels: np.ndarray,
        levels: Levels,
        region: np.ndarray,
        sizes: tuple[float, float],
        jobs: int | None,
    ) -> Detections:
        frame = np.tile(pixels.shape[1::-1], 2)
        area = np.clip(region, 0, frame)
        if (area[2:] <= area[:2]).any():
            return Detections.of_boxes()
        reach = _CONTEXT * sizes[1] * self.finder.aspect ** np.array([0.5, -0.5])
        left, top, right, bottom = np.clip(area + np.r_[-reach, reach + 1], 0, frame).astype(int)
        part, inside = pixels[top:bottom, left:right], tuple((area - (left, top, left, top)).tolist())
        own = find_levels(part, jobs) if overview(pixels) is not pixels else levels
        levels = Levels(min(levels.black, own.black), max(levels.white, own.white))
        with workspace() as room:
            pyramids = build_pyramid(part, self.color, levels, jobs, room)
            found = find_in_frame(self.finder, pyramids, ScanRegion(0, inside, sizes), jobs).shifted(
                left, top
            )
        centres = box_centres(found.boxes)
        return found[((centres >= area[:2]) & (centres <= area[2:])).all(axis=1)]

    def save(self, path: str | Path) -> None:
        """Write the model to exactly `path`. An earlier file there stays whole if this fails."""
        write_record(self, path)

    def describe(self) -> str:
        counts = self.learner_counts
        learners = " + ".join(map(str, counts))
        head = (
            f"Finds: {', '.join(self.class_names)}",
            f"Sizes: {self.sizes[0]:.0f} to {self.sizes[1]:.0f} px (the square root of a box's area), "
            f"{self.finder.aspect:.2f} times as wide as high",
            f"Recipe: {self.recipe}, {self.color}; {len(counts)} stages with {learners} learners",
            f"Default threshold: {self.threshold:.3f}",
        )
        return "\n".join(head + self.notes)

    @property
    def feature_spec(self) -> FeatureSpec:
        """Its window, colour, descriptors and standardisation, for `train(..., feature_spec=)`."""
        return self.finder.feature_spec(self.color)

    @property
    def learner_counts(self) -> list[int]:
        return self.finder.learner_counts


def find_in_frame(finder: Finder, pyramids: Pyramids, region: ScanRegion, jobs: int | None) -> Detections:
    """What a finder finds, cut to the picture as labels are."""
    found = finder.find(pyramids, region, jobs)
    height, width = pyramids.shapes[region.picture].tolist()
    found = replace(found, boxes=found.boxes.clip(0, (width, height, width, height)))
    return found[box_areas(found.boxes) > 0]


def _as_boxes(boxes: npt.ArrayLike) -> np.ndarray:
    array = np.asarray(boxes, float)
    fits = array.size == 0 or (array.ndim <= 2 and array.shape[-1:] == (4,))
    require(fits and np.isfinite(array).all(), "boxes are rows of four finite numbers: x0, y0, x1, y1")
    return array.reshape(-1, 4)
