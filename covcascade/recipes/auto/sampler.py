"""What the last stage learns from: windows drawn afresh each time, and their targets."""

import math
from typing import NamedTuple

import numpy as np

from covcascade.geometry.boxes import box_centres, box_sizes, log_aspects
from covcascade.imaging.windows import boxes_of, join_windows
from covcascade.parallel import spans
from covcascade.recipes.auto.network import Network
from covcascade.recipes.auto.pooling import logistic
from covcascade.training.augment import Augmentation, draw_objects, jittered
from covcascade.training.run import Run
from covcascade.training.training_set import BACKGROUND_IOU, TrainingSet

_OBJECT_SHARE = 0.4
_ON = 0.65
"""As a window's IoU with an object rises from BACKGROUND_IOU to this, its target score goes from 0 to 1."""
_EASIEST, _HARDEST = 0.02, 0.25
"""The bounds on how often a candidate is drawn, beside others."""
_UNTRIED = _HARDEST / 2
_STRETCH, _WIDEST_JITTER, _RESHAPED = 0.06, 0.3, 0.35


class Minibatch(NamedTuple):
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

    def part(self, part: slice) -> "Minibatch":
        return Minibatch(*(field[part] for field in self))


class Sampler:
    """Draws windows around the objects, and from the scan's candidates by how much they mislead."""

    def __init__(self, data: TrainingSet, augmentation: Augmentation, candidates: np.ndarray) -> None:
        self._data, self._augmentation = data.whole(), augmentation
        self._candidates = join_windows([candidates[self._usable(candidates)], self._data.object_windows])
        self._data = data
        self._hardness = np.where(self._usable(self._candidates), _UNTRIED, 0)

    def mine_with(self, network: Network, most: int, rng: np.random.Generator, run: Run) -> None:
        """Keep at most so many candidates, each as hard as a trained network finds it.

        A short run draws each too seldom to learn that from its own errors.
        """
        data, fitted, held = (
            self._data,
            self._candidates[self._hardness > 0],
            self._candidates[self._hardness == 0],
        )
        held = held[:: math.ceil(max(len(fitted), 1) / most)]
        fitted = fitted[np.sort(rng.permutation(len(fitted))[:most])]

        def errors(part: slice) -> np.ndarray:
            windows = self._augmentation.aligned(data.pyramids, fitted[part], run.rng(10, part.start))
            batch = self._with_targets(windows, np.full(len(windows), -1))
            return np.abs(logistic(network.predict(data.pyramids, windows)["score"]) - batch.score)

        hardness = np.concatenate(list(run.map(errors, spans(len(fitted), 1920)))).clip(
            _EASIEST / 4, _HARDEST
        )
        self._candidates, self._hardness = join_windows([fitted, held]), np.r_[hardness, np.zeros(len(held))]

    def release_held(self) -> None:
        """From now on, draw also from the part of the data that was held back."""
        self._data = self._data.whole()
        self._hardness[self._hardness == 0] = _UNTRIED

    def _usable(self, windows: np.ndarray) -> np.ndarray:
        return self._with_targets(windows, np.full(len(windows), -1)).score_weight > 0

    def draw(self, rng: np.random.Generator, count: int) -> Minibatch:
        data, on_objects = self._data, round(count * _OBJECT_SHARE)
        reach = rng.uniform(0.02, 0.1 if data.crops else _WIDEST_JITTER, on_objects)
        exact = data.object_windows[draw_objects(data, rng, on_objects)]
        objects = jittered(exact, rng, reach, 1.4 * reach)
        totals = np.cumsum(self._hardness)
        source = np.searchsorted(
            totals, (np.arange(count - on_objects) + rng.random()) / (count - on_objects) * totals[-1]
        )
        windows = join_windows([objects, jittered(self._candidates[source], rng, 0.08, 0.12)])
        reshaped = rng.random(count) < _RESHAPED * bool(self._augmentation.reshaping)
        if reshaped.any():
            windows["stretch"][reshaped] = self._stretches(windows[reshaped], rng)
            gains = np.exp(np.outer([1, -1], windows["stretch"][:on_objects]))
            for axis, gain in zip("xy", gains, strict=True):
                windows[axis][:on_objects] = exact[axis] + (objects[axis] - exact[axis]) * gain
        windows["stretch"] += rng.normal(0, _STRETCH, count) * (1 + reshaped)
        windows = self._augmentation.aligned(data.pyramids, self._augmentation.varied(windows, rng), rng)
        order = rng.permutation(count)
        batch = self._with_targets(
            windows[order], np.r_[np.full(on_objects, -1), source][order], reshaped[order]
        )
        if share := self._augmentation.disguising:
            chosen = (batch.source >= 0) & (batch.box_weight == 0) & (rng.random(count) < share)
            batch.windows[chosen] = self._augmentation.disguised(batch.windows[chosen], rng)
        return batch

    def _stretches(self, windows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Towards the shape of the object that each window is on, or else of any."""
        data = self._data
        iou, nearest, _ = data.assign(windows)
        models = np.where(iou > BACKGROUND_IOU / 2, nearest, rng.integers(0, len(data.all_objects), len(iou)))
        return _stretch_of(data.all_objects.boxes[models], data.aspect) * self._augmentation.reshaping

    def note_errors(self, batch: Minibatch, errors: np.ndarray) -> None:
        """Draw the candidates more often whose scores are still this far off."""
        mined = batch.source >= 0
        source = batch.source[mined]
        self._hardness[source] = (self._hardness[source] + np.abs(errors[mined]).clip(_EASIEST, _HARDEST)) / 2

    def _with_targets(
        self, windows: np.ndarray, source: np.ndarray, reshaped: np.ndarray | None = None
    ) -> Minibatch:
        data, objects = self._data, self._data.all_objects
        iou, nearest, usable = data.assign(windows, reshaped)
        boxes, target = boxes_of(windows, data.aspect), objects.boxes[nearest]
        widening = np.exp(windows["stretch"])
        dx, dy = (box_centres(target) - box_centres(boxes)).T / windows["size"]
        growth = np.log(box_sizes(target) / windows["size"])
        stretch = _stretch_of(target, data.aspect) - windows["stretch"]
        score = np.clip((iou - BACKGROUND_IOU) / (_ON - BACKGROUND_IOU), 0, 1)
        box = np.stack([dx / widening, dy * widening, growth, stretch], axis=1)
        box_weight = usable * np.clip((iou - BACKGROUND_IOU) / 0.2, 0, 1)
        return Minibatch(windows, source, score * usable, usable, box, box_weight, objects.classes[nearest])


def _stretch_of(boxes: np.ndarray, aspect: float) -> np.ndarray:
    return (log_aspects(boxes) - math.log(aspect)) / 2
