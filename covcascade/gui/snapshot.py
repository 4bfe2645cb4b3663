"""All that the window shows of an annotator, made ready off the window's thread."""

import math
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np

from covcascade.applications.annotating.annotator import Annotator
from covcascade.gui.drawing import Drawing, draw
from covcascade.io.calibration import Calibration
from covcascade.io.images import calibration

_calibration = lru_cache(maxsize=1)(calibration)


@dataclass(frozen=True, eq=False)
class Snapshot:
    annotator: Annotator
    index: int
    image: np.ndarray
    drawing: Drawing
    class_names: tuple[str, ...]
    counts: list[int]
    """By class."""
    marked: int
    rejected: int
    diameters: np.ndarray
    unit: str
    threshold: float
    has_model: bool
    is_current: bool
    can_undo: bool

    @property
    def path(self) -> Path:
        return self.annotator.pictures[self.index].path

    @property
    def channel_count(self) -> int:
        return math.prod(self.image.shape[2:])

    @classmethod
    def of(cls, annotator: Annotator, earlier: "Snapshot | None") -> "Snapshot":
        is_current = annotator.is_current  # First, as a round may end at any time.
        image, marks, objects = annotator.image, annotator.marks, annotator.objects
        pixel = _calibration(annotator.pictures[annotator.index].path) or Calibration(1, 1, "px")
        return cls(
            annotator,
            annotator.index,
            image,
            draw(image.shape, objects, marks, earlier.drawing if earlier else None),
            annotator.class_names,
            np.bincount(objects.classes, minlength=len(annotator.class_names)).tolist(),
            len(marks.objects),
            len(marks.rejected),
            2 * np.sqrt(objects.shapes.areas * pixel.width * pixel.height / np.pi),
            pixel.unit,
            annotator.threshold,
            annotator.model is not None,
            is_current,
            annotator.can_undo,
        )
