"""The affine-invariant geometry of symmetric positive definite matrices."""

import math
from collections.abc import Callable

import numpy as np
import numpy.typing as npt

from covcascade.errors import InputError
from covcascade.simd import WIDTH, aligned, inline, kernel, load, narrow, scratch, splat, store
from covcascade.spd.lanes import MAX_PACKED, MAX_SIDE, at, fit_poles, whiten_row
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
    if len(stack) and side <= MAX_SIDE:
        staging, results = aligned((MAX_PACKED * WIDTH,), float), aligned(((MAX_PACKED + 1) * WIDTH,))
        poles, flat = fit_poles(POLES, 4e-5), stack.reshape(len(stack), side * side)
        _log_map(flat, whitener, poles, staging, results, vectors, hard, tuple(range(side)))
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


@inline
def _stage(stack: np.ndarray, number: int, lane: int, staging: np.ndarray, axis: tuple[int, ...]) -> None:
    """Past the end, the last matrix repeats."""
    side, source = len(axis), stack[min(number, len(stack) - 1)]
    for i in range(side):
        for j in range(side):
            if j >= i:
                staging[at(i, j, side) * WIDTH + lane] = source[i * side + j]


@inline
def _deliver(
    results: np.ndarray, lane: int, number: int, vectors: np.ndarray, hard: np.ndarray, axis: tuple[int, ...]
) -> None:
    size, vector = len(axis) * (len(axis) + 1) // 2, vectors[number]
    for t in range(size):
        vector[t] = results[t * WIDTH + lane]
    in_range = abs(results[lane]) < 50  # Far from float32's overflow, and not NaN.
    hard[number] = not (in_range and 0 < results[size * WIDTH + lane] < _FAST_CONDITION)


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
    side, count = len(axis), len(stack)
    size = side * (side + 1) // 2
    exact, whitened = scratch(MAX_PACKED, load(staging, 0)), scratch(MAX_PACKED, load(staging, 0))
    matrix, out = scratch(MAX_PACKED, splat(0)), scratch(MAX_PACKED, splat(0))
    for lane in range(WIDTH):
        _stage(stack, lane, lane, staging, axis)
    for first in range(0, count, WIDTH):
        for t in range(size):
            exact[t] = load(staging, t * WIDTH)
        for i in range(side):
            # The next matrices come and the last results go between rows, which hides the wait for memory.
            for lane in range(i * WIDTH // side, (i + 1) * WIDTH // side):
                _stage(stack, first + WIDTH + lane, lane, staging, axis)
                if first:
                    _deliver(results, lane, first - WIDTH + lane, vectors, hard, axis)
            whiten_row(exact, whitener, i, whitened, axis)  # In float64, for an ill-conditioned reference.
        for t in range(size):
            matrix[t] = narrow(whitened[t])
        store(results, size * WIDTH, log_vector(matrix, poles, out, axis))
        for t in range(size):
            store(results, t * WIDTH, out[t])
    for number in range((count - 1) // WIDTH * WIDTH, count):
        _deliver(results, number % WIDTH, number, vectors, hard, axis)
