"""Trained support vector classifiers. Each takes one descriptor a column, in whole vectors."""

from abc import ABC, abstractmethod

import numpy as np

from covcascade.descriptors.base import Descriptor
from covcascade.descriptors.geodesic import PlainCovariance, squared_distances, tangent_vectors
from covcascade.records import record, require, require_array
from covcascade.simd.linear import ROWS, add_dot, affine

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
        return gaussian_kernel(squared_distances(vectors, self.whiteners), self.gamma)


@record("gaussian-svm")
class GaussianSvm(Svm):
    """The kernel is exp(-d²), with d the Euclidean distance between whitened descriptors."""

    weights: np.ndarray
    bias: float
    whitener: np.ndarray
    offset: np.ndarray
    """A descriptor x becomes x @ whitener + offset, which zeros pad to a multiple of ROWS."""
    support: np.ndarray
    """Whitened, one a column."""

    @property
    def learner_count(self) -> int:
        return len(self.weights)

    def check(self, descriptor: Descriptor) -> None:
        count, length = self.weights.size, self.offset.size
        require(0 < count <= MAX_SUPPORT and length and count % ROWS == length % ROWS == 0, "bad SVM kernel")
        require_array(self.weights, np.float32, (count,), "SVM weights")
        require_array(self.whitener, np.float32, (descriptor.length, length), "an SVM's whitener")
        require_array(self.offset, np.float32, (length,), "an SVM's offset")
        require_array(self.support, np.float32, (length, count), "support vectors")

    def inputs(self, vectors: np.ndarray) -> np.ndarray:
        points = np.empty((len(self.offset), vectors.shape[1]), np.float32)
        affine(self.whitener, self.offset, vectors, -np.inf, points)
        squares = np.empty((len(self.weights), vectors.shape[1]), np.float32)
        with np.errstate(over="ignore", invalid="ignore"):  # A damaged model's NaN margins pass nothing.
            affine(-2 * self.support, (self.support**2).sum(axis=0), points, -np.inf, squares)
            return gaussian_kernel(squares + (points**2).sum(axis=0), 1)


def gaussian_kernel(squares: np.ndarray, gamma: float) -> np.ndarray:
    # The bound keeps clear of subnormal numbers, which are slow.
    return np.exp(np.maximum(squares * np.float32(-gamma), -50))


def _check_whiteners(whiteners: np.ndarray, count: int, descriptor: Descriptor) -> None:
    side = descriptor.side if isinstance(descriptor, PlainCovariance) else -1
    require_array(whiteners, np.float32, (count, side, side), "an SVM's covariance matrices")
