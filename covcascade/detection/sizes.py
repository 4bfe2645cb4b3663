"""Which sizes of object are searched for and reported. A size is the square root of a box's area."""

import math
from typing import NamedTuple

import numpy as np

from covcascade.geometry.boxes import box_sizes
from covcascade.records import require

SMALLEST_SIZE = 4.0
SizeLimits = tuple[float | None, float | None]
"""The least and greatest size that a user asks for, in pixels. None keeps the model's own."""
_SLACK = 1.25
"""How far box regression takes objects past the sizes that were scanned."""


class SizeRange(NamedTuple):
    scanned: tuple[float, float]
    reported: tuple[float, float]

    @classmethod
    def of(cls, own: tuple[float, float], limits: SizeLimits | None) -> "SizeRange":
        """A limit that is the model's own, as it is printed, changes nothing. A wider one loses nothing."""
        least, greatest = (
            None if limit is None or abs(limit - end) <= 0.5 else float(limit)
            for limit, end in zip(limits or (None, None), own, strict=True)
        )
        low, high = own[0] if least is None else least, own[1] if greatest is None else greatest
        require(
            SMALLEST_SIZE <= low <= high and math.isfinite(low),
            f"sizes go up from {SMALLEST_SIZE:.0f} px or more, not from {low:g} to {high:g}",
        )
        floor = 0 if least is None else low if low > own[0] else min(low, own[0] / _SLACK)
        ceiling = math.inf if greatest is None else high if high < own[1] else max(high, own[1] * _SLACK)
        return cls((low, high), (floor, ceiling))

    def admits(self, boxes: np.ndarray) -> np.ndarray:
        sizes = box_sizes(boxes)
        return (sizes >= self.reported[0]) & (sizes <= self.reported[1])
