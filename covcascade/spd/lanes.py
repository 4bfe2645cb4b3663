"""The matrix logarithm with one matrix a lane, and no eigendecomposition.

On a bounded range, log x is close to c - sum(w_k / (x + s_k)). So log X is a short sum of shifted
inverses: no branches, and every lane does the same work.

A matrix is its upper triangle, row by row. `axis` is `tuple(range(d))`: a tuple's length is part of
its type, so each d gets its own unrolled code.
"""

import math
from functools import cache

import numpy as np

from covcascade.simd import Lanes, inline, log, scratch, splat

MAX_SIDE = 10
MAX_PACKED = MAX_SIDE * (MAX_SIDE + 1) // 2


@cache
def fit_poles(count: int, smallest: float) -> np.ndarray:
    """Rows (s_k, w_k) for eigenvalues from `smallest` to 1 times the trace, then a row (0, c)."""
    x = np.geomspace(smallest, 1, 400)
    fits = []
    for overhang in np.geomspace(0.3, 5, 12):
        shifts = np.geomspace(smallest / overhang, overhang, count)
        basis = np.c_[-shifts / (x[:, None] + shifts), np.ones_like(x)]
        weights = np.linalg.lstsq(basis, np.log(x), rcond=None)[0]
        poles = np.c_[np.r_[shifts, 0], weights * np.r_[shifts, 1]]
        fits.append((np.abs(basis @ weights - np.log(x)).max(), poles))
    return np.ascontiguousarray(min(fits, key=lambda fit: fit[0])[1], np.float32)


@inline
def at(i: int, j: int, side: int) -> int:
    """The place of entry (i, j) in a packed matrix."""
    row, column = min(i, j), max(i, j)
    return row * (2 * side - row - 1) // 2 + column


@inline
def whiten_row(matrix: Lanes, whitener: np.ndarray, i: int, out: Lanes, axis: tuple[int, ...]) -> None:
    """Row i of out = whitener @ matrix @ whitener, for a symmetric whitener that all lanes share."""
    side = len(axis)
    row = scratch(MAX_SIDE, matrix[0])
    for j in range(side):
        total = matrix[at(0, j, side)] * whitener[i, 0]
        for k in range(1, side):
            total += matrix[at(k, j, side)] * whitener[i, k]
        row[j] = total
    start = at(i, i, side) - i
    for j in range(side - 1, -1, -1):
        if j < i:
            break
        total = row[0] * whitener[j, 0]
        for k in range(1, side):
            total += row[k] * whitener[j, k]
        out[start + j] = total


@inline
def whiten(matrix: Lanes, whitener: np.ndarray, axis: tuple[int, ...]) -> None:
    """All the rows, in place."""
    side = len(axis)
    source = scratch(MAX_PACKED, matrix[0])
    for t in range(side * (side + 1) // 2):
        source[t] = matrix[t]
    for i in range(side):
        whiten_row(source, whitener, i, matrix, axis)


@inline
def _negate_inverse(matrix: Lanes, least_pivot: float, axis: tuple[int, ...]) -> None:
    """The symmetric sweep operator, in place. Bounding the pivots keeps rounding from dividing by 0.

    Each sweep is on the first row, and rotates it to the end. So all sweeps are the same short code.
    """
    side = len(axis)
    row, factors = scratch(MAX_SIDE, matrix[0]), scratch(MAX_SIDE, matrix[0])
    for _ in range(side):
        pivot = 1.0 / max(matrix[0], least_pivot)
        for i in range(1, side):
            row[i] = matrix[i]
            factors[i] = row[i] * pivot
        for i in range(1, side):
            for j in range(1, side):
                if j >= i:
                    matrix[at(i - 1, j - 1, side)] = matrix[at(i, j, side)] - factors[i] * row[j]
            matrix[at(i - 1, side - 1, side)] = factors[i]
        matrix[at(side - 1, side - 1, side)] = 0.0 - pivot


@inline
def begin_log(matrix: Lanes, out: Lanes, axis: tuple[int, ...]) -> Lanes:
    """Scale the matrix to a trace of 1, and clear `out`. Returns the trace that it had."""
    side = len(axis)
    trace = splat(1e-30)
    for i in range(side):
        trace += matrix[at(i, i, side)]
    scale = 1.0 / trace
    for t in range(side * (side + 1) // 2):
        matrix[t] *= scale
        out[t] = splat(0)
    return trace


@inline
def finish_log(trace: Lanes, poles: np.ndarray, out: Lanes, axis: tuple[int, ...]) -> None:
    side = len(axis)
    constant = log(trace) + poles[len(poles) - 1, 1]
    for i in range(side):
        out[at(i, i, side)] += constant
        for j in range(i + 1, side):
            out[at(i, j, side)] *= math.sqrt(2.0)


@inline
def rough_log_vector(matrix: Lanes, poles: np.ndarray, out: Lanes, axis: tuple[int, ...]) -> None:
    """out = upper(log matrix), off-diagonals times √2, by a full inverse a pole. Spoils `matrix`.

    Eigenvalues below the poles' range are treated as if they lay just under it.
    """
    side = len(axis)
    size = side * (side + 1) // 2
    shifted = scratch(MAX_PACKED, splat(0))
    trace = begin_log(matrix, out, axis)
    for k in range(len(poles) - 1):
        shift, weight = poles[k, 0], poles[k, 1]
        for t in range(size):
            shifted[t] = matrix[t]
        for i in range(side):
            shifted[at(i, i, side)] += shift
        _negate_inverse(shifted, shift, axis)
        for t in range(size):
            out[t] += shifted[t] * weight
    finish_log(trace, poles, out, axis)
