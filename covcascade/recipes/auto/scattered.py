"""Learning from images in which only some of the objects are labelled, or none."""

from dataclasses import replace

import numpy as np

from covcascade.detection.grid import ScanRegion
from covcascade.geometry.overlap import BoxIndex
from covcascade.imaging.windows import join_windows, windows_on
from covcascade.recipes.auto.consensus import CONSENSUS
from covcascade.recipes.auto.general import general_cascade
from covcascade.recipes.auto.lookalikes import Proposals, Survey, propose, survey
from covcascade.recipes.auto.model import AutoCascade
from covcascade.recipes.auto.network import Network
from covcascade.recipes.auto.plan import plan_for
from covcascade.recipes.auto.sampler import Sampler
from covcascade.recipes.auto.train_network import NetworkTrainer
from covcascade.training.augment import Augmentation
from covcascade.training.run import Run
from covcascade.training.shape import size_range, with_long_tail
from covcascade.training.training_set import TrainingSet

_FIRST_DOUBTFUL, _SURE, _DOUBTFUL = 1.6, 0.6, 1.5
"""In estimated numbers of unlabelled objects: so many of the likeliest proposals. The bound stops a drift."""
_LEAST_SURE_SCORE, _LIKELY, _FAINTEST = 0.5, 0.3, 0.15
_FIRST_STEPS = 0.6
_PLAUSIBLE, _SURE_SHARE, _IMPLAUSIBLE = 0.7, 0.4, 0.25
"""Of what scores the first in an image with no labels, a share is sure. Under the last is background."""


def with_inferred_labels(
    data: TrainingSet, augmentation: Augmentation, start: AutoCascade | None, run: Run
) -> tuple[TrainingSet, Network | None]:
    """The set with labels for the objects that have none, if any; and the network that gave them."""
    seen = None
    scattered = run.settings.labelled == "some" if run.settings.labelled else _has_complete_regions(data)
    if not (run.settings.labelled or scattered or data.crops):
        seen = survey(data, data.first_regions(), run)
        scattered = seen.is_scattered
    share, meaning = ("some", "more of the same") if scattered else ("all", "background")
    run.notes.append(
        f"Labelled: {share} of the objects, so look-alikes are {meaning}; --labelled overrides this"
    )
    if not (scattered or data.unlabelled_scenes):
        return data, None
    data = replace(data.whole(), is_scattered=True) if scattered else _marked_complete(data)
    everywhere = data.whole().scan_regions()
    regions = [region for region in everywhere if not data.is_unlabelled(region.picture)]
    if scattered and (seen is None or len(data.first_regions()) < len(regions)):
        seen = survey(data, regions, run)
    seen = seen if scattered else None
    doubted = _without_likeliest(data, seen) if seen else data
    network = _first_network(doubted, regions, augmentation, start or general_cascade(), run)
    first = replace(
        general_cascade(),
        aspect=data.aspect,
        network=network,
        turns=augmentation.orients,
        reshaping=augmentation.reshaping,
        consensus=CONSENSUS,
    )
    proposals = propose(first, data, everywhere, _FAINTEST, run)
    found = proposals.found
    sure, doubtful = _verdicts(proposals, data, _count(seen) if seen else 0)
    data = data.extended(
        found[sure], proposals.pieces[sure], found.boxes[doubtful], proposals.pieces[doubtful]
    )
    likely = doubtful & (found.scores >= _LIKELY)
    data = replace(data, likely=windows_on(found.boxes[likely], proposals.pieces[likely]))
    boxes = data.all_objects.boxes
    low, high = with_long_tail(size_range(boxes, data.min_size, data.crops), boxes)
    run.notes.append(f"Objects that it labelled itself: {sure.sum()}, and {doubtful.sum()} left in doubt")
    return replace(data, sizes=(min(low, data.sizes[0]), max(high, data.sizes[1]))), network


def _has_complete_regions(data: TrainingSet) -> bool:
    """Whoever marks a region of objects as wholly labelled says that the rest is not."""
    regions = BoxIndex(data.complete, data.complete_scenes)
    return bool((regions.overlaps(data.all_objects.boxes, data.object_scenes).cover > 0.5).any())


def _marked_complete(data: TrainingSet) -> TrainingSet:
    scenes = np.arange(len(data.held_from) - data.unlabelled_scenes)
    frames = np.c_[np.zeros((len(scenes), 2)), data.pictures.scene_shapes[scenes, ::-1]]
    return replace(data, complete=frames, complete_scenes=scenes)


def _count(seen: Survey) -> int:
    """Where the user says that labels are missing and none is seen, as many are supposed as there are."""
    return seen.unlabelled or seen.labelled


def _likeliest(among: np.ndarray, ranking: np.ndarray, count: float) -> np.ndarray:
    chosen, rows = np.zeros(len(ranking), bool), np.flatnonzero(among)
    chosen[rows[np.argsort(-ranking[rows], kind="stable")[: round(count)]]] = True
    return chosen


def _verdicts(proposals: Proposals, data: TrainingSet, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Which are sure and which doubtful, where the labelled images hold `count` more objects.

    Other images may look too unlike those for such an estimate, so there the scores alone decide.
    """
    scores, elsewhere = proposals.found.scores, data.is_unlabelled(proposals.pieces)
    beside, away = proposals.is_open & ~elsewhere, proposals.is_open & elsewhere
    sure = _likeliest(beside, scores, _SURE * count) & (scores >= _LEAST_SURE_SCORE)
    sure |= _likeliest(away, scores, _SURE_SHARE * (scores[away] >= _PLAUSIBLE).sum())
    doubtful = _likeliest(beside, scores, _DOUBTFUL * count) | (away & (scores >= _IMPLAUSIBLE))
    return sure, doubtful & ~sure


def _without_likeliest(data: TrainingSet, seen: Survey) -> TrainingSet:
    """With the likeliest proposals as neither objects nor background."""
    found, pieces = seen.proposals[:2]
    doubtful = _likeliest(seen.proposals.is_open, seen.likeness, _FIRST_DOUBTFUL * _count(seen))
    return data.extended(found[:0], pieces[:0], found.boxes[doubtful], pieces[doubtful])


def _first_network(
    data: TrainingSet, regions: list[ScanRegion], augmentation: Augmentation, start: AutoCascade, run: Run
) -> Network:
    """From the labels alone."""
    plan = plan_for(data, run.settings, start.network)
    candidates = [general_cascade().proposals(data.pyramids, region, run.jobs) for region in regions]
    sampler, plan = (
        Sampler(data, augmentation, join_windows(candidates)),
        replace(plan, steps=plan.steps * _FIRST_STEPS),
    )
    return NetworkTrainer(data, sampler, plan, run.rng(8), run, silent=True).fit_without_held()
