"""The covariance paper's detector: every window goes through the stages, and mean-shift merges hits."""

from dataclasses import replace

import numpy as np

from covcascade.descriptors.extractor import PatchGroup
from covcascade.detection.finder import Finder
from covcascade.detection.grid import Grid, Layer, ScanRegion, layers_of
from covcascade.detection.stage import Stage, run_stages
from covcascade.detection.suppression import suppress
from covcascade.detections import Detections
from covcascade.imaging.pyramid import Pyramids
from covcascade.imaging.windows import boxes_of
from covcascade.parallel import ordered_map, spans
from covcascade.recipes.paper.mean_shift import mean_shift
from covcascade.records import record

PER_OCTAVE, STRIDE = 4, 1 / 7
BATCH = 2**14
_EVEN_ODDS = 10.0
"""The density, in mean stage margins, that scores ½."""


@record("paper-cascade")
class PaperCascade(Finder):
    aspect: float
    stages: tuple[Stage, ...]

    @property
    def learner_counts(self) -> list[int]:
        return [stage.learner_count for stage in self.stages]

    @property
    def chosen_patches(self) -> list[PatchGroup]:
        return [group for stage in self.stages for group in stage.groups]

    def layers(self, region: ScanRegion, shapes: np.ndarray) -> list[Layer]:
        return layers_of(region, shapes, self.aspect, PER_OCTAVE, STRIDE)

    def stages_passed(self, pyramids: Pyramids, windows: np.ndarray) -> np.ndarray:
        return run_stages(self.stages, pyramids, windows)[0]

    def confidences(self, pyramids: Pyramids, windows: np.ndarray) -> np.ndarray:
        passed, margins = run_stages(self.stages, pyramids, windows)
        return passed + margins / (margins + _EVEN_ODDS)

    def find(self, pyramids: Pyramids, region: ScanRegion, jobs: int | None) -> Detections:
        grid = Grid(self.layers(region, pyramids.shapes))

        def scan(part: slice) -> Detections:
            windows = grid[part]
            passed, margins = run_stages(self.stages, pyramids, windows)
            weights = margins / max(len(self.stages), 1) + 1e-6
            hit = passed == len(self.stages)
            return Detections(boxes_of(windows[hit], self.aspect), weights[hit], np.zeros(hit.sum(), np.intp))

        modes = mean_shift(Detections.concatenate(list(ordered_map(scan, spans(len(grid), BATCH), jobs))))
        return suppress(replace(modes, scores=modes.scores / (modes.scores + _EVEN_ODDS)), 0.3)
