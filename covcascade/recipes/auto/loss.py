"""The network's loss, as its gradient at each named output."""

import numpy as np

from covcascade.recipes.auto.network import BOX_UNIT, Outputs, box_axes, box_change, by_name
from covcascade.recipes.auto.pooling import logistic
from covcascade.recipes.auto.sampler import Minibatch
from covcascade.simd import kernel

_BOX_WEIGHT, _HUBER_WIDTH = 0.6, 0.4 * BOX_UNIT
_DOUBT = 0.75
"""Background that looks just like an object is often an unlabelled one, so it counts this much less."""


def loss_gradient(batch: Minibatch, outputs: Outputs, rows: np.ndarray) -> np.ndarray:
    """For the last layer's (rows, windows) values: of the sum over the windows."""
    gradient = np.zeros_like(rows)
    named, errors = by_name(outputs, rows), by_name(outputs, gradient)
    belief = logistic(named["score"][0])
    doubt = np.where(batch.box_weight > 0, 1, 1 - _DOUBT * belief)
    errors["score"][0] = (belief - batch.score) * batch.score_weight * doubt
    _box_errors(batch.windows, batch.box, batch.box_weight, named["box"], errors["box"])
    if len(named["classes"]) > 1:
        odds = np.exp(named["classes"] - named["classes"].max(axis=0))
        is_true = np.arange(len(odds))[:, None] == batch.classes
        is_named = batch.classes >= 0
        errors["classes"][:] = (odds / odds.sum(axis=0) - is_true) * batch.score * is_named
    return gradient


@kernel
def _box_errors(
    windows: np.ndarray, targets: np.ndarray, weights: np.ndarray, outputs: np.ndarray, errors: np.ndarray
) -> None:
    for n in range(len(windows)):
        for side, axis in enumerate(box_axes(windows[n])):
            miss = min(max((box_change(axis, outputs[:, n]) - targets[n, side]) / _HUBER_WIDTH, -1), 1)
            for k in range(len(axis)):
                errors[k, n] += axis[k] * miss * weights[n] * _BOX_WEIGHT
