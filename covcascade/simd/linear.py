"""Matrix products with one lane a window.

A window's result does not depend on its neighbours or on a thread count, which BLAS does not promise.
"""

import numpy as np

from covcascade.simd.compile import HAS_AVX512, kernel
from covcascade.simd.memory import load, scratch, store
from covcascade.simd.vector import WIDTH, splat

ROWS = 16
"""The rows of a weight matrix come in multiples of this."""
_SUMS = ROWS if HAS_AVX512 else 4
"""Outputs that are summed at once. More would not stay in the processor's registers."""
_DEPTH = 256


@kernel
def affine(weights: np.ndarray, bias: np.ndarray, inputs: np.ndarray, floor: float, out: np.ndarray) -> None:
    """out = max(weights.T @ inputs + bias, floor), for weights (f, k), inputs (f, n), out (k, n)."""
    depth, count = inputs.shape
    rows = len(bias)
    sums, strip = scratch(_SUMS, splat(0)), scratch(_DEPTH, splat(0))
    for first in range(0, depth, _DEPTH):
        steps = min(_DEPTH, depth - first)
        least = floor if first + steps == depth else -np.inf
        for n in range(0, count, WIDTH):
            for f in range(steps):
                strip[f] = load(inputs, (first + f) * count + n)
            for k in range(0, rows, _SUMS):
                for r in range(_SUMS):
                    sums[r] = load(out, (k + r) * count + n) if first else splat(bias[k + r])
                for f in range(steps):
                    row = weights[np.uint64(first + f)]
                    for r in range(_SUMS):
                        sums[r] += strip[f] * row[np.uint64(k + r)]
                for r in range(_SUMS):
                    store(out, (k + r) * count + n, max(sums[r], least))


@kernel
def add_dot(weights: np.ndarray, inputs: np.ndarray, out: np.ndarray) -> None:
    """out += weights @ inputs, for weights (f,), inputs (f, n), out (n,)."""
    count = len(out)
    for f in range(len(weights)):
        for n in range(0, count, WIDTH):
            store(out, n, load(out, n) + load(inputs, f * count + n) * weights[f])


@kernel
def standardise(values: np.ndarray, centre: np.ndarray, scale: np.ndarray) -> None:
    """Each of the first rows becomes (row - centre) * scale."""
    count = values.shape[1]
    for row in range(len(centre)):
        for at in range(row * count, (row + 1) * count, WIDTH):
            store(values, at, (load(values, at) - centre[row]) * scale[row])
