"""What a detector needs of a recipe's trained result."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from covcascade.cascade.grid import Layer, Search
from covcascade.descriptors.bank import Probe
from covcascade.imaging.pyramid import Pyramids
from covcascade.records import require


class Hits(NamedTuple):
    boxes: np.ndarray
    scores: np.ndarray
    classes: np.ndarray

    def take(self, keep: np.ndarray) -> "Hits":
        return Hits(self.boxes[keep], self.scores[keep], self.classes[keep])


def join_hits(parts: list[Hits]) -> Hits:
    nothing = Hits(np.zeros((0, 4)), np.zeros(0), np.zeros(0, np.intp))
    return Hits(*map(np.concatenate, zip(nothing, *parts, strict=True)))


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
    def chosen_probes(self) -> list[Probe]:
        """The patches that boosting chose or, without a boosted stage, the fixed ones."""

    @abstractmethod
    def layers(self, search: Search, shapes: np.ndarray) -> list[Layer]:
        """The windows that a search scans."""

    @abstractmethod
    def stages_passed(self, pyramids: Pyramids, windows: np.ndarray) -> np.ndarray:
        """How many stages each window passes."""

    def confidences(self, pyramids: Pyramids, windows: np.ndarray) -> np.ndarray:
        """The stages passed, plus a fraction that ranks the windows that got equally far."""
        return self.stages_passed(pyramids, windows).astype(float)

    @abstractmethod
    def find(self, pyramids: Pyramids, search: Search, jobs: int | None) -> Hits:
        """One hit for each object, with a score in 0..1, in order of falling score."""
