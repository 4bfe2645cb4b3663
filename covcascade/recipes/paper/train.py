"""The `paper` recipe: the covariance paper's cascade, with any geometry, colour and descriptor."""

import math

import numpy as np

from covcascade.descriptors.catalogue import make_descriptor
from covcascade.detection.stage import Stage, run_stages
from covcascade.recipes.paper.mining import Miner
from covcascade.recipes.paper.model import PER_OCTAVE, STRIDE, PaperCascade
from covcascade.records import require
from covcascade.training.augment import Augmentation, draw_objects, jittered
from covcascade.training.background import candidate_windows
from covcascade.training.logitboost import fit_stage
from covcascade.training.run import NoStage, Run
from covcascade.training.settings import StageRule
from covcascade.training.training_set import TrainingSet
from covcascade.training.validation import Trained
from covcascade.training.views import CROP_EXTENT, view_for

STAGES = 18
_SAMPLES, _FEWEST_NEGATIVES = 5000, 50
_CELLS, _EXTENT = 7, 1.5


def train_paper(data: TrainingSet, augmentation: Augmentation, run: Run) -> Trained:
    settings, color = run.settings, data.pyramids.color
    name, geometry = settings.descriptor or "covariance", settings.geometry or "straight"
    extent = CROP_EXTENT if data.crops else _EXTENT
    view = view_for(geometry, data.aspect, _CELLS, extent, spectral=name == "covariance")
    options = [(view, make_descriptor(name, color, settings.features, settings.order))]
    run.notes.append(f"Weak learners: {name} descriptors of {geometry} windows")
    empty = PaperCascade(data.aspect, ())
    miner = Miner(data, candidate_windows(empty, data, augmentation, run.rng(3)), run)
    count = min(_SAMPLES, max(1000, 20 * len(data.objects)))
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
        drawn = data.object_windows[draw_objects(data, rng, count)]
        # Many are barely moved: in a polar window, a disc at the very centre looks like no other.
        shift = STRIDE / 2 * np.minimum(rng.uniform(0, 2, count), 1)
        positives = augmentation.posed(jittered(drawn, rng, shift, math.log(2) / PER_OCTAVE / 2), rng)
        if settings.invert:
            positives["gain"] = rng.choice([-1, 1], count)
        passed = run_stages(stages, data.pyramids, positives)[0]
        positives = positives[passed == passed.max()]
        rule = settings.rule or StageRule()
        stage, summary = fit_stage(options, data.pyramids, positives, negatives, rule, rng, run)
        run.report(
            "stages", (len(stages) + 1) / (settings.stages or STAGES), f"Stage {len(stages) + 1}: {summary}"
        )
        return stage

    while len(stages) < (settings.stages or STAGES) and (stage := run.step(fit)):
        stages.append(stage)
    return Trained(PaperCascade(data.aspect, tuple(stages)))
