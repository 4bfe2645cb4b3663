"""Which sizes of object are searched for and reported. A size is the square root of a box's area."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from covcascade.geometry.boxes import box_sizes
from covcascade.records import require

SMALLEST_SIZE = 4.0
SizeLimits = tuple[float | None, float | None]
"""The least and greatest size that a user asks for, in pixels. None keeps the model's own."""
_SLACK = 1.25
"""How far box regression takes objects past the sizes that were scanned."""
_END, _NARROW, _CROWDED, _FEWEST_CROWDING = 1.1, 1.6, 0.3, 3


class SizeRange(NamedTuple):
    scanned: tuple[float, float]
    reported: tuple[float, float]
    scale: float = 1.0
    widened: tuple[bool, bool] = (False, False)
    """Whether each end lies beyond the model's own."""

    @classmethod
    def of(cls, own: tuple[float, float], limits: SizeLimits | None, scale: float = 1.0) -> "SizeRange":
        """A limit that is the model's own, as it is printed, changes nothing. A wider one loses nothing."""
        require(0 < scale < math.inf, f"the scale is a number above 0, not {scale:g}")
        problem = f"at a scale of {scale:.3g} the objects are under {SMALLEST_SIZE:.0f} px, too small to find"
        require(own[1] * scale >= SMALLEST_SIZE, problem)
        own = max(own[0] * scale, SMALLEST_SIZE), own[1] * scale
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
        return cls((low, high), (floor, ceiling), scale, (low < own[0], high > own[1]))

    def admits(self, boxes: np.ndarray) -> np.ndarray:
        sizes = box_sizes(boxes)
        return (sizes >= self.reported[0]) & (sizes <= self.reported[1])


@dataclass
class SizeTally:
    """Counts the detections at the ends of the range that was searched, where more may lie beyond.

    >>> tally = SizeTally()
    >>> tally.add(np.tile([0.0, 0, 20, 20], (30, 1)), SizeRange.of((20, 80), None))
    >>> tally.advice()[0][:44]
    '30 of 30 objects are at the small end of the'
    """

    total: int = 0
    small: int = 0
    large: int = 0

    def add(self, boxes: np.ndarray, searched: SizeRange) -> None:
        sizes, (low, high) = box_sizes(boxes), searched.scanned
        # Where a range is narrow, all that it is meant for lies near both of its ends.
        margin = min(_END, (high / low) ** 0.15) if high > _NARROW * low else 1 / _END
        self.total += len(sizes)
        self.small += int((sizes < low * margin).sum())
        self.large += int((sizes > high / margin).sum())

    def advice(self) -> list[str]:
        ends = ((self.small, "small", "--min-size", "below"), (self.large, "large", "--max-size", "above"))
        return [
            f"{count:,} of {self.total:,} objects are at the {end} end of the size range, so more may lie "
            f"past it: widen {option}, or give a --scale {side} 1 for another magnification"
            for count, end, option, side in ends
            if count >= max(_FEWEST_CROWDING, _CROWDED * self.total)
        ]
