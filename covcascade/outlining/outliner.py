"""From boxes to outlines."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from covcascade.detections import Detections
from covcascade.geometry.outlines import Outlines
from covcascade.imaging.pyramid import Pyramids
from covcascade.outlining.network import CHANNELS, TAPS, Activations
from covcascade.outlining.rays import (
    BLOCK,
    INPUTS,
    RAYS,
    REACH,
    box_windows,
    outline_windows,
    unroll,
    vertices_of,
)
from covcascade.parallel import ordered_map, spans
from covcascade.records import record, require
from covcascade.simd import workspace
from covcascade.simd.linear import ROWS, Layer, Weights

SHAPES = ((INPUTS, CHANNELS), *((taps * CHANNELS, CHANNELS) for taps in TAPS), (CHANNELS, ROWS))
"""Of each layer's weights."""
SHORTEST = 0.03
_PART = 16 * BLOCK
_SETTLED = 0.07
"""An outline gets a third look if the second has changed its radii by more than this part."""


@record("outliner")
class Outliner:
    layers: tuple[Layer, ...]

    def __post_init__(self) -> None:
        require(tuple(layer.weights.shape for layer in self.layers) == SHAPES, "bad outliner")

    @cached_property
    def weights(self) -> tuple[Weights, ...]:
        return tuple(layer.arrays for layer in self.layers)

    def outline(
        self, pyramids: Pyramids, picture: int, found: Detections, jobs: int | None
    ) -> tuple[Detections, np.ndarray]:
        """The objects with outlines and with boxes that fit those; and each outline's expected IoU."""

        def trace(part: slice) -> tuple[np.ndarray, np.ndarray]:
            windows = box_windows(found.boxes[part], picture)
            windows = outline_windows(vertices_of(windows, self._look(pyramids, windows)[0]), picture)
            radii, qualities = self._look(pyramids, windows)
            vertices, unsettled = vertices_of(windows, radii), np.abs(2 * radii - 1).mean(axis=1) > _SETTLED
            if unsettled.any():
                windows = outline_windows(vertices[unsettled], picture)
                radii, qualities[unsettled] = self._look(pyramids, windows)
                vertices[unsettled] = vertices_of(windows, radii)
            return vertices, qualities

        nothing = (np.zeros((0, RAYS), complex), np.zeros(0))
        traced = ordered_map(trace, spans(len(found), _PART), jobs)
        vertices, qualities = map(np.concatenate, zip(nothing, *traced, strict=True))
        points = vertices.view(float).reshape(-1, 2).clip(0, pyramids.shapes[picture, ::-1])
        outlines = Outlines.from_counts(points, np.full(len(found), RAYS))
        return replace(found, boxes=outlines.boxes, outlines=outlines), qualities

    def _look(self, pyramids: Pyramids, windows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        radii, qualities = np.empty((len(windows), RAYS)), np.empty(len(windows))
        with workspace() as room:
            for part in spans(len(windows), BLOCK):
                seen, count = (
                    Activations(self.weights, unroll(pyramids.source, windows[part], room), room),
                    len(radii[part]),
                )
                radii[part], qualities[part] = seen.radii[:count], seen.qualities[:count]
        return np.nan_to_num(radii).clip(SHORTEST, REACH + 0.1), np.nan_to_num(qualities)
