"""The outliner's network: residual convolutions around the circle of rays, in training and in detection."""

import numpy as np

from covcascade.outlining.rays import BLOCK, RAYS
from covcascade.simd import WIDTH, Workspace, inline, kernel, load, splat, store
from covcascade.simd.linear import Weights, affine

CHANNELS = 64
DILATIONS = (1, 2, 4, 8)
TAPS = (3, 3, 4, 3)
"""A ray and its two neighbours. A fourth tap is the mean of all the rays."""
RADIUS, QUALITY = range(2)
"""The rows of the output. A radius is ½ plus RADIUS_UNIT times its row."""
RADIUS_UNIT = 0.1
_COLUMNS = RAYS * BLOCK


class Activations:
    """All the values of one pass over a block of windows, with a column for each ray of each."""

    def __init__(
        self, weights: tuple[Weights, ...], inputs: np.ndarray, room: Workspace, kept: bool = False
    ) -> None:
        """With `kept`, each layer's values stay for backpropagation. Else all share the same few."""
        layers = len(DILATIONS) if kept else 1
        self.inputs, self.stem = inputs, room.floats("stem", CHANNELS, _COLUMNS)
        self.taps = room.floats("taps", layers, max(TAPS) * CHANNELS, _COLUMNS)
        self.added = room.floats("added", layers, CHANNELS, _COLUMNS)
        self.last, self.outputs = (
            room.floats("last", CHANNELS, _COLUMNS),
            room.floats("outputs", len(weights[-1][1]), _COLUMNS),
        )
        _forward(weights, inputs, self.stem, self.taps, self.added, self.last, self.outputs)

    @property
    def radii(self) -> np.ndarray:
        """(BLOCK, RAYS)."""
        return 0.5 + RADIUS_UNIT * self.outputs[RADIUS].reshape(RAYS, BLOCK).T

    @property
    def qualities(self) -> np.ndarray:
        """(BLOCK,): the IoU that each outline is expected to have with its object."""
        return 0.5 + 0.5 * np.tanh(self.outputs[QUALITY].reshape(RAYS, BLOCK).mean(axis=0) / 2)

    def gradients(self, weights: tuple[Weights, ...], errors: np.ndarray) -> list[Weights]:
        """Of each layer, from the loss's gradient at the outputs."""
        gradients, flowing = [(self.last @ errors.T, errors.sum(axis=1))], weights[-1][0] @ errors
        for layer in reversed(range(len(DILATIONS))):
            matrix, own = weights[layer + 1][0], flowing * (self.added[layer] > 0)
            gradients.append((self.taps[layer, : len(matrix)] @ own.T, own.sum(axis=1)))
            _add_taps(matrix @ own, DILATIONS[layer], flowing)
        flowing *= self.stem > 0
        return [(self.inputs @ flowing.T, flowing.sum(axis=1)), *reversed(gradients)]


@inline
def _beside(channel: int, at: int, rays: int) -> int:
    return channel * _COLUMNS + (at + rays * BLOCK + _COLUMNS) % _COLUMNS


@inline
def _spread_mean(values: np.ndarray, source: int, out: np.ndarray, target: int, keep: bool) -> None:
    """Write, or with `keep` add, the mean over the rays of a row of `values` to a row of `out`."""
    for first in range(0, BLOCK, WIDTH):
        total = splat(0)
        for at in range(first, _COLUMNS, BLOCK):
            total += load(values, source * _COLUMNS + at)
        for at in range(target * _COLUMNS + first, (target + 1) * _COLUMNS, BLOCK):
            store(out, at, total * (1 / RAYS) + load(out, at) if keep else total * (1 / RAYS))


@kernel
def _forward(
    weights: tuple,
    inputs: np.ndarray,
    stem: np.ndarray,
    taps: np.ndarray,
    added: np.ndarray,
    values: np.ndarray,
    outputs: np.ndarray,
) -> None:
    affine(weights[0][0], weights[0][1], inputs, 0.0, stem)
    for at in range(0, values.size, WIDTH):
        store(values, at, load(stem, at))
    for layer in range(len(DILATIONS)):
        (matrix, bias), own, new = weights[layer + 1], taps[layer % len(taps)], added[layer % len(added)]
        for channel in range(CHANNELS):
            for tap in range(3):
                for at in range(0, _COLUMNS, WIDTH):
                    neighbour = load(values, _beside(channel, at, (tap - 1) * DILATIONS[layer]))
                    store(own, (tap * CHANNELS + channel) * _COLUMNS + at, neighbour)
            if TAPS[layer] > 3:
                _spread_mean(values, channel, own, 3 * CHANNELS + channel, False)
        affine(matrix, bias, own[: len(matrix)], 0.0, new)
        for at in range(0, values.size, WIDTH):
            store(values, at, load(values, at) + load(new, at))
    affine(weights[-1][0], weights[-1][1], values, -1e4, outputs)


@kernel
def _add_taps(taps: np.ndarray, dilation: int, errors: np.ndarray) -> None:
    """Send the errors at a convolution's taps back to the rays that they were taken from."""
    for channel in range(CHANNELS):
        for at in range(0, _COLUMNS, WIDTH):
            total = load(errors, channel * _COLUMNS + at)
            for tap in range(3):
                total += load(taps, _beside(tap * CHANNELS + channel, at, (1 - tap) * dilation))
            store(errors, channel * _COLUMNS + at, total)
        if len(taps) > 3 * CHANNELS:
            _spread_mean(taps, 3 * CHANNELS + channel, errors, channel, True)
