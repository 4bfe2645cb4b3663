"""Fitting one stage by LogitBoost, with a regressor on one patch's descriptor as the weak learner."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from covcascade.descriptors.base import Descriptor
from covcascade.descriptors.extractor import PatchGroup
from covcascade.descriptors.precision import smallest_patch
from covcascade.detection.stage import Stage
from covcascade.imaging.integrals import Integrator, read_tables
from covcascade.imaging.pyramid import Pyramids
from covcascade.imaging.views import View
from covcascade.imaging.windows import join_windows
from covcascade.parallel import ordered_map, spans
from covcascade.simd import WIDTH, Workspace, padded, workspace
from covcascade.training.run import Run
from covcascade.training.settings import StageRule

Option = tuple[View, Descriptor]
"""A kind of weak learner that the booster may choose."""
_MAX_RESPONSE = 4.0
_RIDGE = 2e-3
_MEAN_SAMPLES = 256
_GROUP = 4
_SAMPLE, _SHORTLISTED = 2048, 12
"""A shortlist is drawn up on so many windows, and holds one in so many candidates, or at least two."""
_SLACK = 1e-3
"""For the rounding of a sum that detection takes in another order."""


class Fitted(NamedTuple):
    stage: Stage
    summary: str


class _Learner(NamedTuple):
    loss: float
    option: int
    patch: np.ndarray
    reference: np.ndarray
    weights: np.ndarray
    bias: float
    outputs: np.ndarray


class _Round(NamedTuple):
    """The state that all candidates of a round are fitted to."""

    signs: np.ndarray
    scores: np.ndarray
    weights: np.ndarray
    responses: np.ndarray
    for_mean: np.ndarray
    """Positives drawn by weight, whose plain Karcher mean stands for the weighted one."""


def fit_stage(
    options: Sequence[Option],
    pyramids: Pyramids,
    positives: np.ndarray,
    negatives: np.ndarray,
    rule: StageRule,
    rng: np.random.Generator,
    run: Run,
    soft: bool = False,
) -> Fitted:
    """Add learners until `rule` is met, or time runs out.

    A `soft` stage has one option. It rejects after each learner, and fits only a shortlist to all windows.
    """
    # Repeats even out the classes and fill whole vectors.
    half = padded(max(len(positives), len(negatives)))
    windows = join_windows([np.resize(positives, half), np.resize(negatives, half)])
    integrals = [_Integrals(option, pyramids, windows, run.jobs) for option in options]
    signs, scores = np.repeat(np.array([1, -1], np.float32), half), np.zeros(2 * half, np.float32)
    learners: list[_Learner] = []
    while True:
        run.check()
        state = _start_round(signs, scores, rng)
        if soft:
            learners.append(_best_of_shortlist(integrals[0], state, rule.candidates, rng, run.jobs))
        else:
            learners.append(_best_learner(integrals, state, rule.candidates, len(learners), rng, run.jobs))
        scores = scores + learners[-1].outputs
        running = scores + windows["score"]
        positive = float(np.quantile(running[:half], 1 - rule.min_detection_rate, method="lower"))
        negative = float(np.quantile(running[half:], rule.min_rejection_rate, method="higher"))
        apart = (np.tanh(positive) - np.tanh(negative)) / 2 >= rule.margin and positive > negative
        if apart or len(learners) == rule.learner_cap(options[0][1].length) or run.late:
            break
    threshold = min(negative + 1e-4, positive - 1e-4)
    passing = running >= threshold
    summary = (
        f"{len(learners)} learners keep {passing[:half].mean():.1%} of {len(positives)} positives "
        f"and reject {1 - passing[half:].mean():.0%} of {len(negatives)} negatives"
    )
    stage = _assemble(options, learners, threshold)
    if soft:
        sums = np.cumsum([each.outputs[:half][passing[:half]] - each.bias for each in learners[:-1]], axis=0)
        stage = replace(stage, rejection_thresholds=tuple(float(each.min()) - _SLACK for each in sums))
    return Fitted(stage, summary)


def _start_round(signs: np.ndarray, scores: np.ndarray, rng: np.random.Generator) -> _Round:
    right = 0.5 + 0.5 * np.tanh(signs * scores)  # p = e^F / (e^F + e^-F) of the true class.
    weights = np.maximum(right * (1 - right), 1e-6)
    responses = signs * np.minimum(1 / np.maximum(right, 1e-6), _MAX_RESPONSE)
    totals = np.cumsum(weights[: len(weights) // 2], dtype=float)
    for_mean = np.searchsorted(totals, (np.arange(_MEAN_SAMPLES) + rng.random()) / _MEAN_SAMPLES * totals[-1])
    return _Round(signs, scores, weights / weights.sum(), responses, for_mean)


def _best_learner(
    integrals: list["_Integrals"],
    state: _Round,
    candidates: int,
    turn: int,
    rng: np.random.Generator,
    jobs: int | None,
) -> _Learner:
    groups = []
    for number, part in enumerate(spans(candidates, _GROUP), turn):
        option = number % len(integrals)
        own = integrals[option]
        groups.append((option, own.view.random_patches(rng, part.stop - part.start, own.smallest_patch)))
    tried = ordered_map(lambda group: integrals[group[0]].best_of(*group, state), groups, jobs)
    return min(tried, key=lambda learner: learner.loss)


def _best_of_shortlist(
    integrals: "_Integrals", state: _Round, candidates: int, rng: np.random.Generator, jobs: int | None
) -> _Learner:
    patches = integrals.view.random_patches(rng, candidates, integrals.smallest_patch)
    patches = np.unique(patches, axis=0)
    shortlisted, count = max(candidates // _SHORTLISTED, 2), len(state.signs)
    if len(patches) > shortlisted:
        blocks = np.sort(rng.permutation(count // WIDTH)[: _SAMPLE // WIDTH])
        signs, scores, weights, responses = (each.reshape(-1, WIDTH)[blocks].ravel() for each in state[:4])
        sample = _Round(signs, scores, weights / weights.sum(), responses, state.for_mean)
        rank = partial(integrals.losses, blocks=blocks, sample=sample)
        losses = ordered_map(rank, [patches[part] for part in spans(len(patches), 2 * _GROUP)], jobs)
        patches = patches[np.argsort(np.concatenate(list(losses)), kind="stable")[:shortlisted]]
    groups = [patches[part] for part in spans(len(patches), _GROUP)]
    tried = ordered_map(lambda group: integrals.best_of(0, group, state), groups, jobs)
    return min(tried, key=lambda learner: learner.loss)


class _Integrals:
    """The samples' integral images for one option, kept while many patches are tried on them."""

    def __init__(self, option: Option, pyramids: Pyramids, windows: np.ndarray, jobs: int | None) -> None:
        self.view, self._descriptor = option
        self.smallest_patch = smallest_patch(self._descriptor.averages)
        self._integrator = Integrator(self.view, self._descriptor.averages)
        self._tables = self._integrator.new_tables(len(windows))

        def fill(part: slice) -> None:
            with workspace() as room:
                tables = self._tables[part.start // WIDTH : part.stop // WIDTH]
                self._integrator.fill_tables(pyramids, windows[part], tables, room)

        list(ordered_map(fill, spans(len(windows), 32 * WIDTH), jobs))

    def _averages(self, patches: np.ndarray, room: Workspace, blocks: np.ndarray | None = None) -> np.ndarray:
        lookup = self._integrator.lookup(self._descriptor.averages, np.vstack([self.view.whole, patches]))
        averages = read_tables(self._tables, lookup, room, blocks)
        return averages.reshape(len(patches) + 1, -1, averages.shape[1])

    def losses(self, patches: np.ndarray, blocks: np.ndarray, sample: _Round) -> list[float]:
        """Rough ones, on the vectors of windows that `blocks` numbers."""
        with workspace() as room:
            averages = self._averages(patches, room, blocks)
            vectors = room.floats("vectors", len(patches), self._descriptor.length, averages.shape[2])
            self._descriptor.describe(averages, np.repeat(self._reference[None], len(patches), 0), vectors)
            return [_regress(each, sample)[0] for each in vectors]

    @cached_property
    def _reference(self) -> np.ndarray:
        """That of the whole view over some positives, which serves to rank any patch."""
        with workspace() as room:
            blocks = np.arange(min(len(self._tables) // 2, _MEAN_SAMPLES // WIDTH))
            return self._descriptor.fit_reference(self._averages(self.view.whole[None], room, blocks)[[0, 0]])

    def best_of(self, option: int, patches: np.ndarray, state: _Round) -> _Learner:
        descriptor, count = self._descriptor, len(state.signs)
        with workspace() as room:
            averages = self._averages(patches, room)
            drawn = averages[:, :, state.for_mean]
            references = np.stack(
                [
                    descriptor.fit_reference(np.ascontiguousarray(drawn[[0, k + 1]]))
                    for k in range(len(patches))
                ]
            )
            vectors = room.floats("vectors", len(patches), descriptor.length, count)
            descriptor.describe(averages, references, vectors)
            fits = [_regress(each, state) for each in vectors]
        best = min(range(len(fits)), key=lambda k: fits[k][0])
        return _Learner(fits[best][0], option, patches[best], references[best], *fits[best][1:])


def _regress(vectors: np.ndarray, state: _Round) -> tuple[float, np.ndarray, float, np.ndarray]:
    """Weighted least squares of the responses, halved: log-loss, weights, bias, outputs. Spoils `vectors`."""
    roots = np.sqrt(state.weights)
    centre, level = vectors @ state.weights, float(state.responses @ state.weights)
    vectors -= centre[:, None]
    vectors *= roots
    gram = (vectors @ vectors.T).astype(float)
    # The ridge follows each number's own spread, and pins those that are constant up to rounding.
    gram[np.diag_indices_from(gram)] += _RIDGE * gram.diagonal() + 1e-9 * centre**2 + 1e-20
    weights = (np.linalg.solve(gram, vectors @ (roots * (state.responses - level))) / 2).astype(np.float32)
    outputs = weights @ vectors / roots + level / 2
    errors = -2 * state.signs * (state.scores + outputs)
    loss = float((np.maximum(errors, 0) + np.log1p(np.exp(-np.abs(errors)))).sum())
    return loss, weights, level / 2 - float(weights @ centre), outputs


def _assemble(options: Sequence[Option], learners: list[_Learner], threshold: float) -> Stage:
    learners = sorted(learners, key=lambda learner: learner.option)
    groups = []
    for number, option in enumerate(options):
        if own := [learner for learner in learners if learner.option == number]:
            groups.append(
                PatchGroup(*option, np.stack([o.patch for o in own]), np.stack([o.reference for o in own]))
            )
    weights = np.concatenate([learner.weights for learner in learners])
    return Stage(tuple(groups), weights, sum(learner.bias for learner in learners) - threshold)
