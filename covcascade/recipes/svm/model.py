"""The moments paper's detector: an SVM's scores at five scales, merged into boxes."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

import numpy as np

from covcascade.descriptors.extractor import CHUNK, FeatureExtractor, PatchGroup
from covcascade.descriptors.geodesic import in_whole_vectors
from covcascade.detection.finder import Finder
from covcascade.detection.grid import Grid, Layer, ScanRegion, layers_of
from covcascade.detection.mean_shift import mean_shift
from covcascade.detection.suppression import soft_suppress, suppress
from covcascade.detection.tiles import Tiles, shared_tiles
from covcascade.detections import Detections
from covcascade.imaging.pyramid import Pyramids
from covcascade.imaging.windows import boxes_of, make_windows
from covcascade.parallel import ordered_map, spans
from covcascade.recipes.svm.classifiers import Svm
from covcascade.records import record, require

SCALES = 5
_BATCH = 32 * CHUNK
_MOST_HITS, _FEW_HITS = 0.02, 500
"""A linear SVM may pass a tenth of a scene. Only this part, the best, is merged, or this number."""
_EVEN_ODDS = 5.0
"""The density of hits that scores ½."""
_OPENING = np.ones((2, 2), bool)


@record("svm-scan")
class SvmScan(Finder):
    aspect: float
    scale_step: float
    """The ratio of neighbouring sizes, which puts five of them in the trained range."""
    group: PatchGroup
    """One descriptor of the whole window."""
    classifiers: tuple[Svm, ...]
    """The last one gives the score. One before it only spares it the windows that are plainly background."""
    stride: float = 0.1
    """As a part of the window's size. Windows share their integrals if that is also the side of a cell."""
    by_mean_shift: bool = False
    """Whether that merges the hits, or else the connected components of each scale do."""

    def __post_init__(self) -> None:
        super().__post_init__()
        require(0.05 <= self.stride <= 1, "bad SVM stride")
        require(1.02 < self.scale_step < 100 and len(self.group.patches) == 1, "bad SVM scan")
        for classifier in self.classifiers:
            classifier.check(self.group.descriptor)

    @property
    def learner_counts(self) -> list[int]:
        return [classifier.learner_count for classifier in self.classifiers]

    @property
    def chosen_patches(self) -> list[PatchGroup]:
        return [self.group]

    @cached_property
    def extractor(self) -> FeatureExtractor:
        return FeatureExtractor([self.group])

    @cached_property
    def _tiles(self) -> Tiles | None:
        return shared_tiles(self.group, self.stride)

    def layers(self, region: ScanRegion, shapes: np.ndarray) -> list[Layer]:
        """A size in the middle of each step of the range."""
        low, high = region.sizes
        inset = math.sqrt(min(self.scale_step, high / low))
        inner = region._replace(sizes=(low * inset, high / inset))
        return layers_of(inner, shapes, self.aspect, 1 / math.log2(self.scale_step), self.stride)

    def _classify(self, vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """How many classifiers each column passes, and its margin in the last one that it met."""
        count = vectors.shape[1]
        passed, margins, alive = np.zeros(count, int), np.zeros(count, np.float32), np.arange(count)
        for classifier in self.classifiers:
            own = vectors if len(alive) == count else in_whole_vectors(vectors[:, alive])
            margins[alive] = classifier.margins(own)[: len(alive)]
            alive = alive[margins[alive] >= 0]
            passed[alive] += 1
        return passed, margins

    def confidences(self, pyramids: Pyramids, windows: np.ndarray) -> np.ndarray:
        parts = [np.zeros(0)]
        for part in spans(len(windows), _BATCH):
            passed, margins = self._classify(self.extractor.vectors(pyramids, windows[part]))
            ranks = np.where(margins < 0, 1, margins).astype(float) / (1.001 + np.abs(margins))
            parts.append((passed + ranks)[: part.stop - part.start])
        return np.concatenate(parts)

    def stages_passed(self, pyramids: Pyramids, windows: np.ndarray) -> np.ndarray:
        return self.confidences(pyramids, windows).astype(int)

    def stages_passed_on(self, pyramids: Pyramids, grid: Grid, wanted: np.ndarray) -> np.ndarray:
        return self._over(pyramids, grid, lambda vectors: self._classify(vectors)[0], 1)[wanted].astype(int)

    def margins_on(self, pyramids: Pyramids, grid: Grid, jobs: int | None) -> np.ndarray:
        """Each window's, in the last classifier that it meets."""
        return self._over(pyramids, grid, lambda vectors: self._classify(vectors)[1], jobs)

    def _over(
        self, pyramids: Pyramids, grid: Grid, score: Callable[[np.ndarray], np.ndarray], jobs: int | None
    ) -> np.ndarray:
        if self._tiles:
            return self._tiles.scores(pyramids, grid, score, jobs)

        def scan(part: slice) -> np.ndarray:
            return score(self.extractor.vectors(pyramids, grid[part]))[: part.stop - part.start]

        return np.concatenate([np.zeros(0, np.float32), *ordered_map(scan, spans(len(grid), _BATCH), jobs)])

    def find(self, pyramids: Pyramids, region: ScanRegion, jobs: int | None) -> Detections:
        grid = Grid(self.layers(region, pyramids.shapes))
        margins = self.margins_on(pyramids, grid, jobs)
        if not self.by_mean_shift:
            hits = Detections.concatenate(list(map(self._components, grid.layers, grid.as_maps(margins))))
            return suppress(hits, 0.3)
        passing = np.flatnonzero(margins > 0)
        most = max(round(_MOST_HITS * len(grid)), _FEW_HITS)
        passing = passing[np.argsort(-margins[passing], kind="stable")[:most]]
        boxes, classes = boxes_of(grid[passing], self.aspect), np.zeros(len(passing), np.intp)
        # Many windows that agree say more than one that scores high.
        modes = mean_shift(Detections(boxes, np.sqrt(margins[passing], dtype=float), classes))
        return soft_suppress(replace(modes, scores=modes.scores / (modes.scores + _EVEN_ODDS)), 0.2, 0.65)

    def _components(self, layer: Layer, scores: np.ndarray) -> Detections:
        """A hit at the weighted centre of each connected group of windows, scored by the best of them."""
        from scipy import ndimage  # Slow to import, and other models don't need it.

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
        return Detections(boxes_of(windows, self.aspect), peaks / (peaks + 1), np.zeros(count, np.intp))
