"""Keeping a set within memory: the surroundings of every object, and a sample of the background."""

import math
from dataclasses import dataclass

import numpy as np

from covcascade.detection.grid import Box
from covcascade.geometry.boxes import box_centres, box_sizes
from covcascade.imaging.pyramid import OCTAVES, Pyramids
from covcascade.imaging.windows import LONGEST_STEP

MAX_PYRAMID_PIXELS = 330_000_000
FINEST_STEP = 1 / 40
"""The least distance between any view's samples, in sizes of its window."""
_BACKGROUND_SHARE, _LEAST_TILE = 0.22, 1_500_000
_FINE_REACH, _CONTEXT_REACH = 1.15, 2.6
"""How far jittered windows look from an object's centre, in its size: their finest view, and their widest."""


@dataclass(frozen=True)
class Budget:
    """What to keep of each picture, where not all fit."""

    tile_pixels: float
    """The most of one picture that is kept as background."""
    tile_every: int
    reach: float
    step: float
    """The detail that objects are kept in, as `FINEST_STEP`."""

    @classmethod
    def plan(cls, boxes: np.ndarray, picture_count: int, picture_pixels: float) -> "Budget":
        """`picture_pixels` is the size of a typical picture's pyramid."""
        background = MAX_PYRAMID_PIXELS * _BACKGROUND_SHARE
        tile = min(max(background / picture_count, _LEAST_TILE), background)
        every = math.ceil(picture_count * min(tile, picture_pixels) / background)
        plan = cls(tile, every, _FINE_REACH, FINEST_STEP)
        while plan.pixels_around(boxes) > MAX_PYRAMID_PIXELS - background and plan.step < 1:
            # Less of the surroundings first, and only then less detail.
            reach, step = (
                (plan.reach - 0.05, plan.step) if plan.reach > 0.8 else (plan.reach, plan.step * 1.1)
            )
            plan = cls(tile, every, reach, step)
        return plan

    def pixels_around(self, boxes: np.ndarray) -> float:
        sizes = box_sizes(boxes)
        first, spans = self._first_octaves(sizes), self._spans(boxes)
        sides = (spans[:, :, 2:] - spans[:, :, :2]) / 2.0 ** np.arange(OCTAVES)[:, None] + 2
        return float((sides.prod(axis=2) * (np.arange(OCTAVES) >= first[:, None])).sum())

    def surroundings(self, whole: Pyramids, boxes: np.ndarray) -> list[Pyramids]:
        firsts = self._first_octaves(box_sizes(boxes)).tolist()
        return [whole.cut(spans, first) for spans, first in zip(self._spans(boxes), firsts, strict=True)]

    def tile(self, whole: Pyramids, boxes: np.ndarray, rng: np.random.Generator) -> tuple[Pyramids, Box]:
        """A part of the picture around one of its objects, and the area of it that can be scanned."""
        frame = whole.shapes[0, ::-1]
        sides = frame * min(math.sqrt(self.tile_pixels / len(whole.pixels)), 1)
        centre = rng.choice(box_centres(boxes)) if len(boxes) else rng.random(2) * frame
        corner = np.clip(centre - sides / 2, 0, frame - sides)
        area = np.r_[corner, corner + sides]
        margins = np.outer(48 * 2.0 ** np.arange(OCTAVES), [-1, -1, 1, 1])
        return whole.cut(area + margins, 0), tuple(area.tolist())

    def _first_octaves(self, sizes: np.ndarray) -> np.ndarray:
        return np.ceil(np.log2(sizes * self.step / LONGEST_STEP)).clip(0, OCTAVES - 1).astype(int)

    def _spans(self, boxes: np.ndarray) -> np.ndarray:
        """(n, OCTAVES, 4): the box to keep of each octave. Only coarse views look far."""
        sizes = box_sizes(boxes)
        coarseness = np.arange(OCTAVES) - self._first_octaves(sizes)[:, None]
        margins = sizes[:, None] * (np.minimum(self.reach * 1.5 ** coarseness.clip(0), _CONTEXT_REACH) - 0.5)
        return boxes[:, None] + margins[:, :, None] * (-1, -1, 1, 1)
