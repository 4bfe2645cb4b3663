"""A trained detector, as users hold it."""

import math
from pathlib import Path

import numpy as np
import numpy.typing as npt

from covcascade.cascade.finder import Finder, Hits, join_hits
from covcascade.cascade.grid import Grid, Search, whole_picture
from covcascade.cascade.merge import leaders_by_score, suppress
from covcascade.cascade.store import write_record
from covcascade.detections import Detections
from covcascade.imaging.levels import Levels, as_channels, find_levels
from covcascade.imaging.portrait import PORTRAIT_SHAPE
from covcascade.imaging.pyramid import COLORS, Pyramids, build_pyramid
from covcascade.imaging.windows import boxes_of, windows_on
from covcascade.matching import box_areas, box_centres, box_sizes, overlapping_pairs
from covcascade.parallel import spans
from covcascade.records import record, require, require_array

SMALLEST_SIZE = 4.0
_SIZE_SLACK = 1.25
_CONTEXT = 1.3
"""How far around its centre a window looks, in sides of the object."""


@record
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
    portrait: np.ndarray
    """The mean object."""

    def __post_init__(self) -> None:
        require_array(self.portrait, np.float16, PORTRAIT_SHAPE, "the mean object")
        require(self.color in COLORS, f"the colour is one of {', '.join(COLORS)}")
        require(len(self.class_names) == self.finder.class_count, "the class names do not fit the model")
        require(0 <= self.threshold <= 1, "the threshold lies in 0..1")
        _check_sizes(self.sizes)

    def detect(
        self,
        image: npt.ArrayLike,
        min_score: float | None = None,
        *,
        regions: npt.ArrayLike | None = None,
        sizes: tuple[float, float] | None = None,
        jobs: int | None = None,
    ) -> Detections:
        """Find the objects in a grey or RGB array of any dtype and range.

        `min_score` replaces the model's threshold; 0 gives every detection. `regions` are (n, 4) boxes
        that the objects' centres must lie in, and `sizes` replaces the model's size range: time is spent
        only on what is searched. `jobs` is the number of threads, by default one a core.
        """
        min_score = self.threshold if min_score is None else min_score
        require(0 <= min_score <= 1, f"the least score lies in 0..1, not {min_score}")
        # Box regression may take a window past the sizes that were scanned, which a caller's limits forbid.
        least, greatest = (0, math.inf) if sizes is None else _check_sizes(sizes)
        sizes = self.sizes if sizes is None else (least, greatest)
        pixels = as_channels(image)
        levels = find_levels(pixels, jobs)
        if regions is None:
            pyramids = build_pyramid(pixels, self.color, levels, jobs)
            hits = find_in_frame(self.finder, pyramids, whole_picture(pyramids.shapes, 0, sizes), jobs)
        else:
            hits = join_hits(
                [self._search(pixels, levels, region, sizes, jobs) for region in _as_boxes(regions)]
            )
            hits = hits.take(leaders_by_score(suppress(hits.boxes, hits.scores, 0.6), hits.scores))
        found = box_sizes(hits.boxes)
        wanted = (
            (hits.scores >= min_score) & (found >= least / _SIZE_SLACK) & (found <= greatest * _SIZE_SLACK)
        )
        return Detections(*hits.take(wanted), self.class_names)

    def _search(
        self,
        pixels: np.ndarray,
        levels: Levels,
        region: np.ndarray,
        sizes: tuple[float, float],
        jobs: int | None,
    ) -> Hits:
        frame = np.tile(pixels.shape[1::-1], 2)
        area = np.clip(region, 0, frame)
        if (area[2:] <= area[:2]).any():
            return join_hits([])
        reach = _CONTEXT * sizes[1] * self.finder.aspect ** np.array([0.5, -0.5])
        left, top, right, bottom = np.clip(area + np.r_[-reach, reach + 1], 0, frame).astype(int)
        corner = np.array([left, top, left, top])
        pyramids = build_pyramid(pixels[top:bottom, left:right], self.color, levels, jobs)
        hits = find_in_frame(self.finder, pyramids, Search(0, tuple((area - corner).tolist()), sizes), jobs)
        hits = hits._replace(boxes=hits.boxes + corner)
        centres = box_centres(hits.boxes)
        return hits.take(((centres >= area[:2]) & (centres <= area[2:])).all(axis=1))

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
    def learner_counts(self) -> list[int]:
        return self.finder.learner_counts

    def stages_passed(self, image: npt.ArrayLike, boxes: npt.ArrayLike) -> np.ndarray:
        """How many stages the window of each of (n, 4) boxes passes."""
        pyramids = build_pyramid(as_channels(image), self.color)
        return self.finder.stages_passed(pyramids, windows_on(_as_boxes(boxes)))

    def scan_counts(self, image: npt.ArrayLike, avoid: npt.ArrayLike) -> np.ndarray:
        """How many scanned windows clear of the `avoid` boxes enter the cascade, then survive each stage."""
        pyramids = build_pyramid(as_channels(image), self.color)
        grid = Grid(self.finder.layers(whole_picture(pyramids.shapes, 0, self.sizes), pyramids.shapes))
        ended = np.zeros(len(self.learner_counts) + 1, int)
        for part in spans(len(grid), 2**15):
            windows = grid[part]
            touching, _ = overlapping_pairs(boxes_of(windows, self.finder.aspect), _as_boxes(avoid))
            passed = self.finder.stages_passed(pyramids, np.delete(windows, touching))
            ended += np.bincount(passed, minlength=len(ended))
        return np.cumsum(ended[::-1])[::-1]


def find_in_frame(finder: Finder, pyramids: Pyramids, search: Search, jobs: int | None) -> Hits:
    """A finder's hits, cut to the picture as labels are."""
    hits = finder.find(pyramids, search, jobs)
    height, width = pyramids.shapes[search.picture].tolist()
    hits = hits._replace(boxes=np.minimum(np.maximum(hits.boxes, 0), (width, height, width, height)))
    inside = box_areas(hits.boxes) > 0
    return hits if inside.all() else hits.take(inside)


def _check_sizes(sizes: tuple[float, float]) -> tuple[float, float]:
    smallest, largest = map(float, sizes)
    problem = f"sizes go up from {SMALLEST_SIZE:.0f} px or more, not from {smallest:g} to {largest:g}"
    require(SMALLEST_SIZE <= smallest <= largest and math.isfinite(smallest), problem)
    return smallest, largest


def _as_boxes(boxes: npt.ArrayLike) -> np.ndarray:
    array = np.asarray(boxes, float)
    fits = array.size == 0 or (array.ndim <= 2 and array.shape[-1:] == (4,))
    require(fits and np.isfinite(array).all(), "boxes are rows of four finite numbers: x0, y0, x1, y1")
    return array.reshape(-1, 4)
