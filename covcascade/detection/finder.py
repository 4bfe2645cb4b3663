"""What a detector needs of a recipe's trained result."""

from abc import ABC, abstractmethod

import numpy as np

from covcascade.descriptors.extractor import FeatureSpec, PatchGroup
from covcascade.detection.grid import Grid, Layer, ScanRegion
from covcascade.detections import Detections
from covcascade.errors import InputError
from covcascade.imaging.pyramid import Pyramids
from covcascade.parallel import spans
from covcascade.records import require


class Finder(ABC):
    aspect: float
    """The window's width over its height."""

    def __post_init__(self) -> None:
        require(1e-3 <= self.aspect <= 1e3, "bad window shape")

    @property
    def class_count(self) -> int:
        return 1

    @property
    @abstractmethod
    def learner_counts(self) -> list[int]:
        """The weak learners of each stage."""

    @property
    @abstractmethod
    def chosen_patches(self) -> list[PatchGroup]:
        """The patches that boosting chose or, without a boosted stage, the fixed ones."""

    @abstractmethod
    def layers(self, region: ScanRegion, shapes: np.ndarray) -> list[Layer]:
        """The windows that a search scans."""

    @abstractmethod
    def stages_passed(self, pyramids: Pyramids, windows: np.ndarray) -> np.ndarray:
        """How many stages each window passes."""

    def stages_passed_on(self, pyramids: Pyramids, grid: Grid, wanted: np.ndarray) -> np.ndarray:
        """The same for the windows of a scan that a mask picks. A finder's scan may have a faster way."""
        numbers = np.flatnonzero(wanted)
        parts = (self.stages_passed(pyramids, grid[numbers[part]]) for part in spans(len(numbers), 2**15))
        return np.concatenate([np.zeros(0, int), *parts])

    def feature_spec(self, color: str) -> FeatureSpec:
        raise InputError("only a model of the auto recipe has a feature specification")

    def confidences(self, pyramids: Pyramids, windows: np.ndarray) -> np.ndarray:
        """The stages passed, plus a fraction that ranks the windows that got equally far."""
        return self.stages_passed(pyramids, windows).astype(float)

    @abstractmethod
    def find(self, pyramids: Pyramids, region: ScanRegion, jobs: int | None) -> Detections:
        """One row for each object, with a score in 0..1, in order of falling score."""

    def candidates(self, pyramids: Pyramids, region: ScanRegion, jobs: int | None) -> Detections:
        """As `find`, but with the near neighbours left in that only outlines can tell apart."""
        return self.find(pyramids, region, jobs)

    @property
    def nesting(self) -> np.ndarray | None:
        """A square table of the classes that may lie one inside the other, if any do."""
        return None
