"""The logarithm of `lanes.py` for many poles: each inverse is taken of a tridiagonal form.

Householder's reflections cost as much as three full inverses, and after them a pole costs little.
"""

import numpy as np

from covcascade.simd import Lanes, inline, scratch, splat, sqrt, where
from covcascade.spd.lanes import MAX_SIDE, at, begin_log, finish_log

POLES = 8
_MAX_PIVOTS = POLES * MAX_SIDE
_NUDGE = 1e-12
"""Keeps a reflection defined where there is nothing left to zero."""


@inline
def _reflect_block(matrix: Lanes, normals: Lanes, k: int, gain: Lanes, axis: tuple[int, ...]) -> None:
    """The rows and columns past k become H B H, for H = I - gain v v', with v in row k of `normals`."""
    side = len(axis)
    pushes, along = scratch(MAX_SIDE, splat(0)), splat(0)
    for i in range(side):
        if i > k:
            total = matrix[at(i, side - 1, side)] * normals[at(k, side - 1, side)]
            for j in range(side - 1):
                if j > k:
                    total += matrix[at(i, j, side)] * normals[at(k, j, side)]
            pushes[i] = total * gain
            along += pushes[i] * normals[at(k, i, side)]
    along *= gain * 0.5
    for i in range(side):
        if i > k:
            pushes[i] -= along * normals[at(k, i, side)]
    for i in range(side):
        for j in range(side):
            if j >= i > k:
                entry = matrix[at(i, j, side)] - normals[at(k, i, side)] * pushes[j]
                matrix[at(i, j, side)] = entry - normals[at(k, j, side)] * pushes[i]


@inline
def _reflect(k: int, back: bool, parts: tuple, axis: tuple[int, ...]) -> None:
    """Zero row k of the matrix past its neighbour, and keep the normal there. `back` undoes it for `out`."""
    side = len(axis)
    matrix, out, neighbours, gains = parts
    if k >= side - 2:
        return
    if back:
        _reflect_block(out, matrix, k, gains[k], axis)
        for i in range(side):
            if i <= k:
                along = splat(0)
                for j in range(side):
                    if j > k:
                        along += out[at(i, j, side)] * matrix[at(k, j, side)]
                along *= gains[k]
                for j in range(side):
                    if j > k:
                        out[at(i, j, side)] -= along * matrix[at(k, j, side)]
    else:
        first = matrix[at(k, k + 1, side)]
        first += where(first < 0, -_NUDGE, _NUDGE)
        square = first * first
        for j in range(side):
            if j > k + 1:
                square += matrix[at(k, j, side)] * matrix[at(k, j, side)]
        neighbours[k] = where(first < 0, 0 - sqrt(square), sqrt(square))
        gains[k] = 1 / (square + neighbours[k] * first)
        matrix[at(k, k + 1, side)] = first + neighbours[k]
        _reflect_block(matrix, matrix, k, gains[k], axis)


@inline
def _reflect_four(k: int, back: bool, parts: tuple, axis: tuple[int, ...]) -> None:
    """Written out, so that each k is a constant: LLVM leaves so long a loop rolled."""
    step = -1 if back else 1
    _reflect(k, back, parts, axis)
    _reflect(k + step, back, parts, axis)
    _reflect(k + 2 * step, back, parts, axis)
    _reflect(k + 3 * step, back, parts, axis)


@inline
def _sum_inverses(parts: tuple, poles: np.ndarray, axis: tuple[int, ...]) -> Lanes:
    """out = -sum(w_k (T + s_k)^-1), by the factors L D L' of each. Returns the first term's trace."""
    side = len(axis)
    matrix, out, neighbours, _ = parts
    pivots, factors = scratch(_MAX_PIVOTS, splat(0)), scratch(_MAX_PIVOTS, splat(0))
    carried, diagonals, entries = scratch(POLES, splat(0)), scratch(POLES, splat(0)), scratch(POLES, splat(0))
    for k in range(POLES):
        carried[k] = diagonals[k] = splat(0)
    for i in range(side):
        for k in range(POLES):
            # The bound keeps rounding from dividing by 0.
            pivot = 1 / max(matrix[at(i, i, side)] + poles[k, 0] - carried[k], poles[k, 0])
            pivots[i * POLES + k], factors[i * POLES + k] = pivot, pivot * neighbours[i]
            carried[k] = pivot * neighbours[i] * neighbours[i]
    trace = splat(0)
    for j in range(side - 1, -1, -1):
        for k in range(POLES):
            factor = factors[j * POLES + k]
            entries[k] = diagonals[k] = factor * factor * diagonals[k] - pivots[j * POLES + k] * poles[k, 1]
        trace -= diagonals[0]
        place = at(j, j, side)
        out[place] = _total(entries)
        for i in range(j - 1, -1, -1):
            for k in range(POLES):
                entries[k] *= factors[i * POLES + k]
            place -= side - 1 - i
            out[place] = _total(entries)
    return trace


@inline
def _total(terms: Lanes) -> Lanes:
    return ((terms[0] + terms[1]) + (terms[2] + terms[3])) + ((terms[4] + terms[5]) + (terms[6] + terms[7]))


@inline
def log_vector(matrix: Lanes, poles: np.ndarray, out: Lanes, axis: tuple[int, ...]) -> Lanes:
    """As `rough_log_vector`, for POLES poles. Returns an upper estimate of the condition number."""
    side = len(axis)
    neighbours = scratch(MAX_SIDE, splat(0))  # The entries beside T's diagonal, negated.
    parts = (matrix, out, neighbours, scratch(MAX_SIDE, splat(0)))
    trace = begin_log(matrix, out, axis)
    _reflect_four(0, False, parts, axis)
    _reflect_four(4, False, parts, axis)
    neighbours[side - 1] = splat(0)
    if side > 1:
        neighbours[side - 2] = 0 - matrix[at(side - 2, side - 1, side)]
    condition = _sum_inverses(parts, poles, axis) * (1 / poles[0, 1])
    _reflect_four(7, True, parts, axis)
    _reflect_four(3, True, parts, axis)
    finish_log(trace, poles, out, axis)
    return condition
