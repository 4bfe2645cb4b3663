"""Minibatches in which a user's few corrections weigh as much as a model's many guesses."""

import numpy as np

from covcascade.applications.annotating.marks import ACCEPTED
from covcascade.imaging.windows import join_windows
from covcascade.recipes.auto.sampler import Minibatch, Sampler
from covcascade.training.augment import Augmentation, draw_classes, jittered
from covcascade.training.training_set import TrainingSet

_SHARE_A_MARK, _MOST_SHARE = 0.02, 0.15
"""Of a minibatch, for the marked objects and again for the rejections."""
GUESSED = -1
"""The `origin` of an object that nobody marked."""


class CorrectionSampler(Sampler):
    """Also draws around the objects that were marked one by one, and around the `rejected` windows."""

    def __init__(
        self, data: TrainingSet, augmentation: Augmentation, candidates: np.ndarray, rejected: np.ndarray
    ) -> None:
        super().__init__(data, augmentation, candidates)
        self._rejected = rejected

    def draw(self, rng: np.random.Generator, count: int) -> Minibatch:
        data, augmentation, parts = self._data, self._augmentation, []
        origins = data.objects.columns["origin"]
        rows = np.flatnonzero((origins != GUESSED) & (origins != ACCEPTED))
        if len(rows):
            drawn = rows[draw_classes(data.objects.classes[rows], rng, _share(len(rows), count))]
            reach = rng.uniform(0.02, 0.25, len(drawn))
            parts.append(jittered(data.object_windows[drawn], rng, reach, 1.4 * reach))
        if len(self._rejected):
            drawn = rng.integers(0, len(self._rejected), _share(len(self._rejected), count))
            parts.append(jittered(self._rejected[drawn], rng, 0.12, 0.2))
        batch = super().draw(rng, count - sum(map(len, parts)))
        if parts:
            windows = augmentation.aligned(data.pyramids, augmentation.varied(join_windows(parts), rng), rng)
            own, order = self._with_targets(windows, np.full(len(windows), -1)), rng.permutation(count)
            batch = Minibatch(*(np.concatenate(pair)[order] for pair in zip(batch, own, strict=True)))
        # Guessed classes would outvote the marks, so they count only while some class has no mark.
        if len(set(data.objects.classes[origins != GUESSED])) == len(data.class_names) > 1:
            is_guessed = origins[data.assign(batch.windows).nearest] == GUESSED
            batch = batch._replace(classes=np.where(is_guessed, -1, batch.classes))
        return batch


def _share(marks: int, count: int) -> int:
    return round(count * min(marks * _SHARE_A_MARK, _MOST_SHARE))
