"""Region covariance (Tuzel, Porikli and Meer), mapped to a tangent space."""

from itertools import combinations_with_replacement

import numpy as np

from covcascade.descriptors.base import Descriptor
from covcascade.imaging.averages import RADIUS_SQUARED, Average, product, single
from covcascade.records import record, require
from covcascade.simd import WIDTH, Lanes, clamp, inline, kernel, load, scratch, splat, sqrt, store
from covcascade.spd.geometry import descend_to_mean, inverse_root
from covcascade.spd.lanes import MAX_PACKED, MAX_SIDE, at, fit_poles, rough_log_vector, whiten
from covcascade.spd.tridiagonal import POLES, log_vector

COORDINATES = {"none": (), "xy": (single(1, 0), single(0, 1)), "radius": (RADIUS_SQUARED,)}
RIDGE = 1e-3
"""The multiple of the identity that is added, after the division by the window's deviations."""
VARIANCE_FLOOR = 1e-5
ROUNDING = 2e-5
"""The part of a feature's mean square that float32 integrals cannot tell from variance."""
_POLES = {False: (POLES, 1e-5), True: (3, 1e-3)}


@record("covariance")
class Covariance(Descriptor):
    features: tuple[str, ...]
    coordinates: str = "xy"
    """What joins the pixel features: x and y, the squared radius, or nothing."""
    with_means: bool = False
    """Whether to append the features' means over the patch, standardised by the whole view's."""
    rough: bool = False
    """Whether to take a coarser logarithm, at the identity, for a fraction of the work."""

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.coordinates in COORDINATES and self.side <= MAX_SIDE, "bad covariance features")

    @property
    def side(self) -> int:
        return len(COORDINATES[self.coordinates]) + len(self.features)

    @property
    def length(self) -> int:
        return self.side * (self.side + 1) // 2 + self.with_means * len(self.features)

    @property
    def reference_shape(self) -> tuple[int, ...]:
        return (0, 0) if self.rough else (self.side, self.side)

    def list_averages(self) -> tuple[Average, ...]:
        """The d means, then the upper triangle of the mean products."""
        variables = (*COORDINATES[self.coordinates], *(single(0, 0, name) for name in self.features))
        return variables + tuple(product(a, b) for a, b in combinations_with_replacement(variables, 2))

    def fit_reference(self, averages: np.ndarray) -> np.ndarray:
        """The inverse square root of the Karcher mean."""
        if self.rough:
            return super().fit_reference(averages)
        vectors = np.empty((1, self.length, averages.shape[2]), np.float32)

        def mean_tangent(mean: np.ndarray) -> np.ndarray:
            self.describe(averages, inverse_root(mean).astype(np.float32)[None], vectors)
            return vectors[0, : self.side * (self.side + 1) // 2].mean(axis=1)

        return inverse_root(descend_to_mean(mean_tangent, np.eye(self.side), 0.1)).astype(np.float32)

    def describe(self, averages: np.ndarray, references: np.ndarray, out: np.ndarray) -> None:
        whiteners = None if self.rough else references
        _describe(averages, whiteners, fit_poles(*_POLES[self.rough]), out, tuple(range(self.side)))


@inline
def _centre(averages: np.ndarray, first: int, means: Lanes, matrix: Lanes, axis: tuple[int, ...]) -> None:
    side, count = len(axis), averages.shape[1]
    for i in range(side):
        means[i] = load(averages, i * count + first)
    for i in range(side):
        for j in range(side):
            if j >= i:
                square = load(averages, (side + at(i, j, side)) * count + first)
                matrix[at(i, j, side)] = square - means[i] * means[j]


@kernel
def _describe(
    averages: np.ndarray,
    whiteners: np.ndarray | None,
    poles: np.ndarray,
    out: np.ndarray,
    axis: tuple[int, ...],
) -> None:
    side = len(axis)
    size = side * (side + 1) // 2
    patches, length, count = out.shape
    matrix, vector = scratch(MAX_PACKED, splat(0)), scratch(MAX_PACKED, splat(0))
    means, view_means = scratch(MAX_SIDE, splat(0)), scratch(MAX_SIDE, splat(0))
    scales, ridges = scratch(MAX_SIDE, splat(0)), scratch(MAX_SIDE, splat(0))
    for first in range(0, count, WIDTH):
        _centre(averages[0], first, view_means, matrix, axis)
        for i in range(side):
            noise = view_means[i] * view_means[i] * ROUNDING
            scales[i] = 1 / sqrt(max(matrix[at(i, i, side)], 0) + noise + VARIANCE_FLOOR)
            ridges[i] = noise * scales[i] * scales[i] + RIDGE
        for patch in range(patches):
            _centre(averages[patch + 1], first, means, matrix, axis)
            for i in range(side):
                for j in range(side):
                    if j >= i:
                        matrix[at(i, j, side)] *= scales[i] * scales[j]
                matrix[at(i, i, side)] += ridges[i]
            if whiteners is None:  # Numba compiles only the branch that this type takes.
                rough_log_vector(matrix, poles, vector, axis)
            else:
                whiten(matrix, whiteners[patch], axis)
                log_vector(matrix, poles, vector, axis)
            for t in range(size):
                store(out, (patch * length + t) * count + first, clamp(vector[t], -50, 50))
            for t in range(size, length):
                i = side - length + t
                store(out, (patch * length + t) * count + first, (means[i] - view_means[i]) * scales[i])
