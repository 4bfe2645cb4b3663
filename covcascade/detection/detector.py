"""A trained detector, as users hold it."""

import math
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import numpy.typing as npt

from covcascade.descriptors.extractor import FeatureSpec
from covcascade.detection.finder import Finder
from covcascade.detection.finding import find_objects
from covcascade.detection.model_file import write_record
from covcascade.detection.searching import PictureSearch
from covcascade.detection.size_prior import SizePrior
from covcascade.detection.sizes import SMALLEST_SIZE, SizeLimits, SizeRange
from covcascade.detection.suppression import merge_searches
from covcascade.detections import Detections
from covcascade.geometry.outlines import Outlines
from covcascade.imaging.channels import ChannelChoice, Rendering, all_channels, parse_channels, renderings
from covcascade.imaging.exposures import best_exposure, find_exposures
from covcascade.imaging.mean_object import MEAN_OBJECT_SHAPE
from covcascade.imaging.pyramid import COLORS, Pyramids, build_pyramid
from covcascade.outlining.outliner import Outliner
from covcascade.parallel import thread_count
from covcascade.records import record, require, require_array

_SAME_MAGNIFICATION = 0.02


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
    """A small picture of the objects, for its patches to be drawn on."""
    channels: tuple[int, ...] = ()
    """Those that showed the objects, from 1. There are none if it learnt from grey or colour pictures."""
    channel_count: int = 0
    """How many channels the training images had, or 0 if that is not known."""
    pixel_sizes: tuple[float, float] | None = None
    """The finest and coarsest pixel of the training images in µm, if they were calibrated."""
    skips_blanks: bool = True
    """Whether an image of only noise and mottle is taken to be empty. Not if such ones had labels."""
    outliner: Outliner | None = None
    size_prior: SizePrior | None = None

    def __post_init__(self) -> None:
        require_array(self.mean_object, np.float16, MEAN_OBJECT_SHAPE, "the mean object")
        require(self.color in COLORS, f"the colour is one of {', '.join(COLORS)}")
        require(len(self.class_names) == self.finder.class_count, "the class names do not fit the model")
        require(0 <= self.threshold <= 1, "the threshold lies in 0..1")
        require(len(self.channels) <= 3 and min(self.channels, default=1) > 0, "bad channels")
        require(self.pixel_sizes is None or 0 < self.pixel_sizes[0] <= self.pixel_sizes[1], "bad pixel sizes")
        require(SMALLEST_SIZE <= self.sizes[0] <= self.sizes[1], "bad sizes")

    def detect(
        self,
        image: npt.ArrayLike,
        min_score: float | None = None,
        *,
        regions: npt.ArrayLike | None = None,
        sizes: SizeLimits | None = None,
        scale: float | None = None,
        pixel_size: float | None = None,
        channels: ChannelChoice = None,
        outlines: bool = False,
        jobs: int | None = None,
    ) -> Detections:
        """Find the objects in a (h, w) or (h, w, channels) array of any dtype and range.

        `min_score` replaces the model's threshold; 0 gives every detection. `regions` are (n, 4) boxes
        that the objects' centres must lie in, and `sizes` replaces the model's size range, in pixels: time
        is spent only on what is searched. `scale` is how many times as large objects appear as in training.
        Without it, a `pixel_size` in µm gives the scale if the training images were calibrated.
        `channels` count from 1. `outlines` asks for those even from a model that learnt none.
        `jobs` is the number of threads, by default one a core.

        >>> import covcascade, skimage.data
        >>> covcascade.load("round").detect(skimage.data.coins()).boxes.shape
        (24, 4)
        """
        min_score = self.threshold if min_score is None else min_score
        require(0 <= min_score <= 1, f"the least score lies in 0..1, not {min_score}")
        thread_count(jobs)
        size_range, sure_score = self.size_range(sizes, scale, pixel_size), (1 + 2 * self.threshold) / 3
        prior = self.size_prior
        search = PictureSearch(
            partial(
                find_objects,
                self.finder,
                self.outliner,
                min_score=min(min_score, sure_score),
                outlines=outlines,
                jobs=jobs,
                weigh=partial(prior.weigh, scale=size_range.scale, widened=size_range.widened)
                if prior
                else None,
            ),
            self.color,
            self.finder.aspect,
            size_range.scanned,
            sure_score,
            self.skips_blanks,
            jobs,
        )
        areas = None if regions is None else _as_boxes(regions)
        found = merge_searches(
            [
                search.whole(picture) if areas is None else search.regions(picture, areas)
                for picture in self._renderings(image, channels)
            ]
        )
        found = found[(found.scores >= min_score) & size_range.admits(found.boxes)]
        if (outlines or self.outliner) and found.outlines is None:
            found = replace(found, outlines=Outlines.absent(0))
        return replace(found, class_names=self.class_names)

    def size_range(
        self, sizes: SizeLimits | None = None, scale: float | None = None, pixel_size: float | None = None
    ) -> SizeRange:
        """What `detect` scans and reports with these arguments."""
        if scale is None and pixel_size is not None and self.pixel_sizes:
            require(0 < pixel_size < math.inf, f"the pixel size is a number above 0, not {pixel_size:g}")
            ratio = float(np.clip(pixel_size, *self.pixel_sizes)) / pixel_size
            scale = ratio if abs(ratio - 1) > _SAME_MAGNIFICATION else None
        return SizeRange.of(self.sizes, sizes, 1.0 if scale is None else scale)

    def pyramid_of(
        self, image: npt.ArrayLike, objects: np.ndarray, channels: ChannelChoice = None
    ) -> Pyramids:
        """An image with these (n, 4) labels as the stages see it, for looking at them one by one."""
        pictures = self._renderings(image, channels)
        require(len(pictures) == 1, "stages are measured on one channel: give --channels")
        exposure = best_exposure(find_exposures(*pictures[0]), objects)
        return build_pyramid(pictures[0].pixels, self.color, exposure.levels)

    def _renderings(self, image: npt.ArrayLike, asked: ChannelChoice) -> list[Rendering]:
        return renderings(
            all_channels(image), self.color, self.channels, self.channel_count, parse_channels(asked)
        )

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
            *["Outlines: learnt from the labels"] * bool(self.outliner),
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


def _as_boxes(boxes: npt.ArrayLike) -> np.ndarray:
    array = np.asarray(boxes, float)
    fits = array.size == 0 or (array.ndim <= 2 and array.shape[-1:] == (4,))
    require(fits and np.isfinite(array).all(), "boxes are rows of four finite numbers: x0, y0, x1, y1")
    return array.reshape(-1, 4)
