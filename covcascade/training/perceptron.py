"""A small multilayer perceptron and its training by AdamW, on the kernels that detection uses."""

import math
from itertools import pairwise

import numpy as np

from covcascade.cascade.network import NetworkLayer
from covcascade.simd import WIDTH, aligned, kernel, load, sqrt, store
from covcascade.simd.linear import affine

_MOMENTUM, _MEMORY = 0.9, 0.99
_DECAY = 0.1
_DROPOUT = 0.0


class _Parameter:
    def __init__(self, values: np.ndarray) -> None:
        self.values, self.gradient, self.mean, self.square = (aligned(values.shape) for _ in range(4))
        self.values[:], self.mean[:], self.square[:] = values, 0, 0

    def step(self, rate: float, decay: float) -> None:
        _adam(self.values, self.gradient, self.mean, self.square, rate, 1 - decay)


class Perceptron:
    """Arrays have a column a sample. Widths and the batch size fill whole vectors."""

    def __init__(self, widths: tuple[int, ...], batch: int, rng: np.random.Generator) -> None:
        spreads = [math.sqrt(1 / width) for width in widths[:-2]] + [0.01]
        self._weights = [
            _Parameter(rng.normal(0, spread, shape))
            for spread, shape in zip(spreads, pairwise(widths), strict=True)
        ]
        self._biases = [_Parameter(np.zeros(width)) for width in widths[1:]]
        self._values = [aligned((width, batch)) for width in widths]
        self._errors = [aligned((width, batch)) for width in widths[1:-1]]
        self._zeros = np.zeros(max(widths), np.float32)
        self._steps = 0

    def forward(self, inputs: np.ndarray) -> np.ndarray:
        self._values[0] = inputs
        for layer, (weights, bias) in enumerate(zip(self._weights, self._biases, strict=True)):
            floor = 0.0 if layer < len(self._errors) else -1e4
            affine(weights.values, bias.values, self._values[layer], floor, self._values[layer + 1])
        return self._values[-1]

    def learn(self, errors: np.ndarray, rate: float) -> None:
        """One step against `errors`, the loss's gradient at the outputs of the last `forward`."""
        self._steps += 1
        unbiased = rate * math.sqrt(1 - _MEMORY**self._steps) / (1 - _MOMENTUM**self._steps)
        for layer in reversed(range(len(self._weights))):
            weights, bias, inputs = self._weights[layer], self._biases[layer], self._values[layer]
            zeros = self._zeros[: len(inputs)]
            affine(inputs.T, zeros, np.ascontiguousarray(errors.T), -np.inf, weights.gradient)
            errors.sum(axis=1, out=bias.gradient)
            if layer:
                affine(weights.values.T, zeros, errors, -np.inf, self._errors[layer - 1])
                errors = self._errors[layer - 1]
                errors *= inputs > 0
            weights.step(unbiased, rate * _DECAY)
            bias.step(unbiased, 0.0)

    def layers(self) -> tuple[NetworkLayer, ...]:
        pairs = zip(self._weights, self._biases, strict=True)
        return tuple(
            NetworkLayer(weights.values.astype(np.float16), bias.values.copy()) for weights, bias in pairs
        )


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
