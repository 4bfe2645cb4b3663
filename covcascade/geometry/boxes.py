"""Upright boxes: floats x0, y0, x1, y1 in pixels, 0-based and half-open."""

import numpy as np
import numpy.typing as npt


def as_boxes(boxes: npt.ArrayLike) -> np.ndarray:
    """A contiguous (n, 4) float64 array."""
    return np.ascontiguousarray(boxes, float).reshape(-1, 4)


def box_areas(boxes: np.ndarray) -> np.ndarray:
    """Width times height of (..., 4) boxes."""
    return (boxes[..., 2] - boxes[..., 0]) * (boxes[..., 3] - boxes[..., 1])


def box_sizes(boxes: np.ndarray) -> np.ndarray:
    """The square root of each box's area, which is what "size" means throughout."""
    return np.sqrt(box_areas(boxes))


def box_centres(boxes: np.ndarray) -> np.ndarray:
    """x, y of the middle of (..., 4) boxes."""
    return (boxes[..., :2] + boxes[..., 2:]) / 2


def log_aspects(boxes: np.ndarray) -> np.ndarray:
    """The logarithm of width over height of (n, 4) boxes."""
    return np.log((boxes[:, 2] - boxes[:, 0]) / (boxes[:, 3] - boxes[:, 1]))
