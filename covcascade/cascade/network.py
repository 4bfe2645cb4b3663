"""The last stage: a small network on a window's descriptors, which scores, moves and names it."""

import math
from functools import cached_property

import numpy as np

from covcascade.cascade.wiring import Weights, Wiring
from covcascade.descriptors.bank import Bank, Probe
from covcascade.imaging.pyramid import Pyramids
from covcascade.imaging.windows import copy_windows
from covcascade.records import record, require, require_array
from covcascade.simd import brief_kernel, inline, workspace
from covcascade.simd.linear import ROWS

SCORE, BOX, CLASSES = 0, 1, 6
"""Where the output's rows start: log odds; two shifts, growth and two of stretch; then a logit a class."""
BOX_UNIT = 0.1
_FARTHEST, _SUREST = 1.5, 50.0


@record
class NetworkLayer:
    weights: np.ndarray
    bias: np.ndarray

    def __post_init__(self) -> None:
        require_array(self.weights, np.float16, (len(self.weights), len(self.bias)), "layer weights")
        require_array(self.bias, np.float32, (len(self.bias),), "layer bias")
        require(self.weights.size and len(self.bias) % ROWS == 0, "bad layer width")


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

    def judge(self, pyramids: Pyramids, windows: np.ndarray) -> np.ndarray:
        """The windows, moved onto the objects that they see, with their log odds and classes."""
        (bank, weights), judged = self._ready, copy_windows(windows)
        with workspace() as room:
            for part, values in bank.chunks(pyramids, windows, room, self._wiring.rows):
                outputs = self._wiring.propagate(weights, (self.centre, self.scale), values)
                _apply(outputs, self.class_count, judged[part])
        return judged


@inline
def box_axes(window: np.void) -> tuple:
    """4 rows of 5, which map a window's box outputs to its object's shift in x and y, growth and stretch.

    Those four are measured along the image's axes, as labels are, however the window is turned. An
    object's stretch along the image's x varies with twice the angle, so it takes two outputs.
    """
    angle, mirror = np.float64(window["angle"]), np.float64(window["mirror"])
    cos, sin = math.cos(angle), math.sin(angle)
    return (
        (cos * mirror, -sin, 0.0, 0.0, 0.0),
        (sin * mirror, cos, 0.0, 0.0, 0.0),
        (0.0, 0.0, 1.0, 0.0, 0.0),
        (0.0, 0.0, 0.0, cos * cos - sin * sin, 2 * cos * sin * mirror),
    )


@inline
def box_change(axis: tuple, outputs: np.ndarray) -> float:
    total = 0.0
    for k in range(len(axis)):
        total += axis[k] * outputs[BOX + k]
    return total * BOX_UNIT


@inline
def _within(value: float, bound: float) -> float:
    """NaN, which a damaged model may give, becomes `-bound`."""
    return min(value, bound) if value > -bound else -bound


@brief_kernel
def _apply(outputs: np.ndarray, class_count: int, windows: np.ndarray) -> None:
    for number in range(len(windows)):
        window, own = windows[number], outputs[:, number]
        axes, widening = box_axes(window), math.exp(window.stretch)
        window.x += _within(box_change(axes[0], own), _FARTHEST) * window.size * widening
        window.y += _within(box_change(axes[1], own), _FARTHEST) * window.size / widening
        window.size *= math.exp(_within(box_change(axes[2], own), _FARTHEST))
        window.stretch += _within(box_change(axes[3], own), _FARTHEST)
        window.score, window.label = _within(own[SCORE], _SUREST), 0
        for label in range(1, class_count):
            if own[CLASSES + label] > own[CLASSES + window.label]:
                window.label = label
