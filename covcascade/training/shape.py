"""The window's shape and the size range, from the labelled boxes."""

import numpy as np

from covcascade.detection.sizes import SMALLEST_SIZE
from covcascade.detections import Detections
from covcascade.geometry.boxes import box_sizes, log_aspects
from covcascade.geometry.overlap import BoxIndex

_NESTED_SHARE = 0.1
_MOST_SLENDER = 64.0
_FEW_BOXES, _USUAL_SPREAD = 100, 0.25


def window_aspect(boxes: np.ndarray) -> float:
    """Width over height; exactly 1 if nearly so, which lets a window turn."""
    aspect = float(np.clip(np.exp(np.median(log_aspects(boxes))), 1 / _MOST_SLENDER, _MOST_SLENDER))
    return 1.0 if 0.92 < aspect < 1 / 0.92 else aspect


def slips(boxes: np.ndarray) -> np.ndarray:
    """Which boxes are mere slips of the mouse."""
    sizes = box_sizes(boxes)
    return sizes < min(np.median(sizes) / 2, 3)


def nested_classes(objects: Detections, scenes: np.ndarray) -> tuple[tuple[int, int], ...]:
    """The pairs of classes of which one often lies inside the other, where suppression would remove it."""
    inner, outer, iou, cover = BoxIndex(objects.boxes, scenes).pairs(objects.boxes, scenes)
    pairs = np.c_[objects.classes[inner], objects.classes[outer]]
    is_inside = (cover > 0.9) & (iou > 0.1) & ((iou < 0.6) | (pairs[:, 0] != pairs[:, 1]))
    kinds, counts = np.unique(pairs[is_inside], axis=0, return_counts=True)
    usual = counts >= _NESTED_SHARE * np.bincount(objects.classes)[kinds].min(axis=1)
    return tuple(map(tuple, kinds[usual].tolist()))


def size_range(boxes: np.ndarray, min_size: float, crops: bool) -> tuple[float, float]:
    """The smallest sizes cost most of a scan, and the largest almost nothing."""
    logs = np.log(box_sizes(boxes))
    doubt = (0.2 + 1.5 * logs.std()) / np.sqrt(len(logs))  # A few boxes understate the spread.
    smallest = max(np.exp(np.quantile(logs, 0.01) - doubt), min(min_size, np.exp(logs.min())), SMALLEST_SIZE)
    # Crops have been resized, so they don't tell how large objects get.
    largest = np.exp(logs.max() + doubt) * (6 if crops else 1.2)
    return float(smallest), float(max(largest, smallest))


def with_long_tail(sizes: tuple[float, float], boxes: np.ndarray) -> tuple[float, float]:
    """Sizes that vary much have a long tail, which a few boxes miss."""
    tail = 2 * max(np.log(box_sizes(boxes)).std() - _USUAL_SPREAD, 0) / np.sqrt(len(boxes))
    return sizes if len(boxes) >= _FEW_BOXES else (sizes[0], sizes[1] * float(np.exp(tail)))
