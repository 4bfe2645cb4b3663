"""The network's inputs in training: described on other threads, standardised, and made noisy."""

import itertools
from collections.abc import Generator

import numpy as np

from covcascade.descriptors.extractor import FeatureExtractor, FeatureSpec, PatchGroup
from covcascade.imaging.pyramid import Pyramids
from covcascade.parallel import ordered_map, spans
from covcascade.recipes.auto.layers import Architecture
from covcascade.recipes.auto.pose import describe_pose
from covcascade.recipes.auto.sampler import Minibatch
from covcascade.simd import WIDTH, aligned, kernel, load, store, workspace
from covcascade.simd.linear import standardise

BATCH = 240
"""Windows a step. An odd count of vectors spreads rows over the cache's sets."""
_PATCH_DROPOUT, _GROUP_DROPOUT, _CROSSTALK = 0.07, 0.15, 0.15
_SWAPPED, _SURROUNDINGS = round(0.3 * BATCH), 0.6
"""So many windows of a batch get another's patches beyond this distance from the centre, in their size."""


class Loader:
    """Describes batches on other threads while the network learns from the last one."""

    def __init__(
        self, pyramids: Pyramids, spec: FeatureSpec, architecture: Architecture, threads: int
    ) -> None:
        self._spec, self._pose, groups = spec, architecture.pose, spec.groups
        self._pyramids, self._extractor, self._threads = pyramids, FeatureExtractor(groups), threads
        self._buffers = [aligned((architecture.rows, BATCH)) for _ in range(2 * threads + 3)]
        counts = [len(group.patches) for group in groups]
        self._group_of_patch = np.repeat(np.arange(len(groups)), counts)
        lengths = np.repeat([group.descriptor.length for group in groups], counts)
        self._patch_of_row = np.repeat(np.arange(len(lengths)), lengths)
        distances = np.concatenate([np.linalg.norm(_centres(group), axis=1) for group in groups])
        self._surroundings = np.flatnonzero(distances[self._patch_of_row] > _SURROUNDINGS)
        self._group_dropout = (
            np.float32(_GROUP_DROPOUT) * (np.arange(len(groups)) < architecture.encoder_count)[:, None]
        )

    def batches(
        self, batch: Minibatch, rng: np.random.Generator
    ) -> Generator[tuple[Minibatch, np.ndarray], None, None]:
        parts = [batch.part(part) for part in spans(len(batch.windows), BATCH)]
        jobs = zip(parts, itertools.cycle(self._buffers), rng.spawn(len(parts)), strict=False)
        return ordered_map(lambda job: self._noisy_inputs(*job), jobs, self._threads)

    def _noisy_inputs(
        self, batch: Minibatch, inputs: np.ndarray, rng: np.random.Generator
    ) -> tuple[Minibatch, np.ndarray]:
        """With surroundings swapped, patches and groups dropped, and a little of another window mixed in."""
        with workspace() as room:
            self._extractor.describe(self._pyramids, batch.windows, inputs, room)
            describe_pose(self._pyramids, batch.windows, inputs[self._pose], room)
        standardise(inputs, self._spec.centre, self._spec.scale)
        inputs[self._surroundings, :_SWAPPED] = inputs[self._surroundings, -_SWAPPED:]
        groups = (rng.random((len(self._group_dropout), BATCH), np.float32) >= self._group_dropout) / (
            1 - self._group_dropout
        )
        patches = rng.random((len(self._group_of_patch), BATCH), np.float32) >= _PATCH_DROPOUT
        gains = (groups / np.float32(1 - _PATCH_DROPOUT))[self._group_of_patch] * patches
        _perturb(inputs, self._patch_of_row, gains, rng.standard_normal(BATCH, np.float32) * _CROSSTALK)
        return batch, inputs


def _centres(group: PatchGroup) -> np.ndarray:
    return group.view.locate(*(group.patches[:, :2] + group.patches[:, 2:] / 2).T)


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
