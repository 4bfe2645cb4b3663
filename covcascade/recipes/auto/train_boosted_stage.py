"""The boosted stage of `auto`: covariance and moment learners that thin out the dense scan's survivors."""

import numpy as np

from covcascade.detection.stage import Stage
from covcascade.recipes.auto.dense_scan import DenseScan
from covcascade.recipes.auto.patches import booster_options
from covcascade.recipes.auto.train_dense_scan import object_samples, survivors
from covcascade.training.augment import Augmentation
from covcascade.training.logitboost import fit_stage
from covcascade.training.run import NoStage, Run
from covcascade.training.settings import StageRule
from covcascade.training.training_set import TrainingSet

_SAMPLES, _FEWEST_NEGATIVES, _MINED_WINDOWS = 8000, 300, 6_000_000
_WORTHWHILE = 0.7
"""Where less of the survivors is background, the stage takes more time than it spares the network."""


def _rule(object_count: int) -> StageRule:
    """An object has several windows, so the loss of a few of them rarely loses the object.

    Rates that were measured on few objects flatter the stage, so it must then be more lenient.
    """
    kept, rejected = (
        float(np.interp(object_count, (1000, 3000), ends)) for ends in ((0.98, 0.96), (0.42, 0.65))
    )
    return StageRule(kept, rejected, margin=0.9, candidates=16, max_learners=16)


def fit_boosted_stage(
    data: TrainingSet,
    augmentation: Augmentation,
    scan: DenseScan,
    effort: float,
    rng: np.random.Generator,
    run: Run,
) -> Stage | NoStage:
    """The stage, unless the trees have left too little background for it."""
    count = int(_SAMPLES * effort)
    found = survivors(data, augmentation, scan, rng, run, _MINED_WINDOWS * effort, peaks=True)
    background = data.is_background(found)
    negatives = rng.permutation(found[background])[:count]
    if len(negatives) < _FEWEST_NEGATIVES or background.mean() < _WORTHWHILE:
        return NoStage()
    objects = augmentation.varied(object_samples(data, scan, rng, len(negatives)), rng)
    positives = scan.predict(data.pyramids, objects)[1]
    negatives = augmentation.posed(negatives, rng)
    positives, negatives = (augmentation.aligned(data.pyramids, each, rng) for each in (positives, negatives))
    options = booster_options(data, run.settings)
    fitted = fit_stage(options, data.pyramids, positives, negatives, _rule(len(data.objects)), rng, run)
    run.report("stages", 1, f"Stage {len(scan.stages) + 1}: {fitted.summary}")
    return fitted.stage
