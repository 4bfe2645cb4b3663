"""The last stage: a small network on a window's descriptors, which scores, moves and names it."""

import math
from collections.abc import Sequence
from functools import cached_property
from itertools import accumulate

import numpy as np

from covcascade.descriptors.extractor import FeatureExtractor, PatchGroup
from covcascade.imaging.pyramid import Pyramids
from covcascade.imaging.windows import copy_windows
from covcascade.recipes.auto.layers import Architecture
from covcascade.recipes.auto.pose import describe_pose
from covcascade.records import record, require, require_array
from covcascade.simd import inline, kernel, padded, workspace
from covcascade.simd.linear import ROWS, Layer, Weights

Outputs = tuple[tuple[str, int], ...]
"""The name of each output, and its number of rows."""
BOX_UNIT, _BOX_ROWS = 0.1, 9
_FARTHEST, _SUREST = 1.5, 50.0


def usual_outputs(class_count: int) -> Outputs:
    """Log odds; the coefficients of `box_axes`; and a logit a class."""
    return ("score", 1), ("box", _BOX_ROWS), ("classes", class_count)


def by_name(outputs: Outputs, rows: np.ndarray) -> dict[str, np.ndarray]:
    """Each output's view of the last layer's (rows, windows) values."""
    starts = accumulate((count for _, count in outputs), initial=0)
    return {name: rows[start : start + count] for (name, count), start in zip(outputs, starts, strict=False)}


@record("network")
class Network:
    groups: tuple[PatchGroup, ...]
    centre: np.ndarray
    scale: np.ndarray
    """Descriptors enter as (vector - centre) * scale."""
    encoders: tuple[Layer, ...]
    layers: tuple[Layer, ...]
    outputs: Outputs
    has_pose: bool = False
    """Whether `describe_pose` adds to its inputs."""

    def __post_init__(self) -> None:
        require_array(self.centre, np.float32, (self._architecture.pose.start,), "network centre")
        require_array(self.scale, np.float32, (self._architecture.pose.start,), "network scale")
        require(self.layers and len(self.encoders) <= len(self.groups), "bad number of layers")
        taken = [len(layer.weights) for layer in self.encoders + self.layers]
        require(taken == self._architecture.steps[:, 2].tolist(), "the layers do not fit each other")
        counts = [count for _, count in self.outputs]
        require(min(counts) > 0 and sum(counts) <= len(self.layers[-1].bias), "too few outputs")
        rows = dict(self.outputs)
        require(rows["score"] == 1 and rows["box"] <= _BOX_ROWS and rows["classes"], "bad outputs")

    @property
    def class_count(self) -> int:
        return dict(self.outputs)["classes"]

    @cached_property
    def _architecture(self) -> Architecture:
        codes, widths = ([len(each.bias) for each in part] for part in (self.encoders, self.layers))
        return Architecture(self.groups, codes, widths, self.has_pose)

    @cached_property
    def _ready(self) -> tuple[FeatureExtractor, tuple[Weights, ...]]:
        layers = self.encoders + self.layers
        return FeatureExtractor(self.groups), tuple(layer.arrays for layer in layers)

    def predict(
        self, pyramids: Pyramids, windows: np.ndarray, features: np.ndarray | None = None
    ) -> np.ndarray:
        """The windows, moved onto the objects that they see, with their log odds and classes.

        `features` is room for (windows, units): the first so many of `hidden_values`.
        """
        (extractor, weights), architecture, predicted = self._ready, self._architecture, copy_windows(windows)
        with workspace() as room:
            for part, values in extractor.chunks(pyramids, windows, room, architecture.rows):
                describe_pose(pyramids, windows[part], values[architecture.pose], room)
                outputs = architecture.propagate(weights, (self.centre, self.scale), values)
                named = by_name(self.outputs, outputs)
                _apply(named["score"], named["box"], named["classes"], predicted[part])
                if features is not None:
                    own = features[part].T
                    own[:] = values[architecture.first_hidden :][: len(own), : own.shape[1]]
        return predicted

    def hidden_values(self, pyramids: Pyramids, windows: np.ndarray) -> np.ndarray:
        """(windows, units) of the full layers before the last."""
        hidden = np.empty((len(windows), sum(len(layer.bias) for layer in self.layers[:-1])), np.float32)
        self.predict(pyramids, windows, hidden)
        return hidden


def last_layer_for(network: Network, outputs: Outputs, classes: Sequence[int]) -> Weights:
    """Its last layer laid out for other outputs, with those `classes` and zeros for all that is new."""
    old, width = network.layers[-1].arrays, padded(sum(count for _, count in outputs), ROWS)
    new = np.zeros((len(old[0]), width), np.float32), np.zeros(width, np.float32)
    for target, source in zip(new, old, strict=True):
        rows, kept = by_name(outputs, target.T), by_name(network.outputs, source.T)
        kept["classes"] = kept["classes"][list(classes)]
        for name in rows.keys() & kept.keys():
            rows[name][: len(kept[name])] = kept[name]
    return new


@inline
def box_axes(window: np.void) -> tuple:
    """4 rows that map a window's box outputs to its object's shift in x and y, growth and stretch.

    Those four are measured along the image's axes, as labels are, however the window is turned. So they are
    Fourier series in its angle: a rod's box has its greatest area on a diagonal, and its stretch between.
    """
    angle, mirror = np.float64(window["angle"]), np.float64(window["mirror"])
    cos, sin = math.cos(angle), math.sin(angle)
    cos2, sin2 = cos * cos - sin * sin, 2 * cos * sin * mirror
    cos4, sin4 = cos2 * cos2 - sin2 * sin2, 2 * cos2 * sin2
    return (
        (cos * mirror, -sin, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0),
        (sin * mirror, cos, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0),
        (0.0, 0.0, 1.0, 0.0, 0.0, cos4, sin4, 0.0, 0.0),
        (0.0, 0.0, 0.0, cos2, sin2, 0.0, 0.0, cos4 * cos2 - sin4 * sin2, sin4 * cos2 + cos4 * sin2),
    )


@inline
def box_change(axis: tuple, outputs: np.ndarray) -> float:
    total = 0.0
    for k in range(len(outputs)):  # A network may lack the last terms.
        total += axis[k] * outputs[k]
    return total * BOX_UNIT


@inline
def _within(value: float, bound: float) -> float:
    """NaN, which a damaged model may give, becomes `-bound`."""
    return min(value, bound) if value > -bound else -bound


@kernel
def _apply(score: np.ndarray, box: np.ndarray, classes: np.ndarray, windows: np.ndarray) -> None:
    for number in range(len(windows)):
        window, own = windows[number], box[:, number]
        axes, widening = box_axes(window), math.exp(window.stretch)
        window.x += _within(box_change(axes[0], own), _FARTHEST) * window.size * widening
        window.y += _within(box_change(axes[1], own), _FARTHEST) * window.size / widening
        window.size *= math.exp(_within(box_change(axes[2], own), _FARTHEST))
        window.stretch += _within(box_change(axes[3], own), _FARTHEST)
        window.score, window.label = _within(score[0, number], _SUREST), 0
        for label in range(1, len(classes)):
            if classes[label, number] > classes[window.label, number]:
                window.label = label
