"""The network's inputs in training: described on other threads, standardised, and made noisy."""

import itertools
from collections.abc import Generator

import numpy as np

from covcascade.descriptors.bank import CHUNK, Bank, Probe
from covcascade.imaging.pyramid import Pyramids
from covcascade.parallel import ordered_map, spans
from covcascade.simd import WIDTH, aligned, kernel, load, store, workspace
from covcascade.simd.linear import standardise
from covcascade.training.lessons import Lesson

_PATCH_DROPOUT, _PROBE_DROPOUT, _CROSSTALK = 0.07, 0.15, 0.15
_SWAPPED, _SURROUNDINGS = round(0.3 * CHUNK), 0.6
"""So many windows of a batch get another's patches beyond this distance from the centre, in their size."""


class Feed:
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
        distances = np.concatenate([np.linalg.norm(_centres(probe), axis=1) for probe in probes])
        self._surroundings = np.flatnonzero(distances[self._patch_of_row] > _SURROUNDINGS)
        self._probe_dropout = np.float32(_PROBE_DROPOUT) * (np.arange(len(probes)) < encoded)[:, None]

    def measure(self, windows: np.ndarray) -> None:
        """Find the centre and scale that standardise each descriptor value."""
        seen = self._bank.vectors(self._pyramids, windows)
        self.centre, self.scale = seen.mean(axis=1), 1 / (seen.std(axis=1) + 1e-4)

    def batches(
        self, lesson: Lesson, rng: np.random.Generator
    ) -> Generator[tuple[Lesson, np.ndarray], None, None]:
        parts = [lesson.part(part) for part in spans(len(lesson.windows), CHUNK)]
        jobs = zip(parts, itertools.cycle(self._buffers), rng.spawn(len(parts)), strict=False)
        return ordered_map(lambda job: self._noisy_inputs(*job), jobs, self._threads)

    def _noisy_inputs(
        self, lesson: Lesson, inputs: np.ndarray, rng: np.random.Generator
    ) -> tuple[Lesson, np.ndarray]:
        """With surroundings swapped, patches and probes dropped, and a little of another window mixed in."""
        with workspace() as room:
            self._bank.describe(self._pyramids, lesson.windows, inputs, room)
        standardise(inputs, self.centre, self.scale)
        inputs[self._surroundings, :_SWAPPED] = inputs[self._surroundings, -_SWAPPED:]
        probes = (rng.random((len(self._probe_dropout), CHUNK), np.float32) >= self._probe_dropout) / (
            1 - self._probe_dropout
        )
        patches = rng.random((len(self._probe_of_patch), CHUNK), np.float32) >= _PATCH_DROPOUT
        gains = (probes / np.float32(1 - _PATCH_DROPOUT))[self._probe_of_patch] * patches
        _perturb(inputs, self._patch_of_row, gains, rng.standard_normal(CHUNK, np.float32) * _CROSSTALK)
        return lesson, inputs


def _centres(probe: Probe) -> np.ndarray:
    return probe.view.locate(*(probe.patches[:, :2] + probe.patches[:, 2:] / 2).T)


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
