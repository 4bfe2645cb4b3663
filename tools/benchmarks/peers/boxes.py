"""Box layouts, and the shapes of a set's labels. Boxes are rows of x0, y0, x1, y1."""

import numpy as np

from covcascade.geometry.boxes import box_sizes
from covcascade.scenes import LabelledSet


def extents(boxes: np.ndarray) -> np.ndarray:
    """Widths and heights."""
    return boxes[:, 2:] - boxes[:, :2]


def around(middles: np.ndarray, extent: np.ndarray) -> np.ndarray:
    return np.hstack([middles - extent / 2, middles + extent / 2])


def as_xywh(boxes: np.ndarray) -> np.ndarray:
    return np.hstack([boxes[:, :2], extents(boxes)])


def labelled_boxes(labels: LabelledSet) -> np.ndarray:
    return np.vstack([scene.boxes for scene in labels.scenes])


def median_aspect(labels: LabelledSet) -> float:
    """Width over height."""
    widths, heights = extents(labelled_boxes(labels)).T
    return float(np.median(widths / heights))


def size_range(labels: LabelledSet) -> tuple[float, float]:
    smallest, largest = np.percentile(box_sizes(labelled_boxes(labels)), [2, 99])
    return float(smallest), float(largest)


def have_outlines(labels: LabelledSet) -> bool:
    return any(scene.objects.outlines is not None for scene in labels.scenes)


def are_tall(labels: LabelledSet) -> bool:
    return median_aspect(labels) < 0.6


def are_square(labels: LabelledSet) -> bool:
    return 0.9 < median_aspect(labels) < 1.1
