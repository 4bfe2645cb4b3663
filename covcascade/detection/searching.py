"""Searching one picture: in each of its exposures, and in regions of it."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from covcascade.detection.grid import Box, ScanRegion
from covcascade.detection.suppression import merge_searches
from covcascade.detections import Detections
from covcascade.geometry.boxes import box_centres
from covcascade.geometry.overlap import BoxIndex
from covcascade.imaging.blank import Content
from covcascade.imaging.channels import Rendering, overview
from covcascade.imaging.exposures import Exposure, find_exposures
from covcascade.imaging.pyramid import Pyramids, build_pyramid
from covcascade.simd import workspace

_CONTEXT = 1.3
"""How far around its centre a window looks, in sides of the object."""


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
        on_outliers = [self._scan_outliers(picture, exposure, area) for exposure in exposures[:-1]]
        elsewhere = ~np.any([each.touches_outliers(narrowest.boxes) for each in exposures[:-1]], axis=0)
        counts = [(each.scores >= self.sure_score).sum() for each in (*on_outliers, narrowest[elsewhere])]
        if exposures[-1].content == Content.TEXTURE and any(counts[:-1]):
            counts[-1] = 0
        best = max(range(len(counts)), key=lambda number: (counts[number], number))
        found = narrowest if best == len(on_outliers) else self._scan(picture, exposures[best], area)
        # An object that is cut off is still found, but less exactly.
        clear = merge_searches(on_outliers[:best])
        sure = BoxIndex(clear.boxes[clear.scores >= self.sure_score])
        return merge_searches([found[sure.overlaps(found.boxes).iou < 0.5], clear]) if best else found

    def _scan_outliers(self, picture: Rendering, exposure: Exposure, area: Box) -> Detections:
        low = np.maximum(exposure.outliers[:, :2].min(axis=0) - self.sizes[0], area[:2])
        high = np.minimum(exposure.outliers[:, 2:].max(axis=0) + self.sizes[0], area[2:])
        found = self._scan(picture, exposure, (*low, *high)) if (low < high).all() else Detections.of_boxes()
        return found[exposure.touches_outliers(found.boxes)]

    def _scan(self, picture: Rendering, exposure: Exposure, area: Box) -> Detections:
        with workspace() as room:
            pyramids = build_pyramid(picture.pixels, self.color, exposure.levels, self.jobs, room)
            return self.find(pyramids, ScanRegion(0, area, self.sizes))
