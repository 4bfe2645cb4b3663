"""Fitting the dense scan's trees by LogitBoost, from histograms of a weighted sample."""

from collections.abc import Callable

import numpy as np

from covcascade.descriptors.cell_maps import BINS
from covcascade.recipes.auto.trees import LEAVES, REJECTED, SCORE_STEPS, SPLITS, Trees
from covcascade.simd import kernel

_SAMPLE, _VALUES_TRIED = 8000, 240
_STEP, _PRIOR = 0.3, 0.002
NO_REJECTION = np.array([REJECTED / SCORE_STEPS], np.float32)


def fit_trees(
    codes: np.ndarray,
    signs: np.ndarray,
    scores: np.ndarray,
    count: int,
    rng: np.random.Generator,
    on_tree: Callable[[], object] = int,
) -> list[Trees]:
    """`count` single trees that go on from running int16 `scores`, for (values, samples) codes.

    A sign is 1 for a positive, -1 for a negative, and 0 for a sample that is not to be fitted.
    """
    scores = scores - _balance(signs, scores)
    fitted = []
    histograms = np.empty((LEAVES // 2, BINS, 2), np.float32)
    for _ in range(count):
        on_tree()
        wrong = (0.5 - 0.5 * np.tanh(signs * scores / (2 * SCORE_STEPS))) * (signs != 0)
        # Draw by the gradient's size, and weigh each draw back, so that easy samples cost nothing.
        totals = np.cumsum(wrong + np.float32(1e-7) * (signs != 0), dtype=float)
        drawn = np.searchsorted(totals, (np.arange(_SAMPLE) + rng.random()) / _SAMPLE * totals[-1])
        slopes = np.stack([signs[drawn], np.maximum(1 - wrong[drawn], 0.25)], axis=1) / np.float32(_SAMPLE)
        values = rng.permutation(len(codes))[:_VALUES_TRIED]
        sample = np.empty((len(values), _SAMPLE), np.uint8)
        splits, gains, nodes = (
            np.zeros((SPLITS, 2), np.int64),
            np.full(SPLITS, -1.0),
            np.zeros(_SAMPLE, np.uint8),
        )
        _grow(codes, values, drawn, slopes, sample, histograms, nodes, gains, splits)
        gradient, curvature = (np.bincount(nodes, slopes[:, k], LEAVES) for k in (0, 1))
        leaves = (
            np.round(SCORE_STEPS * _STEP * gradient / (curvature + _PRIOR)).astype(np.float32) / SCORE_STEPS
        )
        looked_at, cuts = values[splits[:, 0]].astype(np.int32), splits[:, 1].astype(np.float32)
        fitted.append(Trees(looked_at[None], cuts[None], leaves[None], NO_REJECTION))
        fitted[-1].score(codes, scores)
    return fitted


def _balance(signs: np.ndarray, scores: np.ndarray) -> np.int16:
    """The score at which positives and negatives pull equally."""
    levels = np.quantile(scores, np.linspace(0, 1, 41))
    pulls = [
        abs(float((signs * (1 - np.tanh(signs * (scores - level) / (2 * SCORE_STEPS)))).sum()))
        for level in levels
    ]
    return np.int16(levels[np.argmin(pulls)])


@kernel
def _grow(
    codes: np.ndarray,
    values: np.ndarray,
    drawn: np.ndarray,
    slopes: np.ndarray,
    sample: np.ndarray,
    histograms: np.ndarray,
    nodes: np.ndarray,
    gains: np.ndarray,
    splits: np.ndarray,
) -> None:
    """Choose each split's (place in `values`, cut), a level at a time. `nodes` ends as each sample's leaf."""
    for value in range(len(values)):
        source = codes[values[value]]
        for n in range(len(drawn)):
            sample[value, n] = source[np.uint64(drawn[n])]
    for level in range(3):
        first = (1 << level) - 1
        for value in range(len(values)):
            for node in range(first + 1):
                for cut in range(BINS):
                    histograms[node, cut, 0] = histograms[node, cut, 1] = 0
            for n in range(len(drawn)):
                cell = histograms[nodes[n], sample[value, n]]
                cell[0], cell[1] = cell[0] + slopes[n, 0], cell[1] + slopes[n, 1]
            for node in range(first + 1):
                gradient = curvature = low_gradient = low_curvature = 0.0
                for cut in range(BINS):
                    gradient, curvature = (
                        gradient + histograms[node, cut, 0],
                        curvature + histograms[node, cut, 1],
                    )
                for cut in range(1, BINS):
                    low_gradient += histograms[node, cut - 1, 0]
                    low_curvature += histograms[node, cut - 1, 1]
                    gain = low_gradient**2 / (low_curvature + _PRIOR)
                    gain += (gradient - low_gradient) ** 2 / (curvature - low_curvature + _PRIOR)
                    if gain > gains[first + node]:
                        gains[first + node], splits[first + node, 0], splits[first + node, 1] = (
                            gain,
                            value,
                            cut,
                        )
        for n in range(len(drawn)):
            split = splits[first + nodes[n]]
            nodes[n] = 2 * nodes[n] + (sample[split[0], n] >= split[1])
