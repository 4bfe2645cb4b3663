"""Turning windows to their dominant direction, so that objects with no "up" look more alike."""

from functools import cache

import numpy as np

from covcascade.imaging.averages import single
from covcascade.imaging.integrals import Integrator, Lookup
from covcascade.imaging.pyramid import Pyramids
from covcascade.imaging.views import View
from covcascade.simd import workspace

_VIEW = View("straight", 4, 4, 0.9, 0.9)
_TENSOR = (single(0, 0, "ix", "ix"), single(0, 0, "iy", "iy"), single(0, 0, "ix", "iy"))
_CROSS = np.array([[1, 0, 2, 4], [0, 1, 4, 2]])
"""Two bars that overlap in the middle: a round weighting, near enough."""


@cache
def _reader() -> tuple[Integrator, Lookup]:
    integrator = Integrator(_VIEW, _TENSOR)
    return integrator, integrator.lookup(_TENSOR, _CROSS)


def oriented(pyramids: Pyramids, windows: np.ndarray) -> np.ndarray:
    """The windows with their x axis along the strongest gradients, which leaves a half turn open."""
    integrator, lookup = _reader()
    result = windows.copy()
    result["angle"], result["mirror"] = 0, 1
    with workspace() as room:
        averages = integrator.averages(pyramids, result, lookup, room)[:, : len(windows)]
        xx, yy, xy = averages[:3] + averages[3:]
    result["angle"], result["mirror"] = np.arctan2(2 * xy, xx - yy) / 2, windows["mirror"]
    return result
