"""The count, density, area fraction and sizes of one class, in one picture or in many."""

from dataclasses import dataclass, field

import numpy as np

from covcascade.applications.measuring.distribution import Distribution
from covcascade.detections import Detections

CALIPERS = {"feret_max": "Length", "feret_min": "Width"}
SHAPES = (*CALIPERS, "aspect_ratio", "circularity")
_SLENDER = 1.5
"""From this median aspect ratio on, a diameter says less than a length and a width."""
_FILLS_FRAME = 5.0
"""The weight of an object that spans over half the frame each way."""


@dataclass
class Tally:
    """Objects that the frame cuts are counted, but only whole ones are sized, each with its `weight`."""

    images: int = 0
    count: int = 0
    whole: int = 0
    weight: float = 0.0
    filling: int = 0
    """How many whole objects nearly fill their frame."""
    filling_weight: float = 0.0
    image_area: float = 0.0
    covered_area: float = 0.0
    diameters: Distribution = field(default_factory=Distribution)
    shapes: dict[str, Distribution] = field(default_factory=lambda: {name: Distribution() for name in SHAPES})

    def add(self, found: Detections, class_index: int | None = None) -> None:
        """A measured picture's objects of one class, or by default all of them."""
        facts = found.metadata
        rows = slice(None) if class_index is None else found.classes == class_index
        covered = facts["covered"] if class_index is None else facts["covered_by_class"][class_index]
        weights, pixel_area = found.columns["weight"][rows], facts["pixel"][0] * facts["pixel"][1]
        self.images += 1
        self.count += len(weights)
        self.whole += int(np.count_nonzero(weights))
        self.weight += float(weights.sum())
        filling = weights[weights > _FILLS_FRAME]
        self.filling += len(filling)
        self.filling_weight += float(filling.sum())
        self.image_area += facts["pixels"] * pixel_area
        self.covered_area += covered * pixel_area
        for name, distribution in {"diameter": self.diameters, **self.shapes}.items():
            distribution.add(found.columns[name][rows], weights)

    @property
    def is_slender(self) -> bool:
        return bool(self.shapes["aspect_ratio"].percentiles(0.5) >= _SLENDER)

    def figures(self) -> dict[str, float]:
        """By their names as columns. One that no object gives is NaN."""
        area = self.image_area or np.nan
        return {
            "count": self.count,
            "whole": self.whole,
            "image_area": self.image_area,
            "density": self.count / area,
            "corrected_density": self.weight / area,
            "area_fraction": self.covered_area / area,
            **self.diameters.size_figures(),
            **{f"median_{name}": float(self.shapes[name].percentiles(0.5)) for name in CALIPERS},
        }
