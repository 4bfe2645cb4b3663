"""The affine-invariant geometry of symmetric positive definite matrices."""

import math
from collections.abc import Callable

import numpy as np
import numpy.typing as npt

from covcascade.errors import InputError
from covcascade.simd import WIDTH, kernel, load, narrow, scratch, splat, store
from covcascade.spd.lanes import MAX_PACKED, MAX_SIDE, at, fit_poles, whiten
from covcascade.spd.tridiagonal import POLES, log_vector

_FAST_CONDITION = 2e4
"""Past this, float32 no longer gives the small eigenvalues to three digits."""


def log_map(matrices: npt.ArrayLike, reference: npt.ArrayLike) -> np.ndarray:
    """Tangent vectors upper(log(R^-½ C R^-½)) at the reference R, with off-diagonals times √2.

    Takes (n, d, d) and (d, d), and returns (n, d(d+1)/2) in pyRiemann's order, within 2e-3.

    >>> log_map([[[2.0, 0.0], [0.0, 1.0]]], np.eye(2)).round(2) + 0
    array([[0.69, 0.  , 0.  ]])
    """
    stack = np.ascontiguousarray(matrices, np.float64)
    reference = np.asarray(reference, np.float64)
    if stack.ndim != 3 or stack.shape[1:] != reference.shape or stack.shape[1] != stack.shape[2]:
        raise InputError(f"expected shapes (n, d, d) and (d, d), not {stack.shape} and {reference.shape}")
    side = len(reference)
    whitener = inverse_root(reference)
    vectors = np.empty((len(stack), side * (side + 1) // 2))
    hard = np.ones(len(stack), bool)
    if side <= MAX_SIDE:
        staging, results = np.empty((MAX_PACKED, WIDTH)), np.empty((MAX_PACKED + 1, WIDTH), np.float32)
        _log_map(stack, whitener, fit_poles(POLES, 4e-5), staging, results, vectors, hard, tuple(range(side)))
    if hard.any():
        with np.errstate(invalid="ignore"):
            logs = _positive_function(np.log, whitener @ stack[hard] @ whitener)
        rows, columns = np.triu_indices(side)
        vectors[hard] = logs[:, rows, columns] * np.where(rows == columns, 1, math.sqrt(2))
    return vectors


def exp_map(vector: npt.ArrayLike, reference: np.ndarray) -> np.ndarray:
    """The (d, d) matrix whose `log_map` at `reference` is `vector`."""
    rows, columns = np.triu_indices(len(reference))
    tangent = np.empty(reference.shape)
    tangent[rows, columns] = tangent[columns, rows] = vector / np.where(rows == columns, 1, math.sqrt(2))
    values, axes = np.linalg.eigh(tangent)
    half = _positive_function(np.sqrt, reference) @ (axes * np.exp(values / 2))
    return half @ half.T


def distance(matrices: npt.ArrayLike, reference: npt.ArrayLike) -> np.ndarray:
    """The geodesic distance from each of (n, d, d) matrices to one (d, d) reference."""
    return np.linalg.norm(log_map(matrices, reference), axis=1)


def karcher_mean(matrices: npt.ArrayLike, weights: np.ndarray | None = None) -> np.ndarray:
    """The matrix with the least weighted sum of squared distances to (n, d, d) matrices."""
    stack = np.asarray(matrices, np.float64)
    start = np.average(stack, axis=0, weights=weights)
    return descend_to_mean(lambda mean: np.average(log_map(stack, mean), 0, weights), start, 1e-4)


def descend_to_mean(
    mean_tangent: Callable[[np.ndarray], np.ndarray], start: np.ndarray, tolerance: float
) -> np.ndarray:
    """Karcher's iteration: follow the samples' mean tangent vector until it is shorter than `tolerance`."""
    mean, step, previous = start, 1.0, math.inf
    for _ in range(100):
        tangent = mean_tangent(mean)
        length = float(np.linalg.norm(tangent))
        if length > 0.9 * previous:  # Widely spread samples make full steps overshoot.
            step /= 2
        mean, previous = exp_map(step * tangent, mean), length
        if length < tolerance or step < 0.01:
            break
    return mean


def inverse_root(matrix: np.ndarray) -> np.ndarray:
    return _positive_function(lambda values: values**-0.5, matrix)


def _positive_function(function: Callable[[np.ndarray], np.ndarray], matrices: np.ndarray) -> np.ndarray:
    if not np.isfinite(matrices).all():
        raise InputError("a matrix holds NaN or infinity")
    values, axes = np.linalg.eigh(matrices)
    if not (values > 0).all():
        raise InputError("a matrix is not positive definite: add a small multiple of the identity")
    return (axes * function(values)[..., None, :]) @ np.swapaxes(axes, -1, -2)


@kernel
def _log_map(
    stack: np.ndarray,
    whitener: np.ndarray,
    poles: np.ndarray,
    staging: np.ndarray,
    results: np.ndarray,
    vectors: np.ndarray,
    hard: np.ndarray,
    axis: tuple[int, ...],
) -> None:
    side = len(axis)
    size = side * (side + 1) // 2
    exact = scratch(MAX_PACKED, load(staging, 0))
    matrix, out = scratch(MAX_PACKED, splat(0)), scratch(MAX_PACKED, splat(0))
    for first in range(0, len(stack), WIDTH):
        for lane in range(WIDTH):
            source = stack[min(first + lane, len(stack) - 1)]
            for i in range(side):
                for j in range(i, side):
                    staging[at(i, j, side), lane] = source[i, j]
        for t in range(size):
            exact[t] = load(staging, t * WIDTH)
        whiten(exact, whitener, axis)  # In float64, so the reference's condition costs nothing.
        for t in range(size):
            matrix[t] = narrow(exact[t])
        store(results, size * WIDTH, log_vector(matrix, poles, out, axis))
        for t in range(size):
            store(results, t * WIDTH, out[t])
        for lane in range(min(WIDTH, len(stack) - first)):
            for t in range(size):
                vectors[first + lane, t] = results[t, lane]
            in_range = abs(results[0, lane]) < 50  # Far from float32's overflow, and not NaN.
            hard[first + lane] = not (in_range and 0 < results[size, lane] < _FAST_CONDITION)
