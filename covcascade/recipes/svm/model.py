"""The moments paper's detector: an SVM's scores at five scales, morphology and connected components."""

import math
from functools import cached_property

import numpy as np

from covcascade.descriptors.extractor import CHUNK, FeatureExtractor, PatchGroup
from covcascade.descriptors.geodesic import in_whole_vectors
from covcascade.detection.finder import Finder
from covcascade.detection.grid import Grid, Layer, ScanRegion, layers_of
from covcascade.detection.suppression import suppress
from covcascade.detections import Detections
from covcascade.imaging.pyramid import Pyramids
from covcascade.imaging.windows import boxes_of, make_windows
from covcascade.parallel import ordered_map, spans
from covcascade.recipes.svm.classifiers import Svm
from covcascade.records import record, require

SCALES, STRIDE = 5, 1 / 10
_BATCH = 16 * CHUNK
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

    def __post_init__(self) -> None:
        super().__post_init__()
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

    def layers(self, region: ScanRegion, shapes: np.ndarray) -> list[Layer]:
        """A size in the middle of each step of the range."""
        low, high = region.sizes
        inset = math.sqrt(min(self.scale_step, high / low))
        inner = region._replace(sizes=(low * inset, high / inset))
        return layers_of(inner, shapes, self.aspect, 1 / math.log2(self.scale_step), STRIDE)

    def predict(self, pyramids: Pyramids, windows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """How many classifiers each window passes, and its margin in the last one that it met."""
        passed, margins = np.zeros(len(windows), int), np.zeros(len(windows), np.float32)
        for part in spans(len(windows), _BATCH):
            vectors = self.extractor.vectors(pyramids, windows[part])
            alive = np.arange(part.start, part.stop)
            for classifier in self.classifiers:
                margins[alive] = classifier.margins(in_whole_vectors(vectors[:, alive - part.start]))[
                    : len(alive)
                ]
                alive = alive[margins[alive] >= 0]
                passed[alive] += 1
        return passed, margins

    def stages_passed(self, pyramids: Pyramids, windows: np.ndarray) -> np.ndarray:
        return self.predict(pyramids, windows)[0]

    def confidences(self, pyramids: Pyramids, windows: np.ndarray) -> np.ndarray:
        passed, margins = self.predict(pyramids, windows)
        ranks = np.where(margins < 0, 1, margins).astype(float) / (1.001 + np.abs(margins))
        return passed + ranks

    def find(self, pyramids: Pyramids, region: ScanRegion, jobs: int | None) -> Detections:
        layers = self.layers(region, pyramids.shapes)
        hits = Detections.concatenate(
            [self._components(layer, self._score_map(pyramids, layer, jobs)) for layer in layers]
        )
        return suppress(hits, 0.3)

    def _score_map(self, pyramids: Pyramids, layer: Layer, jobs: int | None) -> np.ndarray:
        """The margins of the windows that pass, and 0 for the others."""
        grid = Grid([layer])

        def scan(part: slice) -> np.ndarray:
            return np.maximum(self.predict(pyramids, grid[part])[1], 0)

        scores = np.concatenate(list(ordered_map(scan, spans(len(grid), _BATCH), jobs)))
        return scores.reshape(layer.rows, layer.columns)

    def _components(self, layer: Layer, scores: np.ndarray) -> Detections:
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
        return Detections(boxes_of(windows, self.aspect), peaks / (peaks + 1), np.zeros(count, np.intp))
