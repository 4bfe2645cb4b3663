"""Fitting the dense scan's trees by LogitBoost, from histograms of a weighted sample."""

from functools import partial

import numpy as np

from covcascade.descriptors.cell_maps import BINS
from covcascade.parallel import spans, thread_count
from covcascade.recipes.auto.trees import LEAVES, REJECTED, SCORE_STEPS, Trees
from covcascade.simd import kernel
from covcascade.training.run import Run

_MOST_DRAWN, _VALUES_TRIED = 8000, 240
_STEP, _PRIOR = 0.3, 0.002
NO_REJECTION = np.array([REJECTED / SCORE_STEPS], np.float32)


def fit_trees(
    codes: np.ndarray, signs: np.ndarray, scores: np.ndarray, count: int, rng: np.random.Generator, run: Run
) -> list[Trees]:
    """`count` single trees that go on from running int16 `scores`, for (values, samples) codes.

    A sign is 1 for a positive, -1 for a negative, and 0 for a sample that is not to be fitted.
    """
    scores = scores - _balance(signs, scores)
    fitted, size = [], min(len(signs) // 3, _MOST_DRAWN)
    for _ in range(count):
        wrong = (0.5 - 0.5 * np.tanh(signs * scores / (2 * SCORE_STEPS))) * (signs != 0)
        # Draw by the gradient's size, and weigh each draw back, so that easy samples cost nothing.
        totals = np.cumsum(wrong + np.float32(1e-7) * (signs != 0), dtype=float)
        drawn = np.searchsorted(totals, (np.arange(size) + rng.random()) / size * totals[-1])
        slopes = np.stack([signs[drawn], np.maximum(1 - wrong[drawn], 0.25)], axis=1) / np.float32(size)
        fitted.append(_grow(codes, rng.permutation(len(codes))[:_VALUES_TRIED], drawn, slopes, run))
        fitted[-1].score(codes, scores)
    return fitted


def _grow(codes: np.ndarray, values: np.ndarray, drawn: np.ndarray, slopes: np.ndarray, run: Run) -> Trees:
    """One tree, a level at a time, with the values shared out among the threads."""
    sample, nodes = np.empty((len(values), len(drawn)), np.uint8), np.zeros(len(drawn), np.uint8)
    parts, splits = spans(len(values), -(-len(values) // min(thread_count(run.jobs), 4))), []

    def best_splits(node_count: int, part: slice) -> np.ndarray:
        if node_count == 1:
            _gather(codes, values[part], drawn, sample[part])
        best, histograms = np.full((node_count, 3), -1.0), np.empty((node_count, BINS, 2), np.float32)
        _find_splits(sample[part], slopes, nodes, histograms, best)
        return best + np.array([0, part.start, 0])

    for node_count in (1, 2, 4):
        found = np.array(list(run.map(partial(best_splits, node_count), parts)))
        splits.append(found[found[:, :, 0].argmax(axis=0), np.arange(node_count), 1:].astype(int))
        places, cuts = splits[-1][nodes].T
        nodes[:] = 2 * nodes + (sample[places, np.arange(len(drawn))] >= cuts)
    gradient, curvature = (np.bincount(nodes, slopes[:, k], LEAVES) for k in (0, 1))
    leaves = np.round(SCORE_STEPS * _STEP * gradient / (curvature + _PRIOR)).astype(np.float32) / SCORE_STEPS
    places, cuts = np.concatenate(splits).T
    return Trees(
        values[places].astype(np.int32)[None], cuts.astype(np.float32)[None], leaves[None], NO_REJECTION
    )


def _balance(signs: np.ndarray, scores: np.ndarray) -> np.int16:
    """The score at which positives and negatives pull equally."""
    levels = np.quantile(scores, np.linspace(0, 1, 41))
    pulls = [
        abs(float((signs * (1 - np.tanh(signs * (scores - level) / (2 * SCORE_STEPS)))).sum()))
        for level in levels
    ]
    return np.int16(levels[np.argmin(pulls)])


@kernel
def _gather(codes: np.ndarray, values: np.ndarray, drawn: np.ndarray, sample: np.ndarray) -> None:
    for value in range(len(values)):
        source = codes[values[value]]
        for n in range(len(drawn)):
            sample[value, n] = source[np.uint64(drawn[n])]


@kernel
def _find_splits(
    sample: np.ndarray, slopes: np.ndarray, nodes: np.ndarray, histograms: np.ndarray, best: np.ndarray
) -> None:
    """Write each node's best gain, row of `sample` and cut."""
    for value in range(len(sample)):
        for node in range(len(best)):
            for cut in range(BINS):
                histograms[node, cut, 0] = histograms[node, cut, 1] = 0
        for n in range(len(nodes)):
            cell = histograms[nodes[n], sample[value, n]]
            cell[0], cell[1] = cell[0] + slopes[n, 0], cell[1] + slopes[n, 1]
        for node in range(len(best)):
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
                if gain > best[node, 0]:
                    best[node, 0], best[node, 1], best[node, 2] = gain, value, cut
