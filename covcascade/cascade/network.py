"""The last stage: a small network on a window's descriptors, which scores, moves and names it."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from covcascade.cascade.wiring import Weights, Wiring
from covcascade.descriptors.bank import CHUNK, Bank, Probe
from covcascade.imaging.pyramid import Pyramids
from covcascade.imaging.windows import join_windows
from covcascade.parallel import spans
from covcascade.records import record, require, require_array
from covcascade.simd import padded, workspace
from covcascade.simd.linear import ROWS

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
    if len(parts) == 1:
        return parts[0]
    windows, logits, class_logits = zip(*parts, strict=True)
    return Verdicts(join_windows(list(windows)), np.concatenate(logits), np.concatenate(class_logits))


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
        require(self.layers and len(self.encoders) <= len(self.probes), "bad number of layers")
        taken = [len(layer.weights) for layer in self.encoders + self.layers]
        require(taken == self._wiring.steps[:, 2].tolist(), "the layers do not fit each other")
        require(0 < self.class_count <= len(self.layers[-1].bias) - CLASSES, "too few outputs")

    @cached_property
    def _wiring(self) -> Wiring:
        return Wiring(
            self.probes, *([len(each.bias) for each in part] for part in (self.encoders, self.layers))
        )

    @cached_property
    def _ready(self) -> tuple[Bank, tuple[Weights, ...]]:
        layers = self.encoders + self.layers
        return Bank(self.probes), tuple((layer.weights.astype(np.float32), layer.bias) for layer in layers)

    def judge(self, pyramids: Pyramids, windows: np.ndarray) -> Verdicts:
        bank, weights = self._ready
        outputs = np.empty((CLASSES + self.class_count, len(windows)), np.float32)
        with workspace() as room:
            for part in spans(len(windows), CHUNK):
                count = part.stop - part.start
                values = room.floats("vectors", self._wiring.rows, padded(count))
                bank.describe(pyramids, windows[part], values, room)
                results = self._wiring.propagate(weights, (self.centre, self.scale), values)
                outputs[:, part] = results[: len(outputs), :count]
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
