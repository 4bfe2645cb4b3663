"""The `auto` recipe: the best cascade that the engine's parts give in the time allowed."""

import dataclasses
import math
from functools import partial
from typing import cast

import numpy as np

from covcascade.recipes.auto import train_dense_scan as dense
from covcascade.recipes.auto.consensus import CONSENSUS
from covcascade.recipes.auto.dense_scan import DenseScan
from covcascade.recipes.auto.model import AutoCascade
from covcascade.recipes.auto.plan import Plan, plan_for, size_prior_for
from covcascade.recipes.auto.sampler import Sampler
from covcascade.recipes.auto.train_boosted_stage import fit_boosted_stage
from covcascade.recipes.auto.train_network import Networks, NetworkTrainer
from covcascade.records import require
from covcascade.training.augment import Augmentation
from covcascade.training.run import NoStage, Run
from covcascade.training.shape import nested_classes
from covcascade.training.symmetries import mirror_is_another
from covcascade.training.training_set import TrainingSet
from covcascade.training.validation import Trained

_CANDIDATE_WINDOWS, _MIRROR_WINDOWS = 30_000_000, 1_000_000
_FEWEST_FOR_BOOSTING = 150


def train_auto(data: TrainingSet, augmentation: Augmentation, run: Run, plan: Plan | None = None) -> Trained:
    plan = plan or plan_for(data, run.settings)
    effort = plan.effort
    scan = dense.empty_scan(data)
    for _ in dense.STAGES:
        trees = run.step(partial(dense.fit_dense_stage, data, augmentation, scan, effort, run=run))
        if trees is None:
            break
        scan = dataclasses.replace(scan, stages=(*scan.stages, trees))
    require(scan.stages, "the images hold no background to learn from: add background images")
    if not data.scarcity:
        scan = dense.lenient_enough(data, scan, run.rng(11))
    if data.upright:  # The dense scan passes mirror images in any case, so its survivors include them.
        seen = dense.survivors(
            data, augmentation, scan, run.rng(6), run, _MIRROR_WINDOWS * effort, peaks=True
        )
        if mirror_is_another(data, seen[data.is_background(seen)], run.rng(7)):
            augmentation = dataclasses.replace(augmentation, mirrors=False)
            run.notes.append("An object's mirror image is taken to be something else")
    boosted = run.step(
        partial(fit_boosted_stage, data, augmentation, scan, effort, run=run)
        if data.labelled_count >= _FEWEST_FOR_BOOSTING
        else lambda _: NoStage()
    )
    networks = fit_networks(data, augmentation, scan, plan, run)
    final = AutoCascade(
        data.aspect,
        scan,
        (boosted,) if boosted else (),
        networks.final,
        augmentation.orients,
        augmentation.mirrors,
        nested_classes(data.all_objects, data.object_scenes),
        augmentation.reshaping,
        CONSENSUS,
    )
    # A network that has seen few objects is less sure of new ones.
    usual = float(np.interp(math.log10(len(data.all_objects)), (1, 2.5), (0.57 if plan.start else 0.38, 0.7)))
    prior = size_prior_for(data)
    return Trained(final, dataclasses.replace(final, network=networks.validated), usual, size_prior=prior)


def fit_networks(
    data: TrainingSet, augmentation: Augmentation, scan: DenseScan, plan: Plan, run: Run
) -> Networks:
    def fit(rng: np.random.Generator) -> Networks:
        budget = _CANDIDATE_WINDOWS * plan.effort
        candidates = dense.survivors(data.whole(), augmentation, scan, rng, run, budget, peaks=True)
        return NetworkTrainer(data, Sampler(data, augmentation, candidates), plan, rng, run).fit()

    return cast(Networks, run.step(fit))
