"""The mean object: a small picture that a model keeps, for its patches to be drawn on."""

import math

import numpy as np

from covcascade.imaging.averages import single
from covcascade.imaging.integrals import Integrator
from covcascade.imaging.pyramid import Pyramids
from covcascade.imaging.views import View
from covcascade.parallel import spans
from covcascade.simd import workspace

MEAN_OBJECT_SHAPE = (32, 32, 3)
_MOST_WINDOWS = 240


def mean_object_view(aspect: float) -> View:
    return View("straight", *MEAN_OBJECT_SHAPE[:2], math.sqrt(aspect) + 1, 1 / math.sqrt(aspect) + 1)


def find_mean_object(pyramids: Pyramids, windows: np.ndarray, aspect: float) -> np.ndarray:
    """The mean of the features c0, c1 and c2 in each cell of `mean_object_view`."""
    windows = np.ascontiguousarray(windows[:: -(-len(windows) // _MOST_WINDOWS)])
    return (
        cell_means(pyramids, windows, mean_object_view(aspect), ("c0", "c1", "c2"))
        .mean(axis=0)
        .astype(np.float16)
    )


def cell_means(pyramids: Pyramids, windows: np.ndarray, view: View, features: tuple[str, ...]) -> np.ndarray:
    """(windows, rows, columns, features): a small picture of each window."""
    averages = tuple(single(0, 0, name) for name in features)
    integrator = Integrator(view, averages)
    rows, columns = np.indices((view.rows, view.columns)).reshape(2, -1)
    cells = integrator.lookup(averages, np.c_[columns, rows, np.ones((len(rows), 2), int)])
    means = np.empty((len(windows), view.rows * view.columns * len(features)), np.float32)
    with workspace() as room:
        for part in spans(len(windows), _MOST_WINDOWS):
            means[part] = integrator.averages(pyramids, windows[part], cells, room)[:, : len(means[part])].T
    return means.reshape(len(windows), view.rows, view.columns, len(features))
