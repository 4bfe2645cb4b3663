"""Choosing the default threshold, and telling how good a model is, on the data held back."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from covcascade.detection.finder import Finder
from covcascade.detection.finding import find_objects
from covcascade.detection.grid import ScanRegion
from covcascade.detection.size_prior import SizePrior
from covcascade.detections import Detections
from covcascade.geometry.matching import FALSE_ALARM, average_precision, counted, match
from covcascade.outlining.outliner import Outliner
from covcascade.training.repeats import repeated_objects
from covcascade.training.run import Run
from covcascade.training.training_set import TrainingSet

_USUAL_WEIGHT = 15
"""The usual threshold counts as much as so many held-back objects."""
_FEWEST_FOR_VERDICT, _FEWEST_A_CLASS = 15, 5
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
    stands_alone: bool = True
    """False if it has learnt only the new labels, and needs the model that it went on from beside it."""
    size_prior: SizePrior | None = None


class _Tested(NamedTuple):
    """Detections on held-back data, and the objects there."""

    scores: np.ndarray
    classes: np.ndarray
    found: np.ndarray
    """The class of the object that each detection found, or -1."""
    objects: np.ndarray
    """The class of each object."""

    def average_precision(self, kind: int | None = None) -> float:
        if kind is None:
            return average_precision(self.scores, self.found >= 0, len(self.objects))
        own = self.classes == kind
        return average_precision(self.scores[own], self.found[own] == kind, int((self.objects == kind).sum()))


def choose_threshold(trained: Trained, outliner: Outliner | None, data: TrainingSet, run: Run) -> float:
    finder, usual = trained.validated or trained.final, trained.usual_threshold
    weigh = trained.size_prior.weigh if trained.size_prior else None
    search = partial(find_objects, finder, outliner, data.pyramids, weigh=weigh)
    held = [piece for piece in data.pictures.areas if data.held_from[data.pictures.scenes[piece]] < np.inf]
    repeated, results = repeated_objects(data), []
    for result in run.map(lambda piece: _test(search, data, piece, repeated), held):
        results.append(result)
        run.report("threshold", len(results) / len(held))
        if run.spent > 0.97 and any(len(each.objects) for each in results):
            break
    if repeated.any():
        run.notes.append(f"Held-back objects that repeat others, and so prove nothing: {repeated.sum()}")
    if not any(len(each.objects) for each in results):
        reason = (
            "Not every object is labelled"
            if data.is_scattered
            else "Too few different objects to hold any back"
        )
        run.notes.append(f"{reason}, so the accuracy is unmeasured: `covcascade evaluate` measures it")
        return round(usual or 0.5, 3)
    tested = _Tested(*map(np.concatenate, zip(*results, strict=True)))
    hits, count = tested.found >= 0, len(tested.objects)
    best = _best_threshold(tested.scores, hits, count)
    threshold = round((best * count + (usual or best) * _USUAL_WEIGHT) / (count + _USUAL_WEIGHT), 3)
    shown = hits[tested.scores >= threshold]
    run.notes += [
        f"On {count} objects held back from training: it finds {shown.sum()}, with {(~shown).sum()} "
        f"false alarms at the default threshold; AP50 {tested.average_precision():.2f}",
        *_verdict(tested, data.class_names if finder.class_count > 1 else (), data.all_objects.classes),
    ]
    return threshold


def _verdict(tested: _Tested, class_names: tuple[str, ...], labelled: np.ndarray) -> list[str]:
    """That of the worst class."""
    if len(tested.objects) < _FEWEST_FOR_VERDICT:
        return [
            "Verdict: none, from so few objects; `covcascade evaluate` on other labelled images gives one"
        ]
    counts = np.bincount(tested.objects, minlength=len(class_names))
    kinds = np.unique(labelled).tolist() if class_names else []
    measured = {class_names[k]: tested.average_precision(k) for k in kinds if counts[k] >= _FEWEST_A_CLASS}
    worst = min(tested.average_precision(), *measured.values(), 1.0)
    verdict = next(words for least, words in _VERDICTS if worst >= least)
    if unmeasured := ", ".join(class_names[k] for k in kinds if counts[k] < _FEWEST_A_CLASS):
        stands = measured and worst < _VERDICTS[0][0]
        verdict = f"{verdict if stands else 'incomplete'}; too few were held back of {unmeasured}: label more"
    by_class = ", ".join(f"{name} {ap:.2f}" for name, ap in measured.items())
    return [*[f"AP50 by class: {by_class}"] * bool(measured), f"Verdict: {verdict}"]


def _test(
    search: Callable[[ScanRegion], Detections], data: TrainingSet, piece: int, repeated: np.ndarray
) -> _Tested:
    scene, (left, top, right, bottom) = data.pictures.scenes[piece], data.pictures.areas[piece]
    start = float(np.clip(data.held_from[scene] - data.sizes[0], left, right))
    found = search(ScanRegion(piece, (start, top, right, bottom), data.sizes))
    rows = np.flatnonzero(data.object_scenes == scene)
    truth, ignored = data.all_objects[rows], data.ignored[data.ignored_scenes == scene]
    counts = ~data.is_fitted[rows] & ~repeated[rows] & (data.object_pieces[rows] == piece)
    counts &= counted(truth.boxes, data.min_size)
    outcomes = match(found.boxes, found.scores, truth.boxes, ignored, data.min_size)
    # A hit belongs to the side that its object is on, and a false alarm to the side that it is on itself.
    is_copy = repeated[rows].any() and not counts.any()
    kept = (outcomes == FALSE_ALARM) & data.is_held(found.boxes, scene) & (not is_copy)
    hits, named = outcomes >= 0, np.full(len(found), -1)
    kept[hits], named[hits] = counts[outcomes[hits]], truth.classes[outcomes[hits]]
    return _Tested(found.scores[kept], found.classes[kept], named[kept], truth.classes[counts])


def _best_threshold(scores: np.ndarray, hits: np.ndarray, count: int) -> float:
    """The mean of the thresholds whose F1 is within its own noise of the best, which is steadier."""
    thresholds = np.linspace(0.01, 0.99, 99)
    shown = len(scores) - np.searchsorted(np.sort(scores), thresholds)
    found = hits.sum() - np.searchsorted(np.sort(scores[hits]), thresholds)
    f1 = 2 * found / np.maximum(shown + count, 1)
    weights = np.exp((f1 - f1.max()) * np.sqrt(max(count, 1)) * 8)
    return float(np.average(thresholds, weights=weights))
