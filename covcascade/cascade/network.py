"""The last stage: a small network on a window's descriptors, which scores, moves and names it."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from covcascade.descriptors.bank import CHUNK, Bank, Probe
from covcascade.imaging.pyramid import Pyramids
from covcascade.parallel import spans
from covcascade.records import record, require, require_array
from covcascade.simd import padded, workspace
from covcascade.simd.linear import ROWS, affine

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


@record
class Network:
    probes: tuple[Probe, ...]
    centre: np.ndarray
    scale: np.ndarray
    """Descriptors enter as (vector - centre) * scale."""
    layers: tuple[NetworkLayer, ...]
    class_count: int

    def __post_init__(self) -> None:
        width = sum(probe.length for probe in self.probes)
        require_array(self.centre, np.float32, (width,), "network centre")
        require_array(self.scale, np.float32, (width,), "network scale")
        for layer in self.layers:
            require(len(layer.weights) == width, "the layers do not fit each other")
            width = len(layer.bias)
        require(self.layers and 0 < self.class_count <= width - CLASSES, "too few outputs")

    @cached_property
    def _ready(self) -> tuple[Bank, list[tuple[np.ndarray, np.ndarray]]]:
        layers = [(layer.weights.astype(np.float32), layer.bias) for layer in self.layers]
        first = layers[0][0] * self.scale[:, None]
        layers[0] = first, layers[0][1] - np.einsum("f,fk->k", self.centre, first)
        return Bank(self.probes), layers

    def judge(self, pyramids: Pyramids, windows: np.ndarray) -> Verdicts:
        bank, layers = self._ready
        outputs = np.empty((CLASSES + self.class_count, len(windows)), np.float32)
        with workspace() as room:
            for part in spans(len(windows), CHUNK):
                count = part.stop - part.start
                values = room.floats("vectors", bank.length, padded(count))
                bank.describe(pyramids, windows[part], values, room)
                for number, (weights, bias) in enumerate(layers, 1):
                    inputs, values = values, room.floats(f"layer {number}", len(bias), padded(count))
                    affine(weights, bias, inputs, 0.0 if number < len(layers) else -1e4, values)
                outputs[:, part] = values[: len(outputs), :count]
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
