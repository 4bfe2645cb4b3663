"""Passing each correction on to the guesses that look like it, before the network learns from those.

Otherwise one rejection would be outvoted by fifty false alarms of its kind. A Gaussian process on the looks
of the objects is fitted to the model's errors at the marks.
"""

import numpy as np
from scipy.spatial.distance import cdist

from covcascade.imaging.mean_object import cell_means
from covcascade.imaging.orientation import oriented
from covcascade.imaging.pyramid import Pyramids
from covcascade.imaging.views import View
from covcascade.recipes.auto.general import general_cascade

_VIEW = View("straight", 6, 6, 1.5, 1.5)
_INSIDE = np.hypot(*(np.indices((6, 6)) - 2.5)) < 1.7
_PLAIN_COUNT = 11
"""The features that are not the network's."""
_LENGTHS, _SHARED, _NOISE = (2.0, 1.0), 0.1, 0.4
"""The kernel's lengths for the two kinds of feature, its constant term, and the variance of a mark."""
_UNLIKENESS, _LEAST_SPREAD = 0.8, 0.02
_MARGIN, _WORST = 2.0, 4.0
"""In log odds: how far on its side of the threshold a mark should be, and the greatest error that counts."""


def describe(pyramids: Pyramids, windows: np.ndarray) -> np.ndarray:
    """(windows, features): the general network's hidden values, then size, colours and contrasts."""
    windows = oriented(pyramids, windows)
    cells = cell_means(pyramids, windows, _VIEW, ("c0", "c1", "c2", "abs_ix", "abs_iy"))
    cells = np.concatenate([cells[..., :3], cells[..., 3:].sum(axis=3, keepdims=True)], axis=3)
    inside, around = cells[:, _INSIDE], cells[:, ~_INSIDE]
    spreads = np.log(np.c_[inside[..., 0].std(axis=1), around[..., 0].std(axis=1)] + 0.005)
    hidden = 2 * np.sqrt(general_cascade().network.hidden_values(pyramids, windows))
    means = inside.mean(axis=1)
    return np.c_[hidden, np.log(windows["size"]), means, means - around.mean(axis=1), spreads]


class Propagation:
    """`marks` and `guesses` are rows of `describe`, and `signs` is 1 for an object and -1 for a rejection."""

    def __init__(self, marks: np.ndarray, signs: np.ndarray, guesses: np.ndarray) -> None:
        counts = np.array([marks.shape[1] - _PLAIN_COUNT, _PLAIN_COUNT])
        spreads = np.vstack([marks, guesses]).std(axis=0) + 0.01
        self._scales = 1 / (spreads * (_LENGTHS * np.sqrt(counts)).repeat(counts))
        self._marks, self._signs = marks * self._scales, signs
        self._covariance = self._kernel(marks) + _NOISE * np.eye(len(marks))

    def changes(self, believed: np.ndarray, guesses: np.ndarray) -> np.ndarray:
        """What to add to the log odds of a model's guesses. It puts the marks so far above its threshold."""
        errors = self._signs * np.clip(_MARGIN - self._signs * believed, 0, _WORST)
        return self._kernel(guesses) @ np.linalg.solve(self._covariance, errors)

    def likeness(self, guesses: np.ndarray, is_shown: np.ndarray) -> np.ndarray:
        """Log odds for looking more like the marked objects than the shown guesses do, or less."""
        if is_shown.sum() < 2 or not (self._signs > 0).any():
            return np.zeros(len(guesses))
        alike = self._kernel(guesses)[:, self._signs > 0].mean(axis=1)
        usual, spread = np.quantile(alike[is_shown], 0.6), alike[is_shown].std() + _LEAST_SPREAD
        return _UNLIKENESS * np.clip((alike - usual) / spread, -2, 0.5)

    def _kernel(self, features: np.ndarray) -> np.ndarray:
        return np.exp(-cdist(features * self._scales, self._marks, "sqeuclidean") / 2) + _SHARED
