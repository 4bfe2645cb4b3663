"""The boosted stage of `auto`: covariance and moment learners that thin out the dense scan's survivors."""

import numpy as np

from covcascade.cascade.dense import DenseScan
from covcascade.cascade.stage import Stage
from covcascade.training.augment import Augmentation
from covcascade.training.corpus import Corpus
from covcascade.training.dense import object_samples, survivors
from covcascade.training.layout import booster_options
from covcascade.training.logitboost import fit_stage
from covcascade.training.run import NoStage, Run
from covcascade.training.settings import StageRule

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


def fit_screen(
    corpus: Corpus,
    augmentation: Augmentation,
    scan: DenseScan,
    effort: float,
    rng: np.random.Generator,
    run: Run,
) -> Stage | NoStage:
    """The stage, unless the trees have left too little background for it."""
    count = int(_SAMPLES * effort)
    found = survivors(corpus, augmentation, scan, rng, run, _MINED_WINDOWS * effort, peaks=True)
    background = corpus.is_background(found)
    negatives = rng.permutation(found[background])[:count]
    if len(negatives) < _FEWEST_NEGATIVES or background.mean() < _WORTHWHILE:
        return NoStage()
    objects = augmentation.varied(object_samples(corpus, scan, rng, len(negatives)), rng)
    positives = scan.judge(corpus.pyramids, objects)[1]
    negatives = augmentation.posed(negatives, rng)
    positives, negatives = (
        augmentation.aligned(corpus.pyramids, each, rng) for each in (positives, negatives)
    )
    options = booster_options(corpus, run.settings)
    fitted = fit_stage(options, corpus.pyramids, positives, negatives, _rule(len(corpus.objects)), rng, run)
    run.say(f"Stage {len(scan.stages) + 1}: {fitted.summary}")
    return fitted.stage
