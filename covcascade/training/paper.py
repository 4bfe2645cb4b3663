"""The `paper` recipe: the covariance paper's cascade, with any geometry, colour and descriptor."""

import math

import numpy as np

from covcascade.cascade.sliding import PER_OCTAVE, STRIDE, SlidingCascade
from covcascade.cascade.stage import Stage, run_stages
from covcascade.descriptors.catalogue import make_descriptor
from covcascade.records import require
from covcascade.training.augment import Augmentation, draw_objects, jittered
from covcascade.training.background import candidate_windows
from covcascade.training.corpus import Corpus
from covcascade.training.logitboost import fit_stage
from covcascade.training.mining import Miner
from covcascade.training.run import NoStage, Run
from covcascade.training.settings import StageRule
from covcascade.training.threshold import Trained
from covcascade.training.views import CROP_EXTENT, view_for

STAGES = 18
_SAMPLES, _FEWEST_NEGATIVES = 5000, 50
_CELLS, _EXTENT = 7, 1.5


def train_paper(corpus: Corpus, augmentation: Augmentation, run: Run) -> Trained:
    settings, color = run.settings, corpus.pyramids.color
    name, geometry = settings.descriptor or "covariance", settings.geometry or "straight"
    extent = CROP_EXTENT if corpus.crops else _EXTENT
    view = view_for(geometry, corpus.aspect, _CELLS, extent, spectral=name == "covariance")
    options = [(view, make_descriptor(name, color, settings.features, settings.order))]
    run.notes.append(f"Weak learners: {name} descriptors of {geometry} windows")
    empty = SlidingCascade(corpus.aspect, ())
    miner = Miner(corpus, candidate_windows(empty, corpus, augmentation, run.rng(3)), run)
    count = min(_SAMPLES, max(1000, 20 * len(corpus.objects)))
    stages: list[Stage] = []

    def fit(rng: np.random.Generator) -> Stage | NoStage:
        negatives = miner.negatives(stages, count)
        require(
            stages or len(negatives), "the images hold no background to learn from: add background images"
        )
        ended = f"Training ended after stage {len(stages)} because"
        if stages and run.late:
            return NoStage(f"{ended} its time ran out")
        if stages and len(negatives) < _FEWEST_NEGATIVES:
            return NoStage(
                f"{ended} the negatives ran out: only {len(negatives)} background windows still pass. "
                "More background images would let it go on"
            )
        drawn = corpus.object_windows[draw_objects(corpus, rng, count)]
        # Many are barely moved: in a polar window, a disc at the very centre looks like no other.
        shift = STRIDE / 2 * np.minimum(rng.uniform(0, 2, count), 1)
        positives = augmentation.posed(jittered(drawn, rng, shift, math.log(2) / PER_OCTAVE / 2), rng)
        if settings.invert:
            positives["gain"] = rng.choice([-1, 1], count)
        passed = run_stages(stages, corpus.pyramids, positives)[0]
        positives = positives[passed == passed.max()]
        rule = settings.rule or StageRule()
        stage, summary = fit_stage(options, corpus.pyramids, positives, negatives, rule, rng, run)
        run.say(f"Stage {len(stages) + 1}: {summary}")
        return stage

    while len(stages) < (settings.stages or STAGES) and (stage := run.step(fit)):
        stages.append(stage)
    return Trained(SlidingCascade(corpus.aspect, tuple(stages)))
