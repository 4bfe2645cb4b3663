"""Choosing the default threshold, and telling how good a model is, on the data held back."""

from typing import NamedTuple

import numpy as np

from covcascade.detection.detector import find_in_frame
from covcascade.detection.finder import Finder
from covcascade.detection.grid import ScanRegion
from covcascade.geometry.matching import IGNORED, average_precision, match
from covcascade.training.run import Run
from covcascade.training.training_set import TrainingSet

_USUAL_WEIGHT = 15
"""The usual threshold counts as much as so many held-back objects."""
_VERDICTS = (
    (0.85, "good"),
    (0.65, "usable; labelling more images, and every object in them, will improve it"),
    (0.0, "weak; check the labels with `covcascade inspect DATA`, and label more objects"),
)


class Trained(NamedTuple):
    final: Finder
    validated: Finder | None = None
    """Where the final one has gone on to learn from the held-back data, the finder from before that."""
    usual_threshold: float | None = None
    """What suits such a finder as a rule, to lean on where few objects are held back."""


def choose_threshold(trained: Trained, data: TrainingSet, run: Run) -> float:
    finder, usual = trained.validated or trained.final, trained.usual_threshold
    held = np.flatnonzero(data.held_from < np.inf).tolist()
    if not held:
        run.notes.append("Too few objects to hold any back, so the accuracy is unmeasured: label more")
        return round(usual or 0.5, 3)
    results = []
    for result in run.map(lambda picture: _outcomes(finder, data, picture), held):
        results.append(result)
        run.report("threshold", len(results) / len(held))
        if run.spent > 0.97 and any(count for *_, count in results):
            break
    scores, hits = (np.concatenate([result[column] for result in results]) for column in (0, 1))
    count = sum(result[2] for result in results)
    best = _best_threshold(scores, hits, count)
    threshold = round((best * count + (usual or best) * _USUAL_WEIGHT) / (count + _USUAL_WEIGHT), 3)
    ap, shown = average_precision(scores, hits, count), hits[scores >= threshold]
    verdict = next(words for least, words in _VERDICTS if ap >= least)
    run.notes += [
        f"On {count} objects held back from training: it finds {shown.sum()}, with {(~shown).sum()} "
        f"false alarms at the default threshold; AP50 {ap:.2f}",
        f"Verdict: {verdict}" + (" (a rough guide, from so few objects)" if count < 30 else ""),
    ]
    return threshold


def _outcomes(finder: Finder, data: TrainingSet, picture: int) -> tuple[np.ndarray, np.ndarray, int]:
    height, width = data.pyramids.shapes[picture].tolist()
    start = float(np.clip(data.held_from[picture] - data.sizes[0], 0, width))
    hits = find_in_frame(finder, data.pyramids, ScanRegion(picture, (start, 0, width, height), data.sizes), 1)
    truth, ignored = (
        data.all_objects.boxes[data.pictures == picture],
        data.ignored[data.ignored_pictures == picture],
    )
    outcomes = match(hits.boxes, hits.scores, truth, ignored, data.min_size)
    # A hit belongs to the side that its object is on, and a false alarm to the side that it is on itself.
    boxes = hits.boxes.copy()
    boxes[outcomes >= 0] = truth[outcomes[outcomes >= 0]]
    counts = (outcomes != IGNORED) & data.is_held(boxes, np.array(picture))
    return hits.scores[counts], outcomes[counts] >= 0, int(data.is_held(truth, np.array(picture)).sum())


def _best_threshold(scores: np.ndarray, hits: np.ndarray, count: int) -> float:
    """The mean of the thresholds whose F1 is within its own noise of the best, which is steadier."""
    thresholds = np.linspace(0.01, 0.99, 99)
    shown = len(scores) - np.searchsorted(np.sort(scores), thresholds)
    found = hits.sum() - np.searchsorted(np.sort(scores[hits]), thresholds)
    f1 = 2 * found / np.maximum(shown + count, 1)
    weights = np.exp((f1 - f1.max()) * np.sqrt(max(count, 1)) * 8)
    return float(np.average(thresholds, weights=weights))
