"""The moments paper's detector: an SVM's scores at five scales, morphology and connected components."""

import math
from functools import cached_property

import numpy as np

from covcascade.cascade.finder import Finder, Hits, join_hits
from covcascade.cascade.grid import Grid, Layer, Search, layers_of
from covcascade.cascade.merge import leaders_by_score, suppress
from covcascade.cascade.svm_machines import Machine
from covcascade.descriptors.bank import CHUNK, Bank, Probe
from covcascade.descriptors.geodesic import in_whole_vectors
from covcascade.imaging.pyramid import Pyramids
from covcascade.imaging.windows import boxes_of, make_windows
from covcascade.parallel import ordered_map, spans
from covcascade.records import record, require

SCALES, STRIDE = 5, 1 / 10
_BATCH = 16 * CHUNK
_OPENING = np.ones((2, 2), bool)


@record
class SvmScan(Finder):
    aspect: float
    scale_step: float
    """The ratio of neighbouring sizes, which puts five of them in the trained range."""
    probe: Probe
    """One descriptor of the whole window."""
    machines: tuple[Machine, ...]
    """The last one gives the score. One before it only spares it the windows that are plainly background."""

    def __post_init__(self) -> None:
        super().__post_init__()
        require(1.02 < self.scale_step < 100 and len(self.probe.patches) == 1, "bad SVM scan")
        for machine in self.machines:
            machine.check(self.probe.descriptor)

    @property
    def learner_counts(self) -> list[int]:
        return [machine.learner_count for machine in self.machines]

    @property
    def chosen_probes(self) -> list[Probe]:
        return [self.probe]

    @cached_property
    def bank(self) -> Bank:
        return Bank([self.probe])

    def layers(self, search: Search, shapes: np.ndarray) -> list[Layer]:
        """A size in the middle of each step of the range."""
        low, high = search.sizes
        inset = math.sqrt(min(self.scale_step, high / low))
        inner = search._replace(sizes=(low * inset, high / inset))
        return layers_of(inner, shapes, self.aspect, 1 / math.log2(self.scale_step), STRIDE)

    def judge(self, pyramids: Pyramids, windows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """How many machines each window passes, and its margin in the last one that it met."""
        passed, margins = np.zeros(len(windows), int), np.zeros(len(windows), np.float32)
        for part in spans(len(windows), _BATCH):
            vectors = self.bank.vectors(pyramids, windows[part])
            alive = np.arange(part.start, part.stop)
            for machine in self.machines:
                margins[alive] = machine.margins(in_whole_vectors(vectors[:, alive - part.start]))[
                    : len(alive)
                ]
                alive = alive[margins[alive] >= 0]
                passed[alive] += 1
        return passed, margins

    def stages_passed(self, pyramids: Pyramids, windows: np.ndarray) -> np.ndarray:
        return self.judge(pyramids, windows)[0]

    def confidences(self, pyramids: Pyramids, windows: np.ndarray) -> np.ndarray:
        passed, margins = self.judge(pyramids, windows)
        ranks = np.where(margins < 0, 1, margins).astype(float) / (1.001 + np.abs(margins))
        return passed + ranks

    def find(self, pyramids: Pyramids, search: Search, jobs: int | None) -> Hits:
        layers = self.layers(search, pyramids.shapes)
        hits = join_hits(
            [self._components(layer, self._score_map(pyramids, layer, jobs)) for layer in layers]
        )
        return hits.take(leaders_by_score(suppress(hits.boxes, hits.scores, 0.3), hits.scores))

    def _score_map(self, pyramids: Pyramids, layer: Layer, jobs: int | None) -> np.ndarray:
        """The margins of the windows that pass, and 0 for the others."""
        grid = Grid([layer])

        def scan(part: slice) -> np.ndarray:
            return np.maximum(self.judge(pyramids, grid[part])[1], 0)

        scores = np.concatenate(list(ordered_map(scan, spans(len(grid), _BATCH), jobs)))
        return scores.reshape(layer.rows, layer.columns)

    def _components(self, layer: Layer, scores: np.ndarray) -> Hits:
        """A hit at the weighted centre of each connected group of windows, scored by the best of them."""
        from scipy import ndimage  # Slow to import, and cascade models don't need it.

        labels, count = ndimage.label(ndimage.binary_opening(scores > 0, _OPENING))
        rows, columns = np.nonzero(labels)
        owners, margins = labels[rows, columns] - 1, scores[rows, columns].astype(float)
        peaks = np.zeros(count)
        np.maximum.at(peaks, owners, margins)
        weights = margins**2
        x, y = (
            np.bincount(owners, weights * place) / np.bincount(owners, weights) for place in (columns, rows)
        )
        windows = make_windows(layer.x + x * layer.stride, layer.y + y * layer.stride, layer.size)
        return Hits(boxes_of(windows, self.aspect), peaks / (peaks + 1), np.zeros(count, np.intp))
