"""Searching one picture: in each of its exposures, and in regions of it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np

from covcascade.detection.grid import Box, ScanRegion
from covcascade.detection.suppression import merge_searches
from covcascade.detections import Detections
from covcascade.geometry.boxes import box_areas, box_centres, box_sizes
from covcascade.geometry.overlap import BoxIndex
from covcascade.imaging.blank import Content
from covcascade.imaging.channels import Rendering, overview
from covcascade.imaging.exposures import Exposure, find_exposures
from covcascade.imaging.pyramid import Pyramids, build_pyramid
from covcascade.simd import workspace

_CONTEXT = 1.3
"""How far around its centre a window looks, in sides of the object."""
_MOST_SPLITS = 2
_GRAIN_SIZES, _GRAIN_WEIGHT = (6, 13), 0.15


@dataclass(frozen=True)
class PictureSearch:
    find: Callable[[Pyramids, ScanRegion], Detections]
    color: str
    aspect: float
    sizes: tuple[float, float]
    sure_score: float
    """Detections that score as much are evidence for their exposure."""
    skips_blanks: bool
    jobs: int | None

    def whole(self, picture: Rendering) -> Detections:
        height, width = picture.pixels.shape[:2]
        return self._search(picture, find_exposures(*picture, self.jobs), (0, 0, width, height))

    def regions(self, picture: Rendering, regions: np.ndarray) -> Detections:
        """The objects whose centres lie in (n, 4) boxes. Only those and a sample of the rest are read."""
        usual = find_exposures(overview(picture.pixels), picture.by_channel)[-1]
        frame = np.tile(picture.pixels.shape[1::-1], 2)
        reach, parts = _CONTEXT * self.sizes[1] * self.aspect ** np.array([0.5, -0.5]), []
        for area in np.clip(regions, 0, frame):
            if (area[2:] <= area[:2]).any():
                continue
            left, top, right, bottom = np.clip(area + np.r_[-reach, reach + 1], 0, frame).astype(int)
            part = picture._replace(pixels=picture.pixels[top:bottom, left:right])
            widened = (each.widened(usual) for each in find_exposures(*part, self.jobs))
            exposures = list({each.levels: each for each in widened}.values())
            found = self._search(part, exposures, tuple((area - (left, top, left, top)).tolist()))
            centres = box_centres((found := found.shifted(left, top)).boxes)
            parts.append(found[((centres >= area[:2]) & (centres <= area[2:])).all(axis=1)])
        return merge_searches(parts)

    def _search(self, picture: Rendering, exposures: list[Exposure], area: Box) -> Detections:
        """In the exposure that shows the most objects, and around the outliers that it cuts off."""
        if self.skips_blanks and exposures[0].content == Content.NOTHING:
            return Detections.of_boxes()
        narrowest = self._scan(picture, exposures[-1], area)
        if len(exposures) == 1:
            return narrowest
        scan = cache(lambda number, *areas: self._scan(picture, exposures[number], *areas))
        on_outliers = []
        for number, exposure in enumerate(exposures[:-1]):
            near = scan(number, *self._around_outliers(exposure, area))
            on_outliers.append(near[exposure.touches_outliers(near.boxes)])
        elsewhere = ~np.any([each.touches_outliers(narrowest.boxes) for each in exposures[:-1]], axis=0)
        counts = [self._evidence(each) for each in (*on_outliers, narrowest[elsewhere])]
        if exposures[-1].content == Content.TEXTURE and any(counts[:-1]):
            counts[-1] = 0
        best = max(range(len(counts)), key=lambda number: (counts[number], number))
        found = narrowest if best == len(on_outliers) else scan(best, area)
        # An object that is cut off is still found, but less exactly.
        clear = merge_searches(on_outliers[:best])
        sure = BoxIndex(clear.boxes[clear.scores >= self.sure_score])
        return merge_searches([found[sure.overlaps(found.boxes).iou < 0.5], clear]) if best else found

    def _evidence(self, found: Detections) -> float:
        """The sure detections, of which tiny ones count little: stretched grain gives those by hundreds."""
        sizes = box_sizes(found.boxes[found.scores >= self.sure_score])
        return float((np.interp(sizes, _GRAIN_SIZES, (_GRAIN_WEIGHT, 1)) ** 2).sum())

    def _around_outliers(self, exposure: Exposure, area: Box) -> list[Box]:
        """All of `area` where they span much of it, so that the scan can serve again."""
        around = _clusters(exposure.outliers + np.array([-1, -1, 1, 1]) * self.sizes[0], 2 * self.sizes[0])
        around = around.clip(np.tile(area[:2], 2), np.tile(area[2:], 2))
        if box_areas(around).sum() > box_areas(np.array([area]))[0] / 2:
            return [area]
        return list(map(tuple, around[box_areas(around) > 0].tolist()))

    def _scan(self, picture: Rendering, exposure: Exposure, *areas: Box) -> Detections:
        with workspace() as room:
            pyramids = build_pyramid(picture.pixels, self.color, exposure.levels, self.jobs, room)
            return merge_searches([self.find(pyramids, ScanRegion(0, area, self.sizes)) for area in areas])


def _clusters(boxes: np.ndarray, gap: float, splits: int = _MOST_SPLITS) -> np.ndarray:
    """The few boxes around groups of (n, 4) boxes that a wide `gap` divides, such as a caption and a bar."""
    for axis in (1, 0) if splits and len(boxes) > 1 else ():
        boxes = boxes[np.argsort(boxes[:, axis])]
        gaps = boxes[1:, axis] - np.maximum.accumulate(boxes[:-1, axis + 2])
        if gaps.max() > max(gap, np.ptp(boxes[:, axis::2]) / 4):
            return np.vstack(
                [_clusters(part, gap, splits - 1) for part in np.split(boxes, [gaps.argmax() + 1])]
            )
    return np.r_[boxes[:, :2].min(axis=0), boxes[:, 2:].max(axis=0)][None]
