"""Passing windows down consecutive stages, which share each window's integrals."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np

from covcascade.detection.stage import Stage
from covcascade.imaging.integrals import Integrator, Lookup, read_tables
from covcascade.imaging.pyramid import Pyramids
from covcascade.parallel import spans
from covcascade.simd import WIDTH, Workspace, kernel, load, padded, pick, store, where, workspace

_TABLE_BYTES = 6 * 2**20
"""Of the windows that go down the stages together."""
_STEP = 4
"""Learners that are described at once. Their windows are rejected singly, but repacked only between steps."""
_FULL_ENOUGH = 0.7
_FIRST_RUN = 4
"""The few windows that pass so many stages are gathered from all parts, and integrated again."""


class _Step(NamedTuple):
    lookup: Lookup
    references: np.ndarray
    weights: np.ndarray
    thresholds: np.ndarray
    bias: float | None
    """The stage's, if this step ends it."""


class Cascade:
    """Stages of one group each."""

    def __init__(self, stages: Sequence[Stage]) -> None:
        self.length, self._runs = len(stages), list[_Run]()
        for _, alike in groupby(stages, lambda stage: (stage.groups[0].view, stage.groups[0].descriptor)):
            own = list(alike)
            self._runs += [_Run(part) for part in (own[:_FIRST_RUN], own[_FIRST_RUN:]) if part]

    def run(self, pyramids: Pyramids, windows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """How many stages each window passes, and the sum of its margins in those."""
        passed, total = np.zeros(len(windows), np.int64), np.zeros(len(windows))
        alive, needed = np.arange(len(windows)), 0
        with workspace() as room:
            for run in self._runs:
                for part in spans(len(alive), run.chunk):
                    run.score(pyramids, windows, alive[part].copy(), (passed, total), room)
                needed += run.length
                alive = alive[passed[alive] == needed]
        return passed, total

    def survivors(self, pyramids: Pyramids, windows: np.ndarray) -> np.ndarray:
        """The windows that pass every stage, each with the sum of its margins added to its score."""
        passed, total = self.run(pyramids, windows)
        kept = windows.take(np.flatnonzero(passed == self.length))
        kept["score"] += total[passed == self.length]
        return kept


def stage_margins(stage: Stage, vectors: np.ndarray) -> np.ndarray:
    """From all its learners' descriptors, a window a column. A window that it rejects early gets -inf."""
    scores = np.zeros(vectors.shape[1], np.float32)
    weights = stage.weights.reshape(stage.learner_count, -1)
    _add_learners(weights, _thresholds_of(stage), vectors.reshape(*weights.shape, -1), scores)
    return scores + np.float32(stage.bias)


def _thresholds_of(stage: Stage) -> np.ndarray:
    thresholds = np.full(stage.learner_count, -np.inf, np.float32)
    thresholds[: len(stage.rejection_thresholds)] = stage.rejection_thresholds
    return thresholds


class _Run:
    """Stages of one view and one descriptor."""

    def __init__(self, stages: Sequence[Stage]) -> None:
        self.length, self._descriptor = len(stages), stages[0].groups[0].descriptor
        self._integrator = Integrator(stages[0].groups[0].view, self._descriptor.averages)
        self._steps = [step for stage in stages for step in self._steps_of(stage)]
        # An odd count of vectors spreads rows over the cache's sets.
        self.chunk = WIDTH * (min(_TABLE_BYTES // (4 * self._integrator.table_size), 62) | 1)

    def _steps_of(self, stage: Stage) -> Iterator[_Step]:
        (group,), count = stage.groups, stage.learner_count
        weights, thresholds = stage.weights.reshape(count, -1), _thresholds_of(stage)
        for part in spans(count, -(-count // max(round(count / _STEP), 1))):
            patches = np.vstack([group.view.whole, group.patches[part]])
            lookup = self._integrator.lookup(self._descriptor.averages, patches)
            bias = stage.bias if part.stop == count else None
            yield _Step(lookup, group.references[part], weights[part], thresholds[part], bias)

    def score(
        self, pyramids: Pyramids, windows: np.ndarray, owners: np.ndarray, tally: tuple, room: Workspace
    ) -> None:
        """Add to the tally of the windows that `owners` numbers. A rejected lane's score is -inf."""
        count = padded(len(owners))
        tables = room.floats("kept tables", count // WIDTH, self._integrator.table_size)
        self._integrator.fill_tables(pyramids, windows.take(owners), tables, room)
        scores = np.zeros(count, np.float32)
        scores[len(owners) :] = -np.inf
        for step in self._steps:
            averages = read_tables(tables, step.lookup, room).reshape(len(step.weights) + 1, -1, count)
            vectors = room.floats("vectors", *step.weights.shape, count)
            self._descriptor.describe(averages, step.references, vectors)
            alive = _add_learners(step.weights, step.thresholds, vectors, scores)
            if step.bias is not None:
                alive = _end_stage(step.bias, scores, owners, *tally)
            if not alive:
                return
            if padded(alive) <= _FULL_ENOUGH * count:
                count = padded(alive)
                _repack(tables, scores, owners, count, room.array("lanes", np.int32, (WIDTH,)))
                tables, scores = tables[: count // WIDTH], scores[:count]


@kernel
def _add_learners(
    weights: np.ndarray, thresholds: np.ndarray, vectors: np.ndarray, scores: np.ndarray
) -> int:
    """Returns how many windows are still alive."""
    (learners, length), count = weights.shape, len(scores)
    for first in range(0, count, WIDTH):
        score = load(scores, first)
        for learner in range(learners):
            for k in range(length):
                score += load(vectors, (learner * length + k) * count + first) * weights[learner, k]
            score = where(score >= thresholds[learner], score, -np.inf)
        store(scores, first, score)
    alive = 0
    for lane in range(count):
        alive += scores[lane] > -np.inf
    return alive


@kernel
def _end_stage(
    bias: float, scores: np.ndarray, owners: np.ndarray, passed: np.ndarray, total: np.ndarray
) -> int:
    alive = 0
    for lane in range(len(scores)):
        margin = scores[lane] + bias
        scores[lane] = 0 if margin >= 0 else -np.inf
        if margin >= 0:
            passed[owners[lane]] += 1
            total[owners[lane]] += margin
            alive += 1
    return alive


@kernel
def _repack(
    tables: np.ndarray, scores: np.ndarray, owners: np.ndarray, count: int, lanes: np.ndarray
) -> None:
    """Move the living lanes from `count` on into dead ones before it, with their integrals."""
    size, hole, source = tables.shape[1], 0, count
    while True:
        while source < len(scores) and scores[source] == -np.inf:
            source += 1
        if source == len(scores):
            return
        while scores[hole] > -np.inf:
            hole += 1
        # All the moves between these two vectors are made in one pass.
        to, start = hole // WIDTH, source // WIDTH
        lanes[:] = 0
        while hole // WIDTH == to and source // WIDTH == start:
            if scores[hole] > -np.inf:
                hole += 1
            elif scores[source] == -np.inf:
                source += 1
            else:
                scores[hole], owners[hole] = scores[source], owners[source]
                lanes[hole % WIDTH] = WIDTH + source % WIDTH  # `pick` reads two vectors: this is the second.
                source += 1
        places = load(lanes, 0)
        for at in range(0, size, WIDTH):
            moved = pick(tables, start * size + at - WIDTH, places)
            store(tables, to * size + at, where(places > 0, moved, load(tables, to * size + at)))
