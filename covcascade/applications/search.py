"""What a batch does to each picture."""

from dataclasses import dataclass

import numpy as np

from covcascade.cascade.detector import SMALLEST_SIZE, Detector
from covcascade.detections import Detections
from covcascade.errors import InputError
from covcascade.matching import box_sizes


@dataclass(frozen=True, eq=False)
class Search:
    """A detector with its options. An application overrides how to find, or how to draw."""

    detector: Detector
    min_score: float | None = None
    min_size: float | None = None
    max_size: float | None = None

    def __post_init__(self) -> None:
        low, high = self.sizes
        if not low <= high:
            least, greatest = self.detector.sizes
            raise InputError(
                f"no size is at least {low:g} and at most {high:g} pixels: give --min-size and a greater "
                f"--max-size, as the model's own range is {least:.0f} to {greatest:.0f}"
            )

    @property
    def sizes(self) -> tuple[float, float]:
        """The sizes to scan: those asked for, with the model's own for an end that is not given."""
        low, high = self.detector.sizes
        return (
            low if self.min_size is None else max(self.min_size, SMALLEST_SIZE),
            high if self.max_size is None else self.max_size,
        )

    def find(self, image: np.ndarray, jobs: int | None = None) -> Detections:
        if self.min_size is None and self.max_size is None:
            return self.detector.detect(image, self.min_score, jobs=jobs)
        found = self.detector.detect(image, self.min_score, sizes=self.sizes, jobs=jobs)
        # The detector allows some slack around the sizes.
        sizes = box_sizes(found.boxes)
        return found[(sizes >= (self.min_size or 0)) & (sizes <= (self.max_size or np.inf))]

    def draw(self, image: np.ndarray, found: Detections) -> np.ndarray:
        return found.draw(image)
