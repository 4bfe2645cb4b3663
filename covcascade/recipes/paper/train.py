"""The `paper` recipe: the covariance paper's cascade, with any geometry, colour and descriptor."""

import math
from dataclasses import replace
from functools import cache, partial

import numpy as np

from covcascade.descriptors.catalogue import make_descriptor
from covcascade.detection.stage import Stage
from covcascade.recipes.paper import coarse
from covcascade.recipes.paper.mining import Miner
from covcascade.recipes.paper.model import PER_OCTAVE, STRIDE, PaperCascade, scan_layers
from covcascade.recipes.paper.plan import few_enough, has_enough, plan_stage, stride_for
from covcascade.records import require
from covcascade.training.augment import Augmentation, draw_objects, jittered
from covcascade.training.background import candidate_windows
from covcascade.training.logitboost import fit_stage
from covcascade.training.run import NoStage, Run
from covcascade.training.training_set import TrainingSet
from covcascade.training.validation import Trained

STAGES = 18
_SAMPLES, _FEWEST_NEGATIVES = 5000, 50
_COARSE_SHARE, _LAST_COARSE = 2 / 3, 0.4
"""Coarse stages end at this part of the stages, or of the time, at the latest."""
_CROWDED = 0.015
"""Where the coarse stages pass more of the background, only their local maxima are worth refining."""


def train_paper(data: TrainingSet, augmentation: Augmentation, run: Run) -> Trained:
    settings, color = run.settings, data.pyramids.color
    name, geometry = settings.descriptor or "covariance", settings.geometry or "straight"
    descriptor = make_descriptor(name, color, settings.features, settings.order)
    run.notes.append(f"Weak learners: {name} descriptors of {geometry} windows")
    most, count = settings.stages or STAGES, min(_SAMPLES, max(1000, 20 * len(data.objects)))
    cascade = PaperCascade(data.aspect, (), mirrors=augmentation.mirrors, turns=augmentation.turns)
    stride = stride_for(data)

    @cache
    def miner(is_coarse: bool) -> Miner:
        scanned = stride if is_coarse else cascade.coarse_stride
        grid = candidate_windows(
            partial(scan_layers, aspect=data.aspect, coarse_stride=scanned), data, augmentation, run.rng(3)
        )
        return Miner(data, grid, run, () if is_coarse else cascade.coarse_stages, augmentation)

    def next_is_coarse() -> bool:
        if settings.exhaustive or data.crops or cascade.fine_stages:
            return False
        has_room = len(cascade.stages) < round(_COARSE_SHARE * most) and run.spent < _LAST_COARSE
        return not cascade.stages or (has_room and miner(True).pass_rate(cascade.stages) > few_enough(data))

    def fit(rng: np.random.Generator) -> Stage | NoStage:
        number, is_coarse = len(cascade.stages), next_is_coarse()
        earlier = cascade.stages if is_coarse else cascade.fine_stages
        negatives = miner(is_coarse).negatives(earlier, count)
        require(
            number or len(negatives), "the images hold no background to learn from: add background images"
        )
        ended = f"Training ended after stage {number} because"
        if number and run.late:
            return NoStage(f"{ended} its time ran out")
        if number and len(negatives) < _FEWEST_NEGATIVES:
            return NoStage(
                f"{ended} the negatives ran out: only {len(negatives)} background windows still pass. "
                "More background images would let it go on"
            )
        positives = _positives(data, augmentation, count, stride * is_coarse, rng)
        passed = cascade.stages_passed(data.pyramids, positives)
        positives = positives[passed == passed.max()]
        view, rule = plan_stage(cascade, is_coarse, data, settings, descriptor.length)
        options = [(view, descriptor)]
        stage, summary = fit_stage(options, data.pyramids, positives, negatives, rule, rng, run, True)
        run.report("stages", (number + 1) / most, f"Stage {number + 1}: {summary}" + " (coarse)" * is_coarse)
        return replace(stage, coarse_stride=stride * is_coarse)

    while len(cascade.stages) < most and (stage := run.step(fit)):
        cascade = replace(cascade, stages=(*cascade.stages, stage))
        if not settings.stages and has_enough(cascade, data):
            break
    if cascade.coarse_stages:
        cascade = replace(cascade, peaks_only=miner(True).pass_rate(cascade.coarse_stages) > _CROWDED)
    return Trained(cascade)


def _positives(
    data: TrainingSet, augmentation: Augmentation, count: int, coarse_stride: float, rng: np.random.Generator
) -> np.ndarray:
    """Objects as the nearest window of the grid may see them."""
    stride, per_octave = (coarse_stride, coarse.PER_OCTAVE) if coarse_stride else (STRIDE, PER_OCTAVE)
    drawn = data.object_windows[draw_objects(data, rng, count)]
    # Many are barely moved: in a polar window, a disc at the very centre looks like no other.
    shift = stride / 2 * np.minimum(rng.uniform(0, 2, count), 1)
    positives = augmentation.posed(jittered(drawn, rng, shift, math.log(2) / per_octave / 2), rng)
    if augmentation.invert:
        positives["gain"] = rng.choice([-1, 1], count)
    return positives
