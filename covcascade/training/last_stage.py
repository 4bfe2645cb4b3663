"""Training the network that scores, moves and names the windows that reach it."""

import itertools
import math
from collections.abc import Iterator

import numpy as np

from covcascade.cascade.network import CLASSES, Network
from covcascade.cascade.wiring import Wiring
from covcascade.descriptors.bank import CHUNK, Bank, Probe
from covcascade.imaging.pyramid import Pyramids
from covcascade.parallel import ordered_map, spans, thread_count
from covcascade.simd import WIDTH, aligned, kernel, load, padded, store, workspace
from covcascade.simd.linear import standardise
from covcascade.training.corpus import Corpus
from covcascade.training.lessons import Lesson, Syllabus
from covcascade.training.perceptron import Perceptron
from covcascade.training.run import Run

_CODE, _HIDDEN = 32, (96, 96)
_SHORT = 16
"""Descriptors no longer than this need no encoder."""
_RATE = 1.5e-3
_DECAY_OBJECTS = 1500
"""Weights decay at this over the number of objects, because a few are soon learnt by heart."""
_PATCH_DROPOUT, _PROBE_DROPOUT, _CROSSTALK = 0.1, 0.2, 0.2
_BATCHES_A_ROUND = 100
_MOST_THREADS = 4
"""One thread learns, and more than these cannot keep it busier."""
_DEADLINE = 0.92


def fit_network(
    corpus: Corpus,
    probes: tuple[Probe, ...],
    syllabus: Syllabus,
    batches: float,
    rng: np.random.Generator,
    run: Run,
) -> Network:
    """Learn for `batches` steps, or until the run's time is nearly spent."""
    encoded = list(itertools.takewhile(lambda probe: probe.descriptor.length > _SHORT, probes))
    wiring = Wiring(probes, [_CODE] * len(encoded), (*_HIDDEN, padded(CLASSES + len(corpus.class_names))))
    feed = _Feed(
        corpus.pyramids, probes, len(encoded), wiring.rows, min(thread_count(run.jobs), _MOST_THREADS)
    )
    feed.measure(syllabus.draw(rng, 8 * CHUNK).windows)
    perceptron = Perceptron(wiring, CHUNK, rng)
    decay = float(np.clip(_DECAY_OBJECTS / len(corpus.objects), 0.2, 2.2))
    step, done, began = 0, 0.0, min(run.spent, _DEADLINE - 0.2)
    while done < 1:
        for lesson, inputs in feed.batches(syllabus.draw(rng, _BATCHES_A_ROUND * CHUNK), rng):
            step += 1
            # However short the time, enough steps are taken for a network that works.
            by_clock = min((run.spent - began) / (_DEADLINE - began), step / _BATCHES_A_ROUND)
            before, done = done, max(step / batches, by_clock)
            if done >= 1:
                break
            rate = _RATE * min(step / 50, 1) * min(1.0, 1.3 * (1 - done))
            perceptron.learn(syllabus.errors(lesson, perceptron.forward(inputs)), rate, decay)
            if math.floor(4 * done) > math.floor(4 * before):
                run.say(f"Last stage: {math.floor(4 * done) / 4:.0%} done")
    run.say(f"Last stage: the network has learnt from {step * CHUNK:,} windows")
    frozen = tuple(layer.frozen() for layer in perceptron.layers)
    encoders, layers = frozen[: len(encoded)], frozen[len(encoded) :]
    return Network(probes, feed.centre, feed.scale, encoders, layers, len(corpus.class_names))


class _Feed:
    """Describes batches on other threads while the network learns from the last one."""

    def __init__(
        self, pyramids: Pyramids, probes: tuple[Probe, ...], encoded: int, rows: int, threads: int
    ) -> None:
        self._pyramids, self._bank, self._threads = pyramids, Bank(probes), threads
        self._buffers = [aligned((rows, CHUNK)) for _ in range(2 * threads + 3)]
        counts = [len(probe.patches) for probe in probes]
        self._probe_of_patch = np.repeat(np.arange(len(probes)), counts)
        lengths = np.repeat([probe.descriptor.length for probe in probes], counts)
        self._patch_of_row = np.repeat(np.arange(len(lengths)), lengths)
        self._probe_dropout = np.float32(_PROBE_DROPOUT) * (np.arange(len(probes)) < encoded)[:, None]

    def measure(self, windows: np.ndarray) -> None:
        """Find the centre and scale that standardise each descriptor value."""
        seen = self._bank.vectors(self._pyramids, windows)
        self.centre, self.scale = seen.mean(axis=1), 1 / (seen.std(axis=1) + 1e-4)

    def batches(self, lesson: Lesson, rng: np.random.Generator) -> Iterator[tuple[Lesson, np.ndarray]]:
        parts = [lesson.part(part) for part in spans(len(lesson.windows), CHUNK)]
        jobs = zip(parts, itertools.cycle(self._buffers), rng.spawn(len(parts)), strict=False)
        return ordered_map(lambda job: self._noisy_inputs(*job), jobs, self._threads)

    def _noisy_inputs(
        self, lesson: Lesson, inputs: np.ndarray, rng: np.random.Generator
    ) -> tuple[Lesson, np.ndarray]:
        """With patches and whole probes dropped, and a little of another window mixed in."""
        with workspace() as room:
            self._bank.describe(self._pyramids, lesson.windows, inputs, room)
        standardise(inputs, self.centre, self.scale)
        probes = (rng.random((len(self._probe_dropout), CHUNK), np.float32) >= self._probe_dropout) / (
            1 - self._probe_dropout
        )
        patches = rng.random((len(self._probe_of_patch), CHUNK), np.float32) >= _PATCH_DROPOUT
        gains = (probes / np.float32(1 - _PATCH_DROPOUT))[self._probe_of_patch] * patches
        _perturb(inputs, self._patch_of_row, gains, rng.standard_normal(CHUNK, np.float32) * _CROSSTALK)
        return lesson, inputs


@kernel
def _perturb(inputs: np.ndarray, patch_of_row: np.ndarray, gains: np.ndarray, crosstalk: np.ndarray) -> None:
    count = len(crosstalk)
    for row in range(len(patch_of_row)):
        other = load(inputs, (row + 1) * count - WIDTH)
        for n in range(0, count, WIDTH):
            own = load(inputs, row * count + n)
            mixed = own + other * load(crosstalk, n)
            store(inputs, row * count + n, mixed * load(gains, patch_of_row[row] * count + n))
            other = own
