"""Training the network that scores, moves and names the windows that reach it."""

import itertools
import math
from contextlib import closing

import numpy as np

from covcascade.descriptors.extractor import CHUNK, FeatureExtractor, FeatureSpec, PatchGroup
from covcascade.parallel import thread_count
from covcascade.recipes.auto.backprop import Backprop, WeightAverage
from covcascade.recipes.auto.layers import Architecture, Weights
from covcascade.recipes.auto.loader import Loader
from covcascade.recipes.auto.loss import loss_gradient
from covcascade.recipes.auto.network import Network, NetworkLayer, by_name, usual_outputs
from covcascade.recipes.auto.patches import network_patches
from covcascade.recipes.auto.sampler import Sampler
from covcascade.records import record
from covcascade.simd import padded
from covcascade.simd.linear import ROWS
from covcascade.training.run import Run
from covcascade.training.training_set import TrainingSet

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


@record("trained-networks")
class Networks:
    validated: Network
    """As it was before it saw the held-back data, which can therefore measure it."""
    final: Network


class NetworkTrainer:
    """Learns for `batches` steps, or until the run's time is nearly spent."""

    def __init__(
        self, data: TrainingSet, sampler: Sampler, batches: float, rng: np.random.Generator, run: Run
    ) -> None:
        self._sampler, self._batches, self._rng, self._run = sampler, batches, rng, run
        spec = run.settings.feature_spec
        groups = spec.groups if spec else network_patches(data, run.settings)
        self._outputs = usual_outputs(len(data.class_names))
        self._encoded = len(list(itertools.takewhile(lambda group: group.descriptor.length > _SHORT, groups)))
        widths = (*_HIDDEN, padded(sum(count for _, count in self._outputs), ROWS))
        architecture = Architecture(groups, [_CODE] * self._encoded, widths)
        self._spec = spec or _standardised(data, groups, sampler.draw(rng, 8 * CHUNK).windows)
        threads = min(thread_count(run.jobs), _MOST_THREADS)
        self._loader = Loader(data.pyramids, self._spec, self._encoded, architecture.rows, threads)
        self._backprop = Backprop(architecture, CHUNK, rng)
        self._decay = float(np.clip(_DECAY_OBJECTS / len(data.objects), 0.2, 1.4))
        self._step, self._done, self._began = 0, 0.0, min(run.spent, _DEADLINE - 0.2)

    def fit(self) -> Networks:
        self._learn_until(_RELEASE - 0.1)
        mean = WeightAverage(self._backprop.weights)
        self._learn_until(_RELEASE, mean)
        self._sampler.release_held()
        self._learn_until(1)
        self._run.report(
            "network", 1, f"Last stage: the network has learnt from {self._step * CHUNK:,} windows"
        )
        return Networks(self._network(mean.weights), self._network(self._backprop.weights))

    def _learn_until(self, part: float, mean: WeightAverage | None = None) -> None:
        while self._done < part:
            drawn = self._sampler.draw(self._rng, _BATCHES_A_ROUND * CHUNK)
            with closing(self._loader.batches(drawn, self._rng)) as batches:
                for batch, inputs in batches:
                    gradient = loss_gradient(batch, self._outputs, self._backprop.forward(inputs))
                    self._sampler.note_errors(batch, by_name(self._outputs, gradient)["score"][0])
                    self._backprop.learn(gradient / CHUNK, self._next_rate(), self._decay)
                    if mean and self._step % 8 == 0:
                        mean.add(self._backprop.weights)
                    if self._done >= part:
                        break

    def _next_rate(self) -> float:
        self._step += 1
        # However short the time, enough steps are taken for a network that works.
        by_clock = min(
            (self._run.spent - self._began) / (_DEADLINE - self._began), self._step / _BATCHES_A_ROUND
        )
        before, self._done = self._done, min(max(self._step / self._batches, by_clock), 1)
        quarters = math.floor(4 * self._done)
        if math.floor(4 * before) < quarters < 4:
            self._run.report("network", self._done, f"Last stage: {quarters / 4:.0%} done")
        elif self._step % 10 == 0:
            self._run.report("network", self._done)
        return _RATE * min(self._step / 50, 1) * min(1.0, 1.3 * (1 - self._done))

    def _network(self, weights: tuple[Weights, ...]) -> Network:
        frozen = tuple(NetworkLayer(matrix.astype(np.float16), bias.copy()) for matrix, bias in weights)
        spec, encoders, layers = self._spec, frozen[: self._encoded], frozen[self._encoded :]
        return Network(spec.groups, spec.centre, spec.scale, encoders, layers, self._outputs)


def _standardised(data: TrainingSet, groups: tuple[PatchGroup, ...], windows: np.ndarray) -> FeatureSpec:
    seen = FeatureExtractor(groups).vectors(data.pyramids, windows)
    return FeatureSpec(
        data.aspect, data.pyramids.color, groups, seen.mean(axis=1), 1 / (seen.std(axis=1) + 1e-4)
    )
