"""What a batch does to each picture."""

from dataclasses import dataclass

import numpy as np

from covcascade.detection.detector import Detector
from covcascade.detection.sizes import SMALLEST_SIZE, SizeLimits, SizeRange
from covcascade.detections import Detections
from covcascade.errors import InputError


@dataclass(frozen=True, eq=False)
class Search:
    """A detector with its options. An application overrides how to find, or how to draw."""

    detector: Detector
    min_score: float | None = None
    min_size: float | None = None
    max_size: float | None = None

    def __post_init__(self) -> None:
        least, greatest = self.detector.sizes
        try:
            SizeRange.of(self.detector.sizes, self.sizes)
        except InputError as error:
            raise InputError(
                f"{error}: give --min-size and a greater --max-size, "
                f"as the model's own range is {least:.0f} to {greatest:.0f}"
            ) from None

    @property
    def sizes(self) -> SizeLimits:
        return None if self.min_size is None else max(self.min_size, SMALLEST_SIZE), self.max_size

    def find(self, image: np.ndarray, jobs: int | None = None) -> Detections:
        return self.detector.detect(image, self.min_score, sizes=self.sizes, jobs=jobs)

    def draw(self, image: np.ndarray, found: Detections) -> np.ndarray:
        return found.draw(image)
