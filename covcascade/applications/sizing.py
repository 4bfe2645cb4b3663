"""Sizes of round objects, the figures of their distribution, and the verdict on an image."""

from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageDraw

from covcascade.geometry.boxes import box_sizes

_EDGE_PIXELS = 1.0


@dataclass(frozen=True)
class SizeFigures:
    """Percentiles of diameter by number, and the Sauter mean, Σd³ / Σd²."""

    d10: float
    d50: float
    d90: float
    sauter_mean: float


@dataclass(frozen=True)
class PolymerRule:
    """What an image of polymer has. Area is the better sign, as false alarms tend to be small."""

    min_count: int = 1
    min_area: float = 0.01

    def holds(self, count: int, covered: float) -> bool:
        return count >= self.min_count and covered >= self.min_area


def size_figures(diameters: np.ndarray) -> SizeFigures | None:
    if len(diameters) == 0:
        return None
    d10, d50, d90 = np.percentile(diameters, (10, 50, 90)).tolist()
    return SizeFigures(d10, d50, d90, float(np.sum(diameters**3) / np.sum(diameters**2)))


def diameters_of(boxes: np.ndarray) -> np.ndarray:
    """The diameter of the circle with the area of each box's ellipse."""
    return box_sizes(boxes.astype(float))


def cut_by_frame(boxes: np.ndarray, height: int, width: int) -> np.ndarray:
    """Which boxes cross the image's edge or come within a pixel of it."""
    return np.hstack([boxes[:, :2], (width, height) - boxes[:, 2:]]).min(axis=1) < _EDGE_PIXELS


def area_fraction(boxes: np.ndarray, height: int, width: int) -> float:
    """The share of the image that the boxes' ellipses cover. Overlaps count once."""
    mask = Image.new("1", (width, height))
    pen = ImageDraw.Draw(mask)
    for x0, y0, x1, y1 in np.rint(boxes).astype(int).tolist():
        pen.ellipse((x0, y0, max(x1 - 1, x0), max(y1 - 1, y0)), fill=255)
    return mask.histogram()[255] / (height * width)
