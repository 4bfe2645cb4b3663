"""The sizes that a live model looks for: those of the marked boxes, and those that its start knew."""

import math
from dataclasses import replace

import numpy as np

from covcascade.detection.detector import Detector
from covcascade.detection.size_prior import SizePrior
from covcascade.detection.sizes import SMALLEST_SIZE
from covcascade.geometry.boxes import box_sizes
from covcascade.training.shape import size_range

_BELOW, _ABOVE = 1.15, 2.5
"""Larger objects cost almost nothing to look for, and bring few false alarms."""
_MARK_COUNTS, _PRIOR_STRENGTHS = (3, 12), (0, 0.85)
"""The first few marks say little of which sizes there are."""
_STEP = 1.3
"""Just over a third of an octave."""


def sized(model: Detector, boxes: np.ndarray, start: Detector | None) -> Detector:
    """The range moves in thirds of an octave, so that the scan's grid stays put from round to round."""
    if not len(boxes):
        return replace(model, sizes=start.sizes, size_prior=start.size_prior) if start else model
    low, high = 3 * np.log2([size_range(boxes, 0, False)[0] / _BELOW, box_sizes(boxes).max() * _ABOVE])
    ends = [2 ** (math.floor(low) / 3), 2 ** (math.ceil(high) / 3), *(start.sizes if start else ())]
    sizes = max(min(ends), SMALLEST_SIZE), max(ends)
    prior = SizePrior.of(boxes, sizes, float(np.interp(len(boxes), _MARK_COUNTS, _PRIOR_STRENGTHS)))
    return replace(model, sizes=sizes, size_prior=_milder(prior, start.size_prior) if start else prior)


def reaches(earlier: tuple[float, float], later: tuple[float, float]) -> bool:
    """Whether a search of one range can stand for one of the other, whose ends hold few objects."""
    return earlier[0] <= later[0] * _STEP and earlier[1] >= later[1] / _STEP**2


def _milder(own: SizePrior, other: SizePrior | None) -> SizePrior | None:
    """One click must not hide the other sizes that the start finds."""
    if other is None:
        return None
    penalties = np.minimum(own.penalties, np.interp(own.logs, other.logs, other.penalties))
    return replace(own, penalties=penalties.astype(np.float32))
