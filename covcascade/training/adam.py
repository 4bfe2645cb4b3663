"""AdamW, and the running mean of weights."""

import math
from collections.abc import Iterable
from itertools import chain

import numpy as np

from covcascade.simd import WIDTH, aligned, kernel, load, sqrt, store
from covcascade.simd.linear import Weights

_MOMENTUM, _MEMORY = 0.9, 0.99


class Adam:
    """Holds layers' `weights`, and steps them against what has been written to `gradients`."""

    def __init__(self, start: Iterable[Weights]) -> None:
        self._states = [tuple(_state(values) for values in layer) for layer in start]
        self.weights, self.gradients = (
            tuple((matrix[k], bias[k]) for matrix, bias in self._states) for k in (0, 1)
        )
        self._steps = 0

    def step(self, rate: float, decay: float) -> None:
        self._steps += 1
        unbiased = rate * math.sqrt(1 - _MEMORY**self._steps) / (1 - _MOMENTUM**self._steps)
        for matrix, bias in self._states:
            _adam(*matrix, unbiased, 1 - rate * decay)
            _adam(*bias, unbiased, 1.0)


def _state(start: np.ndarray) -> tuple[np.ndarray, ...]:
    values, gradient, mean, square = (aligned(start.shape) for _ in range(4))
    values[:], mean[:], square[:] = start, 0, 0
    return values, gradient, mean, square


class WeightAverage:
    """The mean of the weights over some steps, which is as steady as they become when the rate falls to 0."""

    def __init__(self, weights: tuple[Weights, ...]) -> None:
        self.weights, self._count = tuple((matrix.copy(), bias.copy()) for matrix, bias in weights), 1

    def add(self, weights: tuple[Weights, ...]) -> None:
        self._count += 1
        for mean, now in zip(chain(*self.weights), chain(*weights), strict=True):
            mean += (now - mean) / self._count


@kernel
def _adam(
    values: np.ndarray, gradient: np.ndarray, mean: np.ndarray, square: np.ndarray, rate: float, keep: float
) -> None:
    for at in range(0, values.size, WIDTH):
        slope = load(gradient, at) + 1e-15  # Never quite 0, or the means would decay into slow subnormals.
        new_mean = load(mean, at) * _MOMENTUM + slope * (1 - _MOMENTUM)
        new_square = load(square, at) * _MEMORY + slope * slope * (1 - _MEMORY)
        store(mean, at, new_mean)
        store(square, at, new_square)
        store(values, at, load(values, at) * keep - new_mean * rate / (sqrt(new_square) + 1e-7))
