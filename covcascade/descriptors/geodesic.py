"""The moments paper's region covariance (its equation 8), and geodesic distances between many of them.

Matrices are packed: (d(d+1)/2, n) float32, a column for each upper triangle, in whole vectors.
"""

import math

import numpy as np

from covcascade.descriptors.covariance import VARIANCE_FLOOR, Covariance
from covcascade.records import record, require
from covcascade.simd import WIDTH, Lanes, clamp, inline, kernel, load, padded, scratch, splat, store
from covcascade.spd.lanes import MAX_PACKED, fit_poles, whiten
from covcascade.spd.tridiagonal import POLES, log_vector

_POLES = (POLES, 1e-5)


@record("plain-covariance")
class PlainCovariance(Covariance):
    """The packed matrix itself, not divided by the window's deviations and not mapped to a tangent space."""

    def __post_init__(self) -> None:
        super().__post_init__()
        require(not (self.with_means or self.rough), "bad covariance options")

    @property
    def reference_shape(self) -> tuple[int, ...]:
        return (0, 0)

    def fit_reference(self, averages: np.ndarray) -> np.ndarray:
        return np.zeros(self.reference_shape, np.float32)

    def centred(self, averages: np.ndarray) -> np.ndarray:
        """Upper triangles (..., length, n) from averages (..., len(self.averages), n), in their precision."""
        rows, columns = np.triu_indices(self.side)
        return averages[..., self.side :, :] - averages[..., rows, :] * averages[..., columns, :]

    def describe(self, averages: np.ndarray, references: np.ndarray, out: np.ndarray) -> None:
        out[:] = self.centred(averages[1:])
        out[:, np.equal(*np.triu_indices(self.side))] += VARIANCE_FLOOR


def side_of(packed: np.ndarray) -> int:
    return math.isqrt(2 * len(packed))


def unpack(packed: np.ndarray) -> np.ndarray:
    """(n, d, d) float64 matrices."""
    side = side_of(packed)
    rows, columns = np.triu_indices(side)
    matrices = np.empty((packed.shape[1], side, side))
    matrices[:, rows, columns] = matrices[:, columns, rows] = packed.T
    return matrices


def in_whole_vectors(columns: np.ndarray) -> np.ndarray:
    """A C-ordered float32 copy, with the last column repeated to fill the last vector."""
    count = columns.shape[1]
    return np.ascontiguousarray(columns[:, np.arange(padded(count)).clip(max=count - 1)], np.float32)


def tangent_vectors(packed: np.ndarray, whitener: np.ndarray) -> np.ndarray:
    """The log map of each column, at the matrix whose inverse square root is `whitener`."""
    out = np.empty_like(packed)
    _tangent_vectors(packed, whitener, fit_poles(*_POLES), out, tuple(range(len(whitener))))
    return out


def squared_distances(packed: np.ndarray, whiteners: np.ndarray) -> np.ndarray:
    """(m, n): from the matrices whose inverse square roots are (m, d, d) `whiteners`, to each column."""
    out = np.empty((len(whiteners), packed.shape[1]), np.float32)
    _squared_distances(packed, whiteners, fit_poles(*_POLES), out, tuple(range(whiteners.shape[1])))
    return out


@inline
def _tangent(
    packed: np.ndarray, first: int, whitener: np.ndarray, poles: np.ndarray, out: Lanes, axis: tuple[int, ...]
) -> None:
    size = len(axis) * (len(axis) + 1) // 2
    matrix = scratch(MAX_PACKED, splat(0))
    for t in range(size):
        matrix[t] = load(packed, t * packed.shape[1] + first)
    whiten(matrix, whitener, axis)
    log_vector(matrix, poles, out, axis)
    for t in range(size):
        out[t] = clamp(out[t], -50, 50)


@kernel
def _tangent_vectors(
    packed: np.ndarray, whitener: np.ndarray, poles: np.ndarray, out: np.ndarray, axis: tuple[int, ...]
) -> None:
    vector, count = scratch(MAX_PACKED, splat(0)), packed.shape[1]
    for first in range(0, count, WIDTH):
        _tangent(packed, first, whitener, poles, vector, axis)
        for t in range(len(out)):
            store(out, t * count + first, vector[t])


@kernel
def _squared_distances(
    packed: np.ndarray, whiteners: np.ndarray, poles: np.ndarray, out: np.ndarray, axis: tuple[int, ...]
) -> None:
    vector, count = scratch(MAX_PACKED, splat(0)), packed.shape[1]
    for first in range(0, count, WIDTH):
        for row in range(len(whiteners)):
            _tangent(packed, first, whiteners[row], poles, vector, axis)
            total = splat(0)
            for t in range(len(axis) * (len(axis) + 1) // 2):
                total += vector[t] * vector[t]
            store(out, row * count + first, total)
