"""Pixel features, from a pixel's 3×3 neighbourhood."""

import math
from functools import cache

import numpy as np

from covcascade.imaging.pyramid import LUMA_BLUE, LUMA_RED
from covcascade.simd import Lanes, fabs, inline, load, quadrant_angle, splat, sqrt, store, where

FEATURES = (
    "one",
    *("c0", "c1", "c2"),  # Intensity; or R, G, B; or L, a, b. Each lies in 0..1.
    *("ix", "iy"),
    *("abs_ix", "abs_iy", "gradient", "angle", "abs_ixx", "abs_iyy"),
    *("kappa_rho", "kappa_theta", "shape_index"),  # The last two are shifted and scaled into 0..1.
)
_RGB, _SPECTRAL, _GRADIENT, _ANGLE, _SECOND, _SHAPE = (1 << bit for bit in range(6))
_NEEDS = {"gradient": _GRADIENT, "angle": _ANGLE, "abs_ixx": _SECOND, "abs_iyy": _SECOND}
_NEEDS |= dict.fromkeys(FEATURES[-3:], _SHAPE)
_FLAT = 1e-6
"""Derivatives this small are rounding noise, and give no direction."""


def feature_set(name: str, color: str) -> tuple[str, ...]:
    """The features of a named set. A grey image has one channel where the others have three."""
    channels = FEATURES[1:2] if color == "gray" else FEATURES[1:4]
    gradients = ("abs_ix", "abs_iy", "abs_ixx", "abs_iyy")
    shape = ("gradient", *FEATURES[-3:])
    return {
        "derivatives": ("abs_ix", "abs_iy", "gradient", "abs_ixx", "abs_iyy", "angle"),
        "appearance": ("abs_ix", "abs_iy", *(("c0", "ix", "iy") if color == "gray" else channels), "angle"),
        "full": ("abs_ix", "abs_iy", *channels, "ix", "iy", "angle"),
        "color": channels,
        "gradients": gradients,
        "shape": shape,
        "anisotropic": channels + gradients,
        "isotropic": channels + shape,
    }[name]


FEATURE_SETS = (
    "derivatives",
    "appearance",
    "full",
    "color",
    "gradients",
    "shape",
    "anisotropic",
    "isotropic",
)


@cache
def feature_flags(features: frozenset[str], color: str, spectral: bool) -> int:
    """Tells `pixel_features` which work is wanted."""
    flags = _RGB * (color == "rgb") | _SPECTRAL * (spectral and color != "gray")
    return flags | sum({_NEEDS.get(feature, 0) for feature in features})


@inline
def _channels(intensity: Lanes, u: Lanes, v: Lanes, flags: int) -> tuple[Lanes, Lanes, Lanes]:
    if flags & _RGB:
        green = intensity - (u * LUMA_RED + v * LUMA_BLUE) * (1 / (1 - LUMA_RED - LUMA_BLUE))
        return intensity + u, green, intensity + v
    return intensity, u, v


@inline
def _difference(pixels: np.ndarray, at: int, step: int, second: bool) -> Lanes:
    before, after = load(pixels, at - step), load(pixels, at + step)
    return after + before - load(pixels, at) * 2 if second else (after - before) * 0.5


@inline
def _strength(pixels: np.ndarray, at: int, step: int, plane: int, second: bool, flags: int) -> Lanes:
    intensity = _difference(pixels, at, step, second)
    if not flags & _SPECTRAL:
        return fabs(intensity)
    u, v = _difference(pixels, at + plane, step, second), _difference(pixels, at + 2 * plane, step, second)
    a, b, c = _channels(intensity, u, v, flags)
    return sqrt(a * a + b * b + c * c)


@inline
def _signed_turn(rise: Lanes, run: Lanes) -> Lanes:
    """arctan(rise / run) / π + ½; ½ where the surface is flat."""
    turn = quadrant_angle(max(fabs(rise) - _FLAT, 0), fabs(run)) * (1 / math.pi)
    return where(rise * run < 0, 0.5 - turn, 0.5 + turn)


@inline
def _shape(pixels: np.ndarray, at: int, right: int, down: int, ix: Lanes, iy: Lanes) -> Lanes:
    """From the principal curvatures κ1 ≥ κ2 of the surface z = I(x, y)."""
    ixx, iyy = _difference(pixels, at, right, True), _difference(pixels, at, down, True)
    ixy = (_difference(pixels, at + down, right, False) - _difference(pixels, at - down, right, False)) * 0.5
    # The shape operator in an orthonormal basis, which spares the cancellation in sqrt(H² - K).
    slope = sqrt(ix * ix + iy * iy + 1)
    lean = 1 / (slope * (slope + 1))
    p, q, r = 1 - ix * ix * lean, 0 - ix * iy * lean, 1 - iy * iy * lean
    a = (p * p * ixx + 2 * p * q * ixy + q * q * iyy) / slope
    b = (p * q * ixx + (p * r + q * q) * ixy + q * r * iyy) / slope
    c = (q * q * ixx + 2 * q * r * ixy + r * r * iyy) / slope
    mean, spread = (a + c) * 0.5, sqrt((a - c) * (a - c) * 0.25 + b * b)
    first, second = mean + spread, mean - spread
    index = _signed_turn(0 - mean, spread + 1e-12)
    first = where(fabs(first) < _FLAT, 1e-12, first)
    return sqrt(first * first + second * second), _signed_turn(second, first), index


@inline
def pixel_features(
    pixels: np.ndarray,
    at: int,
    strides: tuple[int, int, int],
    flags: int,
    out: np.ndarray,
    to: int,
    pitch: int,
) -> None:
    """Write feature f of the pixels at `at` to `out` at `to + f * pitch`, in the order of FEATURES.

    `pixels` holds intensity and two colour differences. `strides` leads to the right-hand neighbour,
    to the one below, and to the next channel.
    """
    right, down, plane = strides
    c0, c1, c2 = _channels(load(pixels, at), load(pixels, at + plane), load(pixels, at + 2 * plane), flags)
    if not flags & _RGB:
        c1, c2 = c1 * (1 / 2.56) + 0.5, c2 * (1 / 2.56) + 0.5
    ix, iy = _difference(pixels, at, right, False), _difference(pixels, at, down, False)
    across = _strength(pixels, at, right, plane, False, flags)
    along = _strength(pixels, at, down, plane, False, flags)
    store(out, to, splat(1))
    store(out, to + pitch, c0)
    store(out, to + 2 * pitch, c1)
    store(out, to + 3 * pitch, c2)
    store(out, to + 4 * pitch, ix)
    store(out, to + 5 * pitch, iy)
    store(out, to + 6 * pitch, across)
    store(out, to + 7 * pitch, along)
    if flags & _GRADIENT:
        store(out, to + 8 * pitch, sqrt(across * across + along * along))
    if flags & _ANGLE:
        store(out, to + 9 * pitch, quadrant_angle(max(along - _FLAT, 0), across))
    if flags & _SECOND:
        store(out, to + 10 * pitch, _strength(pixels, at, right, plane, True, flags))
        store(out, to + 11 * pitch, _strength(pixels, at, down, plane, True, flags))
    if flags & _SHAPE:
        rho, theta, index = _shape(pixels, at, right, down, ix, iy)
        store(out, to + 12 * pitch, rho)
        store(out, to + 13 * pitch, theta)
        store(out, to + 14 * pitch, index)
