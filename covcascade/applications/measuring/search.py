"""What a worker does to each picture: find the objects, measure them, and draw them."""

import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np

from covcascade.applications.search import Search
from covcascade.detections import Detections, PixelSize, pixel_sides
from covcascade.drawing.overlay import Overlay
from covcascade.geometry.frame import pixels_without_data
from covcascade.geometry.raster import paint
from covcascade.io import images
from covcascade.io.calibration import Calibration, stated_calibration
from covcascade.io.files import VIDEO_SUFFIXES, suffix_of

PIXELS = "px"
"""The unit where no other is known."""


def given_calibration(pixel_size: PixelSize | None, unit: str | None) -> Calibration | None:
    """What `--pixel-size` and `--unit` state, if anything."""
    if pixel_size is None:
        return None
    sides = pixel_sides(pixel_size)
    return stated_calibration(*sides, unit or "µm") or Calibration(*sides, PIXELS)


@dataclass(frozen=True, eq=False, kw_only=True)
class MeasuringSearch(Search):
    """Gives each object its figures as `columns`, and the picture's own as `metadata`."""

    outlines: bool = True
    calibration: Calibration | None = None
    """In place of each file's own."""
    enlarges: bool = True
    """Whether an overlay of small objects may be larger than its image, to make room for their numbers."""

    def for_file(self, path: Path | None, frame: int | None = None) -> Self:
        calibration = self.calibration or (images.calibration(path, frame) if path else None)
        return replace(
            self,
            calibration=calibration,
            pixel_size=calibration.micrometres if calibration else None,
            enlarges=path is None or suffix_of(path) not in VIDEO_SUFFIXES,
        )

    def find(self, image: np.ndarray, jobs: int | None = None) -> Detections:
        return measured(super().find(image, jobs), image, self.calibration)

    def overlay(self, found: Detections, numbers: bool | None = True) -> Overlay:
        pixel, unit = found.metadata["pixel"], found.metadata["unit"]
        return found.overlay(numbers=numbers, scores=self.scores, pixel_size=pixel, unit=unit)

    def draw(self, image: np.ndarray, found: Detections) -> np.ndarray:
        overlay = self.overlay(found)
        return overlay.draw(image, overlay.zoom_for_numbers(image.shape) if self.enlarges else 1)


def measured(found: Detections, image: np.ndarray, calibration: Calibration | None) -> Detections:
    """With the columns of `Detections.measure`, and the picture's pixel size, unit and areas in pixels."""
    known = calibration or Calibration(1.0, 1.0, PIXELS)
    found = replace(found, outlines=found.shapes)
    columns = found.measure(image, (known.width, known.height))
    blank, canvas = pixels_without_data(image), np.zeros(image.shape[:2], np.uint16)

    def count_with_data(pixels: np.ndarray) -> int:
        return int(np.count_nonzero(pixels if blank is None else pixels & ~blank))

    covered = [0] * len(found.class_names)
    for index in np.unique(found.classes).tolist():
        paint(canvas, found.shapes[found.classes == index], index + 1)
        covered[index] = count_with_data(canvas == index + 1)
    metadata = {
        "pixel": [known.width, known.height],
        "unit": known.unit,
        "pixels": math.prod(canvas.shape) - (0 if blank is None else int(blank.sum())),
        "covered": count_with_data(canvas > 0),
        "covered_by_class": covered,
    }
    own = {name: column for name, column in columns.items() if name not in ("id", "class", "score")}
    return replace(found, columns=own, metadata=metadata)
