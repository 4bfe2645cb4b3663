"""A small multilayer perceptron and its training by AdamW, on the kernels that detection uses."""

import math
from itertools import pairwise

import numpy as np

from covcascade.cascade.network import NetworkLayer, Wiring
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

    def frozen(self) -> NetworkLayer:
        return NetworkLayer(self.weights.values.astype(np.float16), self.bias.values.copy())


class Perceptron:
    """Arrays have a column a sample. Widths and the batch size fill whole vectors."""

    def __init__(self, wiring: Wiring, widths: tuple[int, ...], batch: int, rng: np.random.Generator) -> None:
        self._wiring = wiring
        self._errors = [aligned((width, batch)) for width in (wiring.rows, *widths[:-1])]
        self._values = [aligned((width, batch)) for width in (wiring.rows, *widths)]
        blocks = wiring.blocks(self._values[0])
        self.encoders = [_Layer(source.shape[1], target.shape[1], 1.4, rng) for source, target in blocks]
        spreads = [1.0] * (len(widths) - 1) + [0.1]
        shapes = pairwise((wiring.fed, *widths))
        self.layers = [_Layer(*shape, spread, rng) for shape, spread in zip(shapes, spreads, strict=True)]
        self._zeros = np.zeros(max(wiring.rows, *widths), np.float32)
        self._steps = 0

    def forward(self, inputs: np.ndarray) -> np.ndarray:
        self._values[0] = inputs
        encoders, layers = ([layer.arrays for layer in part] for part in (self.encoders, self.layers))
        self._wiring.propagate(encoders, layers, self._values)
        return self._values[-1]

    def learn(self, errors: np.ndarray, rate: float, decay: float) -> None:
        """One step against `errors`, the loss's gradient at the outputs of the last `forward`."""
        self._find_gradients(errors)
        self._steps += 1
        unbiased = rate * math.sqrt(1 - _MEMORY**self._steps) / (1 - _MOMENTUM**self._steps)
        for layer in self.encoders + self.layers:
            layer.weights.step(unbiased, rate * decay)
            layer.bias.step(unbiased, 0.0)

    def _find_gradients(self, errors: np.ndarray) -> None:
        for depth, layer in reversed(list(enumerate(self.layers))):
            fed, learnt = (0, 0) if depth else (self._wiring.first_fed, self._wiring.first_code)
            inputs, earlier = self._values[depth], self._errors[depth][learnt:]
            by_sample = np.ascontiguousarray(errors.T)
            affine(
                inputs[fed:].T, self._zeros[: len(inputs) - fed], by_sample, -np.inf, layer.weights.gradient
            )
            errors.sum(axis=1, out=layer.bias.gradient)
            if len(earlier):
                affine(
                    layer.weights.values[learnt - fed :].T,
                    self._zeros[: len(earlier)],
                    errors,
                    -np.inf,
                    earlier,
                )
                _gate(earlier, inputs[learnt:])
            errors = earlier
        blocks = (self._wiring.blocks(each[0]) for each in (self._values, self._errors))
        for encoder, (inputs, _), (_, errors) in zip(self.encoders, *blocks, strict=True):
            (inputs @ errors.transpose(0, 2, 1)).sum(axis=0, out=encoder.weights.gradient)
            np.einsum("pkn->k", errors, out=encoder.bias.gradient)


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
