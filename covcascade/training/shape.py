"""The window's shape and the size range, from the labelled boxes."""

import numpy as np

from covcascade.detection.sizes import SMALLEST_SIZE
from covcascade.geometry.boxes import box_sizes, log_aspects

_ODD_SHAPE = np.log(2.2)
_MOST_SLENDER = 64.0


def window_aspect(boxes: np.ndarray) -> float:
    """Width over height; exactly 1 if nearly so, which lets a window turn."""
    aspect = float(np.clip(np.exp(np.median(log_aspects(boxes))), 1 / _MOST_SLENDER, _MOST_SLENDER))
    return 1.0 if 0.92 < aspect < 1 / 0.92 else aspect


def odd_boxes(boxes: np.ndarray) -> np.ndarray:
    """Which boxes are far more slender or squat than the rest, or mere slips of the mouse."""
    deviations = np.abs(log_aspects(boxes) - np.median(log_aspects(boxes)))
    sizes = box_sizes(boxes)
    return (deviations > max(_ODD_SHAPE, 7 * np.median(deviations))) | (sizes < min(np.median(sizes) / 2, 3))


def size_range(boxes: np.ndarray, min_size: float, crops: bool) -> tuple[float, float]:
    """The smallest sizes cost most of a scan, and the largest almost nothing."""
    logs = np.log(box_sizes(boxes))
    doubt = (0.2 + 1.5 * logs.std()) / np.sqrt(len(logs))  # A few boxes understate the spread.
    smallest = max(np.exp(np.quantile(logs, 0.01) - doubt), min(min_size, np.exp(logs.min())), SMALLEST_SIZE)
    # Crops have been resized, so they don't tell how large objects get.
    largest = np.exp(logs.max() + doubt) * (6 if crops else 1.2)
    return float(smallest), float(max(largest, smallest))
