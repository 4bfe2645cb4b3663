"""What boosting, mining and scanning know of a descriptor."""

from abc import ABC, abstractmethod
from functools import cached_property

import numpy as np

from covcascade.imaging.averages import Average
from covcascade.imaging.features import FEATURES
from covcascade.records import require


class Descriptor(ABC):
    """Turns averages over a patch into a vector that a linear regressor can use.

    Arrays of averages have the shape (1 + patches, len(self.averages), windows). Their first patch is
    the whole view, and their windows fill whole SIMD vectors.
    """

    features: tuple[str, ...]

    def __post_init__(self) -> None:
        known = set(self.features) <= set(FEATURES) and len(set(self.features)) == len(self.features)
        require(self.features and known, f"pixel features are among {', '.join(FEATURES)}, each once")

    @cached_property
    def averages(self) -> tuple[Average, ...]:
        return self.list_averages()

    @abstractmethod
    def list_averages(self) -> tuple[Average, ...]:
        """The averages that the descriptor is a function of."""

    @property
    @abstractmethod
    def length(self) -> int:
        """The numbers in one vector."""

    @property
    def reference_shape(self) -> tuple[int, ...]:
        """The shape of what a weak learner learns about its patch, besides the regressor."""
        return (0, 0)

    def fit_reference(self, averages: np.ndarray) -> np.ndarray:
        """The float32 reference for one patch, from positives that were drawn by their weights."""
        return np.zeros(self.reference_shape, np.float32)

    @abstractmethod
    def describe(self, averages: np.ndarray, references: np.ndarray, out: np.ndarray) -> None:
        """Fill `out`, of shape (patches, length, windows), with finite numbers."""
