"""What a detector finds in one image."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Detections:
    """Objects in order of falling score."""

    boxes: np.ndarray
    """(n, 4) floats: x0, y0, x1, y1, 0-based and half-open."""
    scores: np.ndarray
    """(n,) floats in 0..1."""
    classes: np.ndarray
    """(n,) indices into `class_names`."""
    class_names: tuple[str, ...] = ("object",)

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, keep: np.ndarray | slice) -> "Detections":
        """The detections that a mask, an index array or a slice selects."""
        return Detections(self.boxes[keep], self.scores[keep], self.classes[keep], self.class_names)
