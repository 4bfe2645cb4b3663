"""Central moments and Hu's invariants of each pixel feature (Doretto and Yao, equations 5, 6 and 14)."""

import numpy as np

from covcascade.descriptors.base import Descriptor
from covcascade.descriptors.radial import MAX_ORDER
from covcascade.imaging.averages import Average, single
from covcascade.records import record, require
from covcascade.simd import (
    WIDTH,
    Lanes,
    clamp,
    fabs,
    inline,
    kernel,
    load,
    scratch,
    splat,
    sqrt,
    store,
    where,
)

_MAX_MOMENTS = (MAX_ORDER + 1) * (MAX_ORDER + 2) // 2
_HU_COUNT = 7
_LEAST_MASS = 1e-7
"""A feature with a smaller mean has no centroid to speak of."""
_FARTHEST_CENTROID = 100.0


def _raw_moments(features: tuple[str, ...], order: int) -> tuple[Average, ...]:
    require(not {"ix", "iy"} & set(features), "central moments need unsigned features, which have a centroid")
    return tuple(single(k - q, q, name) for k in range(order + 1) for q in range(k + 1) for name in features)


@record("central-moments")
class CentralMoments(Descriptor):
    """μ_pq over |D|^((k+2)/2), about each feature's own centroid: by k = p + q, then q, then feature."""

    features: tuple[str, ...]
    order: int = 3

    def __post_init__(self) -> None:
        super().__post_init__()
        require(2 <= self.order <= MAX_ORDER and self.averages, f"CM has an order from 2 to {MAX_ORDER}")

    @property
    def length(self) -> int:
        return len(self.averages) - 3 * len(self.features)

    def list_averages(self) -> tuple[Average, ...]:
        return _raw_moments(self.features, self.order)

    def describe(self, averages: np.ndarray, references: np.ndarray, out: np.ndarray) -> None:
        _central(averages, len(self.features), out, tuple(range(self.order + 1)))


@record("moment-invariants")
class MomentInvariants(Descriptor):
    """Hu's seven invariants of the central moments: by invariant, then feature."""

    features: tuple[str, ...]
    compressed: bool = True
    """Whether to take signed roots, which bring their many decades within reach of a linear fit."""

    def __post_init__(self) -> None:
        super().__post_init__()
        _raw_moments(self.features, 3)

    @property
    def length(self) -> int:
        return _HU_COUNT * len(self.features)

    def list_averages(self) -> tuple[Average, ...]:
        return _raw_moments(self.features, 3)

    def describe(self, averages: np.ndarray, references: np.ndarray, out: np.ndarray) -> None:
        _invariants(averages, len(self.features), self.compressed, out)


@inline
def _place(p: int, q: int) -> int:
    return (p + q) * (p + q + 1) // 2 + q


@inline
def _load_central(averages: np.ndarray, at: int, step: int, moments: Lanes, axis: tuple[int, ...]) -> None:
    """One feature's moments, moved to its centroid by Pascal's rule along x and then along y."""
    order = len(axis) - 1
    for k in range(_place(0, order) + 1):
        moments[k] = load(averages, at + k * step)
    mass = where(fabs(moments[0]) < _LEAST_MASS, _LEAST_MASS, moments[0])
    x = clamp(moments[1] / mass, -_FARTHEST_CENTROID, _FARTHEST_CENTROID)
    y = clamp(moments[2] / mass, -_FARTHEST_CENTROID, _FARTHEST_CENTROID)
    for along_x in (True, False):
        for done in range(order):
            for power in range(order, done, -1):
                for other in range(order - power + 1):
                    if along_x:
                        moments[_place(power, other)] -= x * moments[_place(power - 1, other)]
                    else:
                        moments[_place(other, power)] -= y * moments[_place(other, power - 1)]


@kernel
def _central(averages: np.ndarray, features: int, out: np.ndarray, axis: tuple[int, ...]) -> None:
    patches, length, count = out.shape
    moments, step = scratch(_MAX_MOMENTS, splat(0)), features * count
    for patch in range(patches):
        for at in range(0, step, WIDTH):
            _load_central(averages[patch + 1], at, step, moments, axis)
            for k in range(length // features):
                store(out[patch], at + k * step, moments[k + 3])


@inline
def _hu(moments: Lanes) -> Lanes:
    """As products of complex moments, with the signs of Hu's paper."""
    m20, m11, m02 = moments[3], moments[4], moments[5]
    m30, m21, m12, m03 = moments[6], moments[7], moments[8], moments[9]
    a, b, c, d = m30 + m12, m21 + m03, m30 - m12 * 3, m21 * 3 - m03
    cube_real, cube_imaginary = a * (a * a - b * b * 3), b * (a * a * 3 - b * b)
    return (
        m20 + m02,
        (m20 - m02) * (m20 - m02) + m11 * m11 * 4,
        c * c + d * d,
        a * a + b * b,
        c * cube_real + d * cube_imaginary,
        (m20 - m02) * (a * a - b * b) + m11 * a * b * 4,
        d * cube_real - c * cube_imaginary,
    )


@inline
def _signed_root(value: Lanes) -> Lanes:
    root = sqrt(fabs(value))
    return where(value < 0, 0 - root, root)


@kernel
def _invariants(averages: np.ndarray, features: int, compressed: bool, out: np.ndarray) -> None:
    patches, _, count = out.shape
    moments, step = scratch(_MAX_MOMENTS, splat(0)), features * count
    for patch in range(patches):
        for at in range(0, step, WIDTH):
            _load_central(averages[patch + 1], at, step, moments, (0, 1, 2, 3))
            invariants = _hu(moments)
            for k in range(_HU_COUNT):
                value = invariants[k]
                if compressed and k >= 1:  # The second to fourth are squares of moments,
                    value = _signed_root(value)
                if compressed and k >= 4:  # and the rest are cubes and fourth powers.
                    value = _signed_root(value)
                store(out[patch], at + k * step, value)
