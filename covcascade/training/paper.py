"""The `paper` recipe: the covariance paper's cascade, with any geometry, colour and descriptor."""

import math

import numpy as np

from covcascade.cascade.grid import Grid
from covcascade.cascade.sliding import PER_OCTAVE, STRIDE, SlidingCascade
from covcascade.cascade.stage import Stage, run_stages
from covcascade.descriptors.catalogue import make_descriptor
from covcascade.records import require
from covcascade.training.augment import Augmentation, draw_objects, jittered
from covcascade.training.corpus import Corpus
from covcascade.training.logitboost import fit_stage
from covcascade.training.mining import Miner
from covcascade.training.run import Run
from covcascade.training.settings import StageRule
from covcascade.training.views import view_for

STAGES = 18
_SAMPLES, _FEWEST_NEGATIVES = 5000, 50
_CELLS, _EXTENT, _CROP_EXTENT = 7, 1.5, 0.9


def train_paper(corpus: Corpus, augmentation: Augmentation, run: Run) -> SlidingCascade:
    settings, color = run.settings, corpus.pyramids.color
    name, geometry = settings.descriptor or "covariance", settings.geometry or "straight"
    extent = _CROP_EXTENT if corpus.crops else _EXTENT
    view = view_for(geometry, corpus.aspect, _CELLS, extent, spectral=name == "covariance")
    options = [(view, make_descriptor(name, color, settings.features, settings.order))]
    run.notes.append(f"Weak learners: {name} descriptors of {geometry} windows")
    empty = SlidingCascade(corpus.aspect, ())
    layers = [layer for search in corpus.searches() for layer in empty.layers(search, corpus.pyramids.shapes)]
    miner = Miner(corpus, Grid(layers), run)
    count = min(_SAMPLES, max(1000, 20 * len(corpus.objects)))
    stages: list[Stage] = []

    def fit(rng: np.random.Generator) -> Stage | None:
        negatives = miner.negatives(stages, count)
        require(
            stages or len(negatives), "the images hold no background to learn from: add background images"
        )
        if stages and (run.spent > 0.7 or len(negatives) < _FEWEST_NEGATIVES):
            reason = (
                "its time ran out"
                if run.spent > 0.7
                else (
                    f"the negatives ran out: only {len(negatives)} background windows still pass. "
                    "More background images would let it go on"
                )
            )
            run.notes.append(f"Training ended after stage {len(stages)} because {reason}")
            return None
        drawn = corpus.object_windows[draw_objects(corpus, rng, count)]
        positives = augmentation.posed(jittered(drawn, rng, STRIDE / 2, math.log(2) / PER_OCTAVE / 2), rng)
        if settings.invert:
            positives["gain"] = rng.choice([-1, 1], count)
        passed = run_stages(stages, corpus.pyramids, positives)[0]
        positives = positives[passed == passed.max()]
        rule = settings.rule or StageRule()
        stage, kept, rejected = fit_stage(
            options, corpus.pyramids, positives, negatives, rule, rng, run.jobs, lambda: run.spent > 0.7
        )
        run.say(
            f"Stage {len(stages) + 1}: {stage.learner_count} learners keep {kept:.1%} of {len(positives)} "
            f"positives and reject {rejected:.0%} of {len(negatives)} negatives"
        )
        return stage

    while len(stages) < (settings.stages or STAGES) and (stage := run.step(fit)):
        stages.append(stage)
    return SlidingCascade(corpus.aspect, tuple(stages))
