"""What the last stage learns from: windows drawn afresh each time, their targets, and the loss."""

import math
from typing import NamedTuple

import numpy as np

from covcascade.cascade.network import BOX, BOX_UNIT, CLASSES, SCORE, box_axes, box_change
from covcascade.cascade.pooling import logistic
from covcascade.imaging.windows import boxes_of, join_windows, windows_on
from covcascade.matching import box_centres, box_sizes
from covcascade.simd import brief_kernel
from covcascade.training.augment import Augmentation, draw_objects, jittered
from covcascade.training.corpus import Corpus
from covcascade.training.labels import Boxes
from covcascade.training.shape import log_aspects

_OBJECT_SHARE = 0.4
_NEAR, _ON = 0.3, 0.65
"""As a window's IoU with an object rises from the first to the second, its target score goes from 0 to 1."""
_BOX_WEIGHT = 0.6
_EASIEST, _HARDEST = 0.02, 0.25
"""The bounds on how often a candidate is drawn, beside others."""
_UNTRIED = _HARDEST / 2
_STRETCH, _WIDEST_JITTER = 0.06, 0.3
_DOUBT = 0.75
"""Background that looks just like an object is often an unlabelled one, so it counts this much less."""


class Lesson(NamedTuple):
    """Each field has one entry a window."""

    windows: np.ndarray
    source: np.ndarray
    """The candidate that the window was drawn from, or -1."""
    score: np.ndarray
    score_weight: np.ndarray
    box: np.ndarray
    """(n, 4): shift in x and y, growth and stretch."""
    box_weight: np.ndarray
    classes: np.ndarray

    def part(self, part: slice) -> "Lesson":
        return Lesson(*(field[part] for field in self))


class Syllabus:
    """Draws windows around the objects, and from the scan's candidates by how much they mislead."""

    def __init__(self, corpus: Corpus, augmentation: Augmentation, candidates: np.ndarray) -> None:
        self._corpus, self._augmentation = corpus.whole(), augmentation
        # The best window for each object, so that an unusual shape does not count as a poor fit.
        objects = corpus.all_objects
        ideal = boxes_of(windows_on(objects.boxes), corpus.aspect)
        self._ideal = Boxes(ideal, objects.pictures, np.arange(len(objects)))
        self._candidates = join_windows([candidates[self._usable(candidates)], self._corpus.object_windows])
        self._corpus = corpus
        self._hardness = np.where(self._usable(self._candidates), _UNTRIED, 0)

    def release_held(self) -> None:
        """From now on, draw also from the part of the corpus that was held back."""
        self._corpus = self._corpus.whole()
        self._hardness[self._hardness == 0] = _UNTRIED

    def _usable(self, windows: np.ndarray) -> np.ndarray:
        return self._lesson(windows, np.full(len(windows), -1)).score_weight > 0

    def draw(self, rng: np.random.Generator, count: int) -> Lesson:
        corpus, on_objects = self._corpus, round(count * _OBJECT_SHARE)
        reach = rng.uniform(0.02, 0.1 if corpus.crops else _WIDEST_JITTER, on_objects)
        objects = jittered(
            corpus.object_windows[draw_objects(corpus, rng, on_objects)], rng, reach, 1.4 * reach
        )
        totals = np.cumsum(self._hardness)
        source = np.searchsorted(
            totals, (np.arange(count - on_objects) + rng.random()) / (count - on_objects) * totals[-1]
        )
        windows = join_windows([objects, jittered(self._candidates[source], rng, 0.08, 0.12)])
        windows["stretch"] = rng.normal(0, _STRETCH, count)
        windows = self._augmentation.aligned(corpus.pyramids, self._augmentation.varied(windows, rng), rng)
        order = rng.permutation(count)
        return self._lesson(windows[order], np.r_[np.full(on_objects, -1), source][order])

    def errors(self, lesson: Lesson, outputs: np.ndarray) -> np.ndarray:
        """The loss's gradient at the network's outputs. Notes which candidates are still hard."""
        errors = np.zeros_like(outputs)
        _errors(tuple(lesson), outputs, len(self._corpus.class_names), self._hardness, errors)
        return errors

    def _lesson(self, windows: np.ndarray, source: np.ndarray) -> Lesson:
        corpus, objects = self._corpus, self._corpus.all_objects
        boxes, pictures = boxes_of(windows, corpus.aspect), windows["picture"]
        iou, nearest, _ = self._ideal.overlaps(boxes, pictures)
        nearest = self._ideal.classes[nearest]
        ignored = corpus.ignored.overlaps(boxes, pictures)
        target, near = objects.boxes[nearest], iou > _NEAR
        unknown = ((ignored.iou > _NEAR) | (ignored.inside > 0.5)) & (iou < np.maximum(ignored.iou, 0.5))
        usable = ~unknown & ~corpus.is_held(np.where(near[:, None], target, boxes), pictures)
        widening = np.exp(windows["stretch"])
        dx, dy = (box_centres(target) - box_centres(boxes)).T / windows["size"]
        growth = np.log(box_sizes(target) / windows["size"])
        stretch = (log_aspects(target) - math.log(corpus.aspect)) / 2 - windows["stretch"]
        score = np.clip((iou - _NEAR) / (_ON - _NEAR), 0, 1)
        box = np.stack([dx / widening, dy * widening, growth, stretch], axis=1)
        box_weight = usable * np.clip((iou - _NEAR) / 0.2, 0, 1)
        return Lesson(windows, source, score * usable, usable, box, box_weight, objects.classes[nearest])


@brief_kernel
def _errors(
    lesson: tuple, outputs: np.ndarray, class_count: int, hardness: np.ndarray, out: np.ndarray
) -> None:
    windows, source, score, score_weight, box, box_weight, classes = lesson
    share = 1 / len(windows)
    for n in range(len(windows)):
        own, errors = outputs[:, n], out[:, n]
        belief = logistic(own[SCORE])
        error = (belief - score[n]) * score_weight[n] * (1 if box_weight[n] > 0 else 1 - _DOUBT * belief)
        errors[SCORE] = error * share
        if source[n] >= 0:
            hardness[source[n]] = (hardness[source[n]] + min(max(abs(error), _EASIEST), _HARDEST)) / 2
        for side, axis in enumerate(box_axes(windows[n])):
            miss = min(max((box_change(axis, own) - box[n, side]) / (0.4 * BOX_UNIT), -1), 1)
            for k in range(len(axis)):
                errors[BOX + k] += axis[k] * miss * box_weight[n] * _BOX_WEIGHT * share
        logits, total = own[CLASSES : CLASSES + class_count], 0.0
        greatest = max(logits)
        for logit in logits:
            total += math.exp(logit - greatest)
        for k in range(class_count):
            errors[CLASSES + k] = (
                (math.exp(logits[k] - greatest) / total - (k == classes[n])) * score[n] * share
            )
