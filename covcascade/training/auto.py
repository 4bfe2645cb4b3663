"""The `auto` recipe: the best cascade that the engine's parts give in the time allowed."""

import dataclasses
import math
from functools import partial

import numpy as np

from covcascade.cascade.dense import DenseScan
from covcascade.cascade.network import Network
from covcascade.cascade.refining import RefiningCascade
from covcascade.cascade.stage import Stage
from covcascade.matching import overlapping_pairs, pairwise_iou
from covcascade.records import require
from covcascade.training.augment import Augmentation
from covcascade.training.corpus import Corpus
from covcascade.training.dense import STAGES, empty_scan, fit_dense_stage, survivors
from covcascade.training.last_stage import fit_network
from covcascade.training.layout import network_probes
from covcascade.training.lessons import Syllabus
from covcascade.training.run import Run

_BATCHES = 6000
_CANDIDATE_WINDOWS = 40_000_000
_FULL_EFFORT_SECONDS = 60


def train_auto(corpus: Corpus, augmentation: Augmentation, run: Run) -> RefiningCascade:
    seconds = run.settings.time
    effort = 1.0 if seconds is None else float(np.clip(seconds / _FULL_EFFORT_SECONDS, 0.05, 1))
    scan = empty_scan(corpus)
    while len(scan.stages) < len(STAGES) and not (scan.stages and run.spent > 0.45):
        trees = run.step(partial(fit_dense_stage, corpus, augmentation, scan, effort, run=run))
        if trees is None:
            break
        scan = dataclasses.replace(scan, stages=(*scan.stages, trees))
    require(scan.stages, "the images hold no background to learn from: add background images")

    def last_stage(rng: np.random.Generator) -> Network:
        candidates = survivors(corpus, augmentation, scan, rng, run, _CANDIDATE_WINDOWS * effort, peaks=True)
        run.say(f"{len(candidates)} candidates")
        syllabus = Syllabus(corpus, augmentation, candidates)
        batches = _BATCHES if seconds is None else math.inf
        return fit_network(corpus, network_probes(corpus, run.settings), syllabus, batches, rng, run)

    return RefiningCascade(corpus.aspect, scan, (), run.step(last_stage), 0.4)
