"""The `auto` recipe: the best cascade that the engine's parts give in the time allowed."""

import dataclasses
import math
from functools import partial
from typing import cast

import numpy as np

from covcascade.cascade.refining import RefiningCascade
from covcascade.records import require
from covcascade.training import dense
from covcascade.training.augment import Augmentation
from covcascade.training.corpus import Corpus
from covcascade.training.last_stage import Networks, fit_network
from covcascade.training.layout import network_probes
from covcascade.training.lessons import Syllabus
from covcascade.training.run import Run
from covcascade.training.screening import fit_screen
from covcascade.training.threshold import Trained

_BATCHES, _BATCHES_AN_OBJECT, _FEWEST_BATCHES = 6500, 5, 2000
"""The most steps for the network; with few objects, many steps only learn them by heart."""
_CANDIDATE_WINDOWS = 30_000_000
_FULL_EFFORT_SECONDS = 55


def train_auto(corpus: Corpus, augmentation: Augmentation, run: Run) -> Trained:
    """With no time budget the amount of work is fixed, so the machine's load cannot change the model."""
    settings = run.settings

    effort = float(np.clip((settings.time or math.inf) / _FULL_EFFORT_SECONDS, 0.05, 1))
    scan = dense.empty_scan(corpus)
    for _ in dense.STAGES:
        trees = run.step(partial(dense.fit_dense_stage, corpus, augmentation, scan, effort, run=run))
        if trees is None:
            break
        scan = dataclasses.replace(scan, stages=(*scan.stages, trees))
    require(scan.stages, "the images hold no background to learn from: add background images")
    screen = run.step(partial(fit_screen, corpus, augmentation, scan, effort, run=run))

    def last_stage(rng: np.random.Generator) -> Networks:
        candidates = dense.survivors(
            corpus.whole(), augmentation, scan, rng, run, _CANDIDATE_WINDOWS * effort, peaks=True
        )
        syllabus = Syllabus(corpus, augmentation, candidates)
        fixed = min(_FEWEST_BATCHES + _BATCHES_AN_OBJECT * len(corpus.objects), _BATCHES)
        batches = fixed * max((settings.time or 0) / _FULL_EFFORT_SECONDS, 1)
        return fit_network(corpus, network_probes(corpus, settings), syllabus, batches, rng, run)

    networks = cast(Networks, run.step(last_stage))
    final = RefiningCascade(
        corpus.aspect, scan, (screen,) if screen else (), networks.final, augmentation.orients
    )
    # A network that has seen few objects is less sure of new ones.
    usual = float(np.interp(math.log10(len(corpus.all_objects)), (1, 2.5), (0.38, 0.7)))
    return Trained(final, dataclasses.replace(final, network=networks.rehearsal), usual)
