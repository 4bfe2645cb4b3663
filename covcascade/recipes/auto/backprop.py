"""A small multilayer perceptron and its training by AdamW, on the kernels that detection uses."""

import math
from collections.abc import Sequence

import numpy as np

from covcascade.recipes.auto.layers import Architecture
from covcascade.simd import WIDTH, aligned, kernel, load, store, where
from covcascade.simd.linear import Weights, affine
from covcascade.training.adam import Adam


def random_weights(architecture: Architecture, rng: np.random.Generator) -> list[Weights]:
    count = len(architecture.steps)
    spreads = [1.4 if step < architecture.encoder_count else 1.0 for step in range(count - 1)] + [0.1]
    return [
        (rng.normal(0, spread / math.sqrt(inputs), (inputs, outputs)), np.zeros(outputs, np.float32))
        for (_, _, inputs, _, outputs), spread in zip(architecture.steps.tolist(), spreads, strict=True)
    ]


class Backprop:
    """Arrays have a column a sample. Widths and the batch size fill whole vectors."""

    def __init__(self, architecture: Architecture, batch: int, start: Sequence[Weights]) -> None:
        self._architecture, self._errors = architecture, aligned((architecture.rows, batch))
        self._adam, self._zeros = Adam(start), np.zeros(architecture.rows, np.float32)
        self.weights, self.gradients = self._adam.weights, self._adam.gradients

    def forward(self, values: np.ndarray) -> np.ndarray:
        """The outputs for standardised descriptors in the first rows of `values`, which it works in."""
        self._values = values
        return self._architecture.propagate(self.weights, (self._zeros[:0], self._zeros[:0]), values)

    def learn(self, errors: np.ndarray, rate: float, decay: float) -> None:
        """One step against `errors`, the loss's gradient at the outputs of the last `forward`."""
        self._errors[self._architecture.outputs] = errors
        for step in reversed(range(len(self.weights))):
            self._find_gradients(step)
        self._adam.step(rate, decay)

    def _find_gradients(self, step: int) -> None:
        (of_matrix, of_bias), inputs = self.gradients[step], self._architecture.ends(self._values, step)[0]
        earlier, errors = self._architecture.ends(self._errors, step)
        np.einsum("pkn->k", errors, out=of_bias)
        if step < self._architecture.encoder_count:
            (inputs @ errors.transpose(0, 2, 1)).sum(axis=0, out=of_matrix)
            return
        by_sample = np.ascontiguousarray(errors[0].T)
        affine(inputs[0].T, self._zeros[: inputs.shape[1]], by_sample, -np.inf, of_matrix)
        # Descriptors learn nothing, so errors flow back only to codes and to earlier layers.
        fixed = max(self._architecture.first_code - self._architecture.steps[step, 1], 0)
        learnt = earlier[0, fixed:]
        affine(self.weights[step][0][fixed:].T, self._zeros[: len(learnt)], errors[0], -np.inf, learnt)
        _gate(learnt, inputs[0, fixed:])


@kernel
def _gate(errors: np.ndarray, outputs: np.ndarray) -> None:
    """No error flows back through a unit that was off."""
    for at in range(0, errors.size, WIDTH):
        store(errors, at, where(load(outputs, at) > 0, load(errors, at), 0))
