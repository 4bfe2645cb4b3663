"""The network's inputs in training: described on other threads, standardised, and made noisy."""

import itertools
from collections.abc import Generator

import numpy as np

from covcascade.descriptors.extractor import CHUNK, FeatureExtractor, FeatureSpec, PatchGroup
from covcascade.imaging.pyramid import Pyramids
from covcascade.parallel import ordered_map, spans
from covcascade.recipes.auto.sampler import Minibatch
from covcascade.simd import WIDTH, aligned, kernel, load, store, workspace
from covcascade.simd.linear import standardise

_PATCH_DROPOUT, _GROUP_DROPOUT, _CROSSTALK = 0.07, 0.15, 0.15
_SWAPPED, _SURROUNDINGS = round(0.3 * CHUNK), 0.6
"""So many windows of a batch get another's patches beyond this distance from the centre, in their size."""


class Loader:
    """Describes batches on other threads while the network learns from the last one."""

    def __init__(self, pyramids: Pyramids, spec: FeatureSpec, encoded: int, rows: int, threads: int) -> None:
        self._spec, groups = spec, spec.groups
        self._pyramids, self._extractor, self._threads = pyramids, FeatureExtractor(groups), threads
        self._buffers = [aligned((rows, CHUNK)) for _ in range(2 * threads + 3)]
        counts = [len(group.patches) for group in groups]
        self._group_of_patch = np.repeat(np.arange(len(groups)), counts)
        lengths = np.repeat([group.descriptor.length for group in groups], counts)
        self._patch_of_row = np.repeat(np.arange(len(lengths)), lengths)
        distances = np.concatenate([np.linalg.norm(_centres(group), axis=1) for group in groups])
        self._surroundings = np.flatnonzero(distances[self._patch_of_row] > _SURROUNDINGS)
        self._group_dropout = np.float32(_GROUP_DROPOUT) * (np.arange(len(groups)) < encoded)[:, None]

    def batches(
        self, batch: Minibatch, rng: np.random.Generator
    ) -> Generator[tuple[Minibatch, np.ndarray], None, None]:
        parts = [batch.part(part) for part in spans(len(batch.windows), CHUNK)]
        jobs = zip(parts, itertools.cycle(self._buffers), rng.spawn(len(parts)), strict=False)
        return ordered_map(lambda job: self._noisy_inputs(*job), jobs, self._threads)

    def _noisy_inputs(
        self, batch: Minibatch, inputs: np.ndarray, rng: np.random.Generator
    ) -> tuple[Minibatch, np.ndarray]:
        """With surroundings swapped, patches and groups dropped, and a little of another window mixed in."""
        with workspace() as room:
            self._extractor.describe(self._pyramids, batch.windows, inputs, room)
        standardise(inputs, self._spec.centre, self._spec.scale)
        inputs[self._surroundings, :_SWAPPED] = inputs[self._surroundings, -_SWAPPED:]
        groups = (rng.random((len(self._group_dropout), CHUNK), np.float32) >= self._group_dropout) / (
            1 - self._group_dropout
        )
        patches = rng.random((len(self._group_of_patch), CHUNK), np.float32) >= _PATCH_DROPOUT
        gains = (groups / np.float32(1 - _PATCH_DROPOUT))[self._group_of_patch] * patches
        _perturb(inputs, self._patch_of_row, gains, rng.standard_normal(CHUNK, np.float32) * _CROSSTALK)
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
