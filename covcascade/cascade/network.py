"""The last stage: a small network on a window's descriptors, which scores, moves and names it."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from covcascade.descriptors.bank import CHUNK, Bank, Probe
from covcascade.imaging.pyramid import Pyramids
from covcascade.imaging.windows import join_windows
from covcascade.parallel import spans
from covcascade.records import record, require, require_array
from covcascade.simd import padded, workspace
from covcascade.simd.linear import ROWS, affine, affine_each, standardise

SCORE, BOX, CLASSES = 0, slice(1, 6), 6
"""The rows of the output: log odds; two shifts, growth and two of stretch; then a logit a class."""
BOX_UNIT = 0.1


@record
class NetworkLayer:
    weights: np.ndarray
    bias: np.ndarray

    def __post_init__(self) -> None:
        require_array(self.weights, np.float16, (len(self.weights), len(self.bias)), "layer weights")
        require_array(self.bias, np.float32, (len(self.bias),), "layer bias")
        require(self.weights.size and len(self.bias) % ROWS == 0, "bad layer width")


class Verdicts(NamedTuple):
    windows: np.ndarray
    """Moved onto the objects that they saw."""
    logits: np.ndarray
    class_logits: np.ndarray

    def take(self, keep: np.ndarray) -> "Verdicts":
        return Verdicts(self.windows[keep], self.logits[keep], self.class_logits[keep])


def join_verdicts(parts: list[Verdicts]) -> Verdicts:
    windows, logits, class_logits = zip(*parts, strict=True)
    return Verdicts(join_windows(list(windows)), np.concatenate(logits), np.concatenate(class_logits))


Weights = tuple[np.ndarray, np.ndarray]
"""A layer's float32 matrix and bias."""


class Wiring:
    """The rows of the network's first array: descriptors, a gap to a whole vector, then patch codes.

    Each of the first probes has an encoder, one small layer that all its patches share. Their codes
    and the other probes' descriptors, which lie side by side, feed the first full layer.
    """

    def __init__(self, probes: Sequence[Probe], code_lengths: Sequence[int]) -> None:
        self.described = sum(probe.length for probe in probes)
        self.first_fed = sum(probe.length for probe in probes[: len(code_lengths)])
        self.first_code = self.first_fed + padded(self.described - self.first_fed)
        self._blocks, source, self.rows = [], 0, self.first_code
        for probe, length in zip(probes, code_lengths, strict=False):
            count = len(probe.patches)
            self._blocks.append(
                (count, slice(source, source + probe.length), slice(self.rows, self.rows + count * length))
            )
            source, self.rows = source + probe.length, self.rows + count * length
        self.fed = self.rows - self.first_fed

    def blocks(self, values: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
        """Each encoder's inputs and outputs, as (patches, length, windows) views."""
        return [
            (
                values[source].reshape(count, -1, values.shape[1]),
                values[target].reshape(count, -1, values.shape[1]),
            )
            for count, source, target in self._blocks
        ]

    def propagate(
        self, encoders: Sequence[Weights], layers: Sequence[Weights], values: list[np.ndarray]
    ) -> None:
        """From the descriptors in `values[0]` to each layer's outputs in the rest."""
        values[0][self.described : self.first_code] = 0
        for (weights, bias), block in zip(encoders, self.blocks(values[0]), strict=True):
            affine_each(weights, bias, *block)
        inputs = values[0][self.first_fed :]
        for (weights, bias), outputs in zip(layers, values[1:], strict=True):
            affine(weights, bias, inputs, -1e4 if outputs is values[-1] else 0.0, outputs)
            inputs = outputs


@record
class Network:
    probes: tuple[Probe, ...]
    centre: np.ndarray
    scale: np.ndarray
    """Descriptors enter as (vector - centre) * scale."""
    encoders: tuple[NetworkLayer, ...]
    layers: tuple[NetworkLayer, ...]
    class_count: int

    def __post_init__(self) -> None:
        require_array(self.centre, np.float32, (self._wiring.described,), "network centre")
        require_array(self.scale, np.float32, (self._wiring.described,), "network scale")
        given = [probe.descriptor.length for probe in self.probes[: len(self.encoders)]]
        given += [self._wiring.fed, *(len(layer.bias) for layer in self.layers)]
        taken = [len(layer.weights) for layer in self.encoders + self.layers]
        require(self.layers and taken == given[:-1], "the layers do not fit each other")
        require(0 < self.class_count <= given[-1] - CLASSES, "too few outputs")

    @cached_property
    def _wiring(self) -> Wiring:
        return Wiring(self.probes, [len(encoder.bias) for encoder in self.encoders])

    @cached_property
    def _ready(self) -> tuple[Bank, list[Weights], list[Weights]]:
        encoders, layers = (
            [(layer.weights.astype(np.float32), layer.bias) for layer in part]
            for part in (self.encoders, self.layers)
        )
        return Bank(self.probes), encoders, layers

    def judge(self, pyramids: Pyramids, windows: np.ndarray) -> Verdicts:
        bank, encoders, layers = self._ready
        heights = [self._wiring.rows, *(len(bias) for _, bias in layers)]
        outputs = np.empty((CLASSES + self.class_count, len(windows)), np.float32)
        with workspace() as room:
            for part in spans(len(windows), CHUNK):
                count = part.stop - part.start
                values = [
                    room.floats(f"layer {k}", height, padded(count)) for k, height in enumerate(heights)
                ]
                bank.describe(pyramids, windows[part], values[0], room)
                standardise(values[0], self.centre, self.scale)
                self._wiring.propagate(encoders, layers, values)
                outputs[:, part] = values[-1][: len(outputs), :count]
        outputs = np.fmin(np.fmax(outputs, -50), 50)
        return Verdicts(moved(windows, outputs[BOX]), outputs[SCORE], outputs[CLASSES:].T)


def box_axes(windows: np.ndarray) -> np.ndarray:
    """(4, 5, n): maps a window's box outputs to its object's shift in x and y, growth and stretch.

    Those four are measured along the image's axes, as labels are, however the window is turned. An
    object's stretch along the image's x varies with twice the angle, so it takes two outputs.
    """
    cos, sin, mirror = np.cos(windows["angle"]), np.sin(windows["angle"]), windows["mirror"]
    axes = np.zeros((4, 5, len(windows)), np.float32)
    axes[0, 0], axes[0, 1], axes[1, 0], axes[1, 1] = cos * mirror, -sin, sin * mirror, cos
    axes[2, 2] = 1
    axes[3, 3], axes[3, 4] = cos * cos - sin * sin, 2 * cos * sin * mirror
    return axes * BOX_UNIT


def moved(windows: np.ndarray, box_outputs: np.ndarray) -> np.ndarray:
    dx, dy, growth, stretch = np.clip((box_axes(windows) * box_outputs).sum(axis=1), -1.5, 1.5)
    result, widening = windows.copy(), np.exp(windows["stretch"])
    result["x"] += dx * windows["size"] * widening
    result["y"] += dy * windows["size"] / widening
    result["size"] *= np.exp(growth)
    result["stretch"] += stretch
    return result
