"""Trained support vector classifiers. Each takes one descriptor a column, in whole vectors."""

from abc import ABC, abstractmethod

import numpy as np

from covcascade.descriptors.base import Descriptor
from covcascade.descriptors.geodesic import PlainCovariance, squared_distances, tangent_vectors
from covcascade.records import record, require, require_array
from covcascade.simd.linear import add_dot

MAX_SUPPORT = 10_000


class Svm(ABC):
    weights: np.ndarray
    bias: float

    @property
    def learner_count(self) -> int:
        return 1

    @abstractmethod
    def check(self, descriptor: Descriptor) -> None:
        """Refuse a descriptor whose vectors this classifier cannot take."""

    @abstractmethod
    def inputs(self, vectors: np.ndarray) -> np.ndarray:
        """What the weights multiply."""

    def margins(self, vectors: np.ndarray) -> np.ndarray:
        margins = np.full(vectors.shape[1], self.bias, np.float32)
        add_dot(self.weights, self.inputs(vectors), margins)
        return margins


@record("linear-svm")
class LinearSvm(Svm):
    weights: np.ndarray
    bias: float

    def check(self, descriptor: Descriptor) -> None:
        require_array(self.weights, np.float32, (descriptor.length,), "SVM weights")

    def inputs(self, vectors: np.ndarray) -> np.ndarray:
        return vectors


@record("tangent-svm")
class TangentSvm(LinearSvm):
    """Linear in the tangent space of covariance matrices at one reference."""

    whitener: np.ndarray

    def check(self, descriptor: Descriptor) -> None:
        super().check(descriptor)
        _check_whiteners(self.whitener[None], 1, descriptor)

    def inputs(self, vectors: np.ndarray) -> np.ndarray:
        return tangent_vectors(vectors, self.whitener)


@record("geodesic-svm")
class GeodesicSvm(Svm):
    """The kernel is exp(-gamma d²), with d the geodesic distance between covariance matrices."""

    weights: np.ndarray
    bias: float
    gamma: float
    whiteners: np.ndarray
    """The inverse square root of each support matrix."""

    @property
    def learner_count(self) -> int:
        return len(self.weights)

    def check(self, descriptor: Descriptor) -> None:
        require(0 < self.weights.size <= MAX_SUPPORT and 0 < self.gamma < 1e6, "bad SVM kernel")
        require_array(self.weights, np.float32, (self.weights.size,), "SVM weights")
        _check_whiteners(self.whiteners, self.weights.size, descriptor)

    def inputs(self, vectors: np.ndarray) -> np.ndarray:
        return geodesic_kernel(squared_distances(vectors, self.whiteners), self.gamma)


def geodesic_kernel(squares: np.ndarray, gamma: float) -> np.ndarray:
    # The bound keeps clear of subnormal numbers, which are slow.
    return np.exp(np.maximum(squares * np.float32(-gamma), -50))


def _check_whiteners(whiteners: np.ndarray, count: int, descriptor: Descriptor) -> None:
    side = descriptor.side if isinstance(descriptor, PlainCovariance) else -1
    require_array(whiteners, np.float32, (count, side, side), "an SVM's covariance matrices")
