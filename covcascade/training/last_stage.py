"""Training the network that scores, moves and names the windows that reach it."""

import itertools
import math
from contextlib import closing

import numpy as np

from covcascade.cascade.network import CLASSES, Network, NetworkLayer
from covcascade.cascade.wiring import Weights, Wiring
from covcascade.descriptors.bank import CHUNK, Probe
from covcascade.parallel import thread_count
from covcascade.records import record
from covcascade.simd import padded
from covcascade.training.corpus import Corpus
from covcascade.training.feed import Feed
from covcascade.training.lessons import Syllabus
from covcascade.training.perceptron import Perceptron
from covcascade.training.run import Run

_CODE, _HIDDEN = 32, (96, 96)
_SHORT = 16
"""Descriptors no longer than this need no encoder."""
_RATE = 1.5e-3
_DECAY_OBJECTS = 1500
"""Weights decay at this over the number of objects, because a few are soon learnt by heart."""
_BATCHES_A_ROUND = 100
_MOST_THREADS = 4
"""One thread learns, and more than these cannot keep it busier."""
_DEADLINE = 0.92
_RELEASE = 0.65
"""The part of the steps after which the held-back data joins in."""


@record
class Networks:
    rehearsal: Network
    """As it was before it saw the held-back data, which can therefore measure it."""
    final: Network


def fit_network(
    corpus: Corpus,
    probes: tuple[Probe, ...],
    syllabus: Syllabus,
    batches: float,
    rng: np.random.Generator,
    run: Run,
) -> Networks:
    """Learn for `batches` steps, or until the run's time is nearly spent."""
    fit = _Fit(corpus, probes, syllabus, batches, rng, run)
    fit.learn_until(_RELEASE - 0.1)
    rehearsal = fit.network(fit.learn_until(_RELEASE, averaged=True))
    syllabus.release_held()
    final = fit.network(fit.learn_until(1))
    run.say(f"Last stage: the network has learnt from {fit.step * CHUNK:,} windows")
    return Networks(rehearsal, final)


class _Fit:
    def __init__(
        self,
        corpus: Corpus,
        probes: tuple[Probe, ...],
        syllabus: Syllabus,
        batches: float,
        rng: np.random.Generator,
        run: Run,
    ) -> None:
        self._probes, self._syllabus, self._batches, self._rng, self._run = (
            probes,
            syllabus,
            batches,
            rng,
            run,
        )
        self._classes = len(corpus.class_names)
        self._encoded = len(list(itertools.takewhile(lambda probe: probe.descriptor.length > _SHORT, probes)))
        wiring = Wiring(probes, [_CODE] * self._encoded, (*_HIDDEN, padded(CLASSES + self._classes)))
        threads = min(thread_count(run.jobs), _MOST_THREADS)
        self._feed = Feed(corpus.pyramids, probes, self._encoded, wiring.rows, threads)
        self._feed.measure(syllabus.draw(rng, 8 * CHUNK).windows)
        self._perceptron = Perceptron(wiring, CHUNK, rng)
        self._decay = float(np.clip(_DECAY_OBJECTS / len(corpus.objects), 0.2, 1.4))
        self.step, self._done, self._began = 0, 0.0, min(run.spent, _DEADLINE - 0.2)

    def learn_until(self, part: float, averaged: bool = False) -> list[Weights]:
        """The weights when that part of the work is done, or their mean on the way there.

        The mean is as steady as weights become when the rate has fallen to 0.
        """
        latest = [layer.arrays for layer in self._perceptron.layers]
        means, count = [(weights.copy(), bias.copy()) for weights, bias in latest], 1
        while self._done < part:
            drawn = self._syllabus.draw(self._rng, _BATCHES_A_ROUND * CHUNK)
            with closing(self._feed.batches(drawn, self._rng)) as batches:
                for lesson, inputs in batches:
                    errors = self._syllabus.errors(lesson, self._perceptron.forward(inputs))
                    self._perceptron.learn(errors, self._next_rate(), self._decay)
                    if averaged and self.step % 8 == 0:
                        count += 1
                        for mean, now in zip(itertools.chain(*means), itertools.chain(*latest), strict=True):
                            mean += (now - mean) / count
                    if self._done >= part:
                        break
        return means if averaged else latest

    def _next_rate(self) -> float:
        self.step += 1
        # However short the time, enough steps are taken for a network that works.
        by_clock = min(
            (self._run.spent - self._began) / (_DEADLINE - self._began), self.step / _BATCHES_A_ROUND
        )
        before, self._done = self._done, min(max(self.step / self._batches, by_clock), 1)
        if math.floor(4 * before) < math.floor(4 * self._done) < 4:
            self._run.say(f"Last stage: {math.floor(4 * self._done) / 4:.0%} done")
        return _RATE * min(self.step / 50, 1) * min(1.0, 1.3 * (1 - self._done))

    def network(self, weights: list[Weights]) -> Network:
        frozen = tuple(NetworkLayer(matrix.astype(np.float16), bias.copy()) for matrix, bias in weights)
        encoders, layers = frozen[: self._encoded], frozen[self._encoded :]
        return Network(self._probes, self._feed.centre, self._feed.scale, encoders, layers, self._classes)
