"""The mean object: a small picture that a model keeps, for its patches to be drawn on."""

import math

import numpy as np

from covcascade.imaging.averages import single
from covcascade.imaging.integrals import Integrator
from covcascade.imaging.pyramid import Pyramids
from covcascade.imaging.views import View
from covcascade.simd import workspace

MEAN_OBJECT_SHAPE = (32, 32, 3)
_MOST_WINDOWS = 240


def mean_object_view(aspect: float) -> View:
    return View("straight", *MEAN_OBJECT_SHAPE[:2], math.sqrt(aspect) + 1, 1 / math.sqrt(aspect) + 1)


def find_mean_object(pyramids: Pyramids, windows: np.ndarray, aspect: float) -> np.ndarray:
    """The mean of the features c0, c1 and c2 in each cell of `mean_object_view`."""
    windows = np.ascontiguousarray(windows[:: -(-len(windows) // _MOST_WINDOWS)])
    channels = tuple(single(0, 0, name) for name in ("c0", "c1", "c2"))
    integrator = Integrator(mean_object_view(aspect), channels)
    rows, columns = np.indices(MEAN_OBJECT_SHAPE[:2]).reshape(2, -1)
    cells = integrator.lookup(channels, np.c_[columns, rows, np.ones((len(rows), 2), int)])
    with workspace() as room:
        averages = integrator.averages(pyramids, windows, cells, room)
        return averages[:, : len(windows)].mean(axis=1).reshape(MEAN_OBJECT_SHAPE).astype(np.float16)
