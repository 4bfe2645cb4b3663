"""Elementary functions on float32 lanes, without branches or tables."""

import math
from typing import Any, TypeAlias

from covcascade.simd.compile import inline
from covcascade.simd.vector import float_bits, from_bits, to_float, where

Lanes: TypeAlias = Any
"""A vector inside a kernel, or stack room for several."""


@inline
def clamp(value: Lanes, low: Lanes, high: Lanes) -> Lanes:
    """NaN becomes `low`."""
    return min(max(value, low), high)


@inline
def log(value: Lanes) -> Lanes:
    """The logarithm of a positive number, within 2e-6 plus rounding."""
    bits = float_bits(value)
    mantissa = from_bits((bits & 0x7FFFFF) | 0x3F800000)
    t = (mantissa - math.sqrt(2.0)) / (mantissa + math.sqrt(2.0))
    series = t * (2.0 + t * t * (2.0 / 3.0 + t * t * 0.4))
    return (to_float(bits >> 23) - 126.5) * math.log(2.0) + series


@inline
def quadrant_angle(rise: Lanes, run: Lanes) -> Lanes:
    """arctan(rise / run) for non-negative arguments, within 2e-5; 0 where both are 0."""
    t = min(rise, run) / max(max(rise, run), 1e-20)
    s = t * t
    # Abramowitz and Stegun, 4.4.47.
    angle = t * (0.9998660 + s * (-0.3302995 + s * (0.1801410 + s * (-0.0851330 + s * 0.0208351))))
    return where(rise > run, math.pi / 2 - angle, angle)
