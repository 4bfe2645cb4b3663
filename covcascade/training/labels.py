"""The labels of all training pictures, arranged to judge millions of windows."""

from typing import NamedTuple

import numpy as np

from covcascade.cascade.merge import box_overlap
from covcascade.simd import kernel


class Overlaps(NamedTuple):
    iou: np.ndarray
    """With the box that overlaps most."""
    box: np.ndarray
    """That box's index, or -1."""
    inside: np.ndarray
    """The largest part of the window that lies in one box."""


class Boxes:
    """Boxes of many pictures, with their classes."""

    def __init__(self, boxes: np.ndarray, pictures: np.ndarray, classes: np.ndarray) -> None:
        order = np.lexsort((boxes[:, 0], pictures))
        self.boxes, self.pictures, self.classes = boxes[order], pictures[order], classes[order]
        # Sorted by picture and left edge, so bisection finds the few that can touch a window.
        self._lefts = self._key(self.boxes[:, 0], self.pictures)
        self._rights = np.maximum.accumulate(self._key(self.boxes[:, 2], self.pictures))

    def __len__(self) -> int:
        return len(self.boxes)

    def take(self, keep: np.ndarray) -> "Boxes":
        return Boxes(self.boxes[keep], self.pictures[keep], self.classes[keep])

    def overlaps(self, boxes: np.ndarray, pictures: np.ndarray) -> Overlaps:
        firsts = np.searchsorted(self._rights, self._key(boxes[:, 0], pictures))
        ends = np.searchsorted(self._lefts, self._key(boxes[:, 2], pictures))
        result = Overlaps(np.zeros(len(boxes)), np.full(len(boxes), -1), np.zeros(len(boxes)))
        _overlaps(boxes, self.boxes, firsts, ends, *result)
        return result

    @staticmethod
    def _key(x: np.ndarray, pictures: np.ndarray) -> np.ndarray:
        return pictures * 2.0**26 + np.clip(x, -(2.0**24), 2.0**24)


@kernel
def _overlaps(
    windows: np.ndarray,
    boxes: np.ndarray,
    firsts: np.ndarray,
    ends: np.ndarray,
    best_iou: np.ndarray,
    best_box: np.ndarray,
    most_inside: np.ndarray,
) -> None:
    for window in range(len(windows)):
        for box in range(firsts[window], ends[window]):
            iou, inside = box_overlap(windows[window], boxes[box])
            most_inside[window] = max(most_inside[window], inside)
            if iou > best_iou[window]:
                best_iou[window], best_box[window] = iou, box
