"""Matrix products with one lane a window.

A window's result does not depend on its neighbours or on a thread count, which BLAS does not promise.
"""

import numpy as np

from covcascade.records import record, require, require_array
from covcascade.simd.compile import kernel
from covcascade.simd.memory import load, scratch, store
from covcascade.simd.vector import WIDTH, splat

ROWS = 16
"""The rows of a weight matrix come in multiples of this."""
_OUTPUTS = WIDTH // 2
"""Outputs that are summed at once, for two vectors of windows. More would not stay in the registers."""
_DEPTH = 256
Weights = tuple[np.ndarray, np.ndarray]
"""A layer's float32 matrix and bias."""


@record("layer")
class Layer:
    """Those weights as they are stored."""

    weights: np.ndarray
    bias: np.ndarray

    def __post_init__(self) -> None:
        require_array(self.weights, np.float16, (len(self.weights), len(self.bias)), "layer weights")
        require_array(self.bias, np.float32, (len(self.bias),), "layer bias")
        require(self.weights.size and len(self.bias) % ROWS == 0, "bad layer width")

    @classmethod
    def of(cls, weights: Weights) -> "Layer":
        return cls(weights[0].astype(np.float16), weights[1].copy())

    @property
    def arrays(self) -> Weights:
        return self.weights.astype(np.float32), self.bias


@kernel
def affine(weights: np.ndarray, bias: np.ndarray, inputs: np.ndarray, floor: float, out: np.ndarray) -> None:
    """out = max(weights.T @ inputs + bias, floor), for weights (f, k), inputs (f, n), out (k, n)."""
    depth, count = inputs.shape
    left, right, alone = scratch(_OUTPUTS, splat(0)), scratch(_OUTPUTS, splat(0)), scratch(WIDTH, splat(0))
    left_inputs, right_inputs = scratch(_DEPTH, splat(0)), scratch(_DEPTH, splat(0))
    for first in range(0, depth, _DEPTH):
        steps = min(_DEPTH, depth - first)
        least = floor if first + steps == depth else -np.inf
        for n in range(0, count - WIDTH, 2 * WIDTH):
            m = n + WIDTH
            for f in range(steps):
                left_inputs[f] = load(inputs, (first + f) * count + n)
                right_inputs[f] = load(inputs, (first + f) * count + m)
            for k in range(0, len(bias), _OUTPUTS):
                for r in range(_OUTPUTS):
                    left[r] = load(out, (k + r) * count + n) if first else splat(bias[k + r])
                    right[r] = load(out, (k + r) * count + m) if first else splat(bias[k + r])
                for f in range(steps):
                    row = weights[np.uint64(first + f)]
                    for r in range(_OUTPUTS):
                        left[r] += left_inputs[f] * row[np.uint64(k + r)]
                        right[r] += right_inputs[f] * row[np.uint64(k + r)]
                for r in range(_OUTPUTS):
                    store(out, (k + r) * count + n, max(left[r], least))
                    store(out, (k + r) * count + m, max(right[r], least))
        if count % (2 * WIDTH):  # An odd vector at the end has the registers for twice the outputs.
            n = count - WIDTH
            for k in range(0, len(bias), WIDTH):
                for r in range(WIDTH):
                    alone[r] = load(out, (k + r) * count + n) if first else splat(bias[k + r])
                for f in range(first, first + steps):
                    row, own = weights[np.uint64(f)], load(inputs, f * count + n)
                    for r in range(WIDTH):
                        alone[r] += own * row[np.uint64(k + r)]
                for r in range(WIDTH):
                    store(out, (k + r) * count + n, max(alone[r], least))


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
