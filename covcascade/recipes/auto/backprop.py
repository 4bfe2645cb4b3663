"""A small multilayer perceptron and its training by AdamW, on the kernels that detection uses."""

import math
from itertools import chain

import numpy as np

from covcascade.recipes.auto.layers import Architecture, Weights
from covcascade.simd import WIDTH, aligned, kernel, load, sqrt, store, where
from covcascade.simd.linear import affine

_MOMENTUM, _MEMORY = 0.9, 0.99


class _Parameter:
    def __init__(self, values: np.ndarray) -> None:
        self.values, self.gradient, self.mean, self.square = (aligned(values.shape) for _ in range(4))
        self.values[:], self.mean[:], self.square[:] = values, 0, 0

    def step(self, rate: float, decay: float) -> None:
        _adam(self.values, self.gradient, self.mean, self.square, rate, 1 - decay)


class _Layer:
    def __init__(self, inputs: int, outputs: int, spread: float, rng: np.random.Generator) -> None:
        self.weights = _Parameter(rng.normal(0, spread / math.sqrt(inputs), (inputs, outputs)))
        self.bias = _Parameter(np.zeros(outputs))
        self.arrays = (self.weights.values, self.bias.values)


class WeightAverage:
    """The mean of the weights over some steps, which is as steady as they become when the rate falls to 0."""

    def __init__(self, weights: tuple[Weights, ...]) -> None:
        self.weights, self._count = tuple((matrix.copy(), bias.copy()) for matrix, bias in weights), 1

    def add(self, weights: tuple[Weights, ...]) -> None:
        self._count += 1
        for mean, now in zip(chain(*self.weights), chain(*weights), strict=True):
            mean += (now - mean) / self._count


class Backprop:
    """Arrays have a column a sample. Widths and the batch size fill whole vectors."""

    def __init__(self, architecture: Architecture, batch: int, rng: np.random.Generator) -> None:
        self._architecture, self._errors = architecture, aligned((architecture.rows, batch))
        spreads = [
            1.4 if step < architecture.encoder_count else 1.0 for step in range(len(architecture.steps) - 1)
        ] + [0.1]
        self.layers = [
            _Layer(inputs, outputs, spread, rng)
            for (_, _, inputs, _, outputs), spread in zip(architecture.steps.tolist(), spreads, strict=True)
        ]
        self.weights = tuple(layer.arrays for layer in self.layers)
        self._zeros = np.zeros(architecture.rows, np.float32)
        self._steps = 0

    def forward(self, values: np.ndarray) -> np.ndarray:
        """The outputs for standardised descriptors in the first rows of `values`, which it works in."""
        self._values = values
        return self._architecture.propagate(self.weights, (self._zeros[:0], self._zeros[:0]), values)

    def learn(self, errors: np.ndarray, rate: float, decay: float) -> None:
        """One step against `errors`, the loss's gradient at the outputs of the last `forward`."""
        self._errors[self._architecture.outputs] = errors
        for step in reversed(range(len(self.layers))):
            self._find_gradients(step)
        self._steps += 1
        unbiased = rate * math.sqrt(1 - _MEMORY**self._steps) / (1 - _MOMENTUM**self._steps)
        for layer in self.layers:
            layer.weights.step(unbiased, rate * decay)
            layer.bias.step(unbiased, 0.0)

    def _find_gradients(self, step: int) -> None:
        layer, inputs = self.layers[step], self._architecture.ends(self._values, step)[0]
        earlier, errors = self._architecture.ends(self._errors, step)
        np.einsum("pkn->k", errors, out=layer.bias.gradient)
        if step < self._architecture.encoder_count:
            (inputs @ errors.transpose(0, 2, 1)).sum(axis=0, out=layer.weights.gradient)
            return
        by_sample = np.ascontiguousarray(errors[0].T)
        affine(inputs[0].T, self._zeros[: inputs.shape[1]], by_sample, -np.inf, layer.weights.gradient)
        # Descriptors learn nothing, so errors flow back only to codes and to earlier layers.
        fixed = max(self._architecture.first_code - self._architecture.steps[step, 1], 0)
        learnt = earlier[0, fixed:]
        affine(layer.weights.values[fixed:].T, self._zeros[: len(learnt)], errors[0], -np.inf, learnt)
        _gate(learnt, inputs[0, fixed:])


@kernel
def _gate(errors: np.ndarray, outputs: np.ndarray) -> None:
    """No error flows back through a unit that was off."""
    for at in range(0, errors.size, WIDTH):
        store(errors, at, where(load(outputs, at) > 0, load(errors, at), 0))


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
