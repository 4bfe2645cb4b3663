"""Training the network that scores, moves and names the windows that reach it."""

import itertools
import math
from contextlib import closing

import numpy as np

from covcascade.descriptors.extractor import FeatureExtractor, FeatureSpec, PatchGroup
from covcascade.parallel import thread_count
from covcascade.recipes.auto.backprop import Backprop, random_weights
from covcascade.recipes.auto.layers import Architecture
from covcascade.recipes.auto.loader import BATCH, Loader
from covcascade.recipes.auto.loss import loss_gradient
from covcascade.recipes.auto.network import Network, Outputs, by_name, last_layer_for, usual_outputs
from covcascade.recipes.auto.patches import network_patches
from covcascade.recipes.auto.plan import Plan
from covcascade.recipes.auto.sampler import Sampler
from covcascade.records import record
from covcascade.simd import padded
from covcascade.simd.linear import ROWS, Layer, Weights
from covcascade.training.adam import WeightAverage
from covcascade.training.run import Run
from covcascade.training.training_set import TrainingSet

_CODE, _HIDDEN = 32, (96, 96)
_SHORT = 16
"""Descriptors no longer than this need no encoder."""
_BATCHES_A_ROUND, _MINED_A_STEP = 100, 60
_MOST_THREADS = 4
"""One thread learns, and more than these cannot keep it busier."""
_DEADLINE, _DEADLINE_BEFORE_OUTLINES = 0.92, 0.78
_RELEASE = 0.65
"""The part of the steps after which the held-back data joins in."""


@record("trained-networks")
class Networks:
    validated: Network
    """As it was before it saw the held-back data, which can therefore measure it."""
    final: Network


class NetworkTrainer:
    """Learns for the plan's steps, or until the run's time is nearly spent."""

    def __init__(
        self,
        data: TrainingSet,
        sampler: Sampler,
        plan: Plan,
        rng: np.random.Generator,
        run: Run,
        silent: bool = False,
    ) -> None:
        self._sampler, self._plan, self._rng, self._run, self._silent = sampler, plan, rng, run, silent
        start, spec = plan.start, run.settings.feature_spec
        if start:
            spec = FeatureSpec(data.aspect, data.pyramids.color, start.groups, start.centre, start.scale)
        groups = spec.groups if spec else network_patches(data, run.settings)
        self._has_pose = plan.wants_pose or bool(start and start.has_pose)
        self._outputs = usual_outputs(len(data.class_names))
        self._encoded = len(list(itertools.takewhile(lambda group: group.descriptor.length > _SHORT, groups)))
        codes, hidden = [_CODE] * self._encoded, list(_HIDDEN)
        if start:
            codes, hidden = (
                [len(layer.bias) for layer in part] for part in (start.encoders, start.layers[:-1])
            )
        architecture = Architecture(
            groups, codes, (*hidden, padded(sum(count for _, count in self._outputs), ROWS)), self._has_pose
        )
        self._spec = spec or _standardised(data, groups, sampler.draw(rng, 8 * BATCH).windows)
        if start:
            sampler.mine_with(start, math.ceil(plan.steps * _MINED_A_STEP), rng, run)
        threads = min(thread_count(run.jobs), _MOST_THREADS)
        self._loader = Loader(data.pyramids, self._spec, architecture, threads)
        self._first = _first_weights(architecture, self._outputs, plan, rng)
        self._backprop = Backprop(architecture, BATCH, self._first)
        self._deadline = _DEADLINE if data.all_objects.outlines is None else _DEADLINE_BEFORE_OUTLINES
        if silent:  # A first network leaves most of the time to the stages that follow.
            self._deadline /= 3
        self._step, self._done, self._began = 0, 0.0, min(run.spent, self._deadline - 0.2)

    def fit_without_held(self) -> Network:
        self._learn_until(_RELEASE - 0.1)
        mean = WeightAverage(self._backprop.weights)
        self._learn_until(_RELEASE, mean)
        return self._network(mean.weights)

    def fit(self) -> Networks:
        validated = self.fit_without_held()
        self._sampler.release_held()
        self._learn_until(1)
        self._run.report(
            "network", 1, f"Last stage: the network has learnt from {self._step * BATCH:,} windows"
        )
        return Networks(validated, self._network(self._backprop.weights))

    def _learn_until(self, part: float, mean: WeightAverage | None = None) -> None:
        while self._done < part:
            drawn = self._sampler.draw(
                self._rng, math.ceil(min(_BATCHES_A_ROUND, self._plan.steps / 10)) * BATCH
            )
            with closing(self._loader.batches(drawn, self._rng)) as batches:
                for batch, inputs in batches:
                    gradient = loss_gradient(batch, self._outputs, self._backprop.forward(inputs))
                    self._sampler.note_errors(batch, by_name(self._outputs, gradient)["score"][0])
                    self._backprop.learn(gradient / BATCH, self._next_rate(), self._plan.decay)
                    if mean and self._step % 8 == 0:
                        mean.add(self._backprop.weights)
                    if self._done >= part:
                        break

    def _next_rate(self) -> float:
        self._step += 1
        # However short the time, enough steps are taken for a network that works.
        by_clock = min(
            (self._run.spent - self._began) / (self._deadline - self._began), self._step / _BATCHES_A_ROUND
        )
        before, self._done = self._done, min(max(self._step / self._plan.steps, by_clock), 1)
        quarters = math.floor(4 * self._done)
        if math.floor(4 * before) < quarters < 4 and not self._silent:
            self._run.report("network", self._done, f"Last stage: {quarters / 4:.0%} done")
        elif self._silent:
            self._run.check()
        elif self._step % 10 == 0:
            self._run.report("network", self._done)
        return (
            self._plan.rate
            * min(self._step / min(50, self._plan.steps / 10), 1)
            * min(1.0, 1.3 * (1 - self._done))
        )

    def _network(self, weights: tuple[Weights, ...]) -> Network:
        back = self._plan.retreat
        frozen = tuple(
            Layer.of((matrix + (old_matrix - matrix) * back, bias + (old_bias - bias) * back))
            for (matrix, bias), (old_matrix, old_bias) in zip(weights, self._first, strict=True)
        )
        spec, encoders, layers = self._spec, frozen[: self._encoded], frozen[self._encoded :]
        return Network(spec.groups, spec.centre, spec.scale, encoders, layers, self._outputs, self._has_pose)


def _standardised(data: TrainingSet, groups: tuple[PatchGroup, ...], windows: np.ndarray) -> FeatureSpec:
    seen = FeatureExtractor(groups).vectors(data.pyramids, windows)
    return FeatureSpec(
        data.aspect, data.pyramids.color, groups, seen.mean(axis=1), 1 / (seen.std(axis=1) + 1e-4)
    )


def _first_weights(
    architecture: Architecture, outputs: Outputs, plan: Plan, rng: np.random.Generator
) -> list[Weights]:
    """Random ones, or the start's."""
    if plan.start is None:
        return random_weights(architecture, rng)
    earlier = [layer.arrays for layer in plan.start.encoders + plan.start.layers[:-1]]
    if not plan.start.has_pose:
        first, pose = architecture.encoder_count, architecture.pose
        at = [pose.start - architecture.steps[first, 1]] * (pose.stop - pose.start)
        earlier[first] = np.insert(earlier[first][0], at, 0, axis=0), earlier[first][1]
    return [*earlier, last_layer_for(plan.start, outputs, plan.start_classes)]
