"""A dense scan of the live model's own, for objects that the one it has keeps from the network."""

from dataclasses import replace

import numpy as np

from covcascade.applications.annotating.sampler import GUESSED
from covcascade.recipes.auto.dense_scan import DenseScan
from covcascade.recipes.auto.train_dense_scan import STAGES, fit_dense_stage, object_samples
from covcascade.training.augment import Augmentation
from covcascade.training.run import NoStage, Run
from covcascade.training.training_set import TrainingSet

_EFFORT = 0.1
_FEWEST_MARKS, _SEES = 3, 0.45
"""A scan serves while it passes this part of the marked objects' windows, of which each has several."""


def misses(scan: DenseScan, marks: TrainingSet, rng: np.random.Generator) -> bool:
    if len(marks.objects) < _FEWEST_MARKS:
        return False
    return len(scan.predict(marks.pyramids, object_samples(marks, scan, rng, 256))[1]) < _SEES * 256


def refitted(
    scan: DenseScan, data: TrainingSet, augmentation: Augmentation, rng: np.random.Generator, run: Run
) -> DenseScan:
    """With new trees. The marks are drawn often, as the guesses are only what an earlier scan has passed."""
    marks = data.object_windows[data.objects.columns["origin"] != GUESSED]
    data = replace(
        data, likely=np.resize(marks, len(data.objects)), inferred_count=len(data.objects) - len(marks)
    )
    new = replace(scan, stages=())
    for _ in STAGES:
        trees = fit_dense_stage(data, augmentation, new, _EFFORT, rng, run)
        if isinstance(trees, NoStage):
            break
        new = replace(new, stages=(*new.stages, trees))
    return new if new.stages else scan
