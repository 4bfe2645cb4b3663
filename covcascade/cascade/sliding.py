"""The covariance paper's detector: every window goes through the stages, and mean-shift merges hits."""

import numpy as np

from covcascade.cascade.finder import Finder, Hits, join_hits
from covcascade.cascade.grid import Grid, Layer, Search, layers_of
from covcascade.cascade.merge import leaders_by_score, mean_shift, suppress
from covcascade.cascade.stage import Stage, run_stages
from covcascade.descriptors.bank import Probe
from covcascade.imaging.pyramid import Pyramids
from covcascade.imaging.windows import boxes_of
from covcascade.parallel import ordered_map, spans
from covcascade.records import record

PER_OCTAVE, STRIDE = 4, 1 / 7
BATCH = 2**14
_EVEN_ODDS = 10.0
"""The density, in mean stage margins, that scores ½."""


@record
class SlidingCascade(Finder):
    aspect: float
    stages: tuple[Stage, ...]

    @property
    def learner_counts(self) -> list[int]:
        return [stage.learner_count for stage in self.stages]

    @property
    def chosen_probes(self) -> list[Probe]:
        return [probe for stage in self.stages for probe in stage.probes]

    def layers(self, search: Search, shapes: np.ndarray) -> list[Layer]:
        return layers_of(search, shapes, self.aspect, PER_OCTAVE, STRIDE)

    def stages_passed(self, pyramids: Pyramids, windows: np.ndarray) -> np.ndarray:
        return run_stages(self.stages, pyramids, windows)[0]

    def confidences(self, pyramids: Pyramids, windows: np.ndarray) -> np.ndarray:
        passed, margins = run_stages(self.stages, pyramids, windows)
        return passed + margins / (margins + _EVEN_ODDS)

    def find(self, pyramids: Pyramids, search: Search, jobs: int | None) -> Hits:
        grid = Grid(self.layers(search, pyramids.shapes))

        def scan(part: slice) -> Hits:
            windows = grid[part]
            passed, margins = run_stages(self.stages, pyramids, windows)
            weights = margins / max(len(self.stages), 1) + 1e-6
            hit = passed == len(self.stages)
            return Hits(boxes_of(windows[hit], self.aspect), weights[hit], np.zeros(hit.sum(), np.intp))

        hits = join_hits(list(ordered_map(scan, spans(len(grid), BATCH), jobs)))
        modes, densities = mean_shift(hits.boxes, hits.scores)
        found = Hits(modes, densities / (densities + _EVEN_ODDS), np.zeros(len(modes), np.intp))
        return found.take(leaders_by_score(suppress(modes, densities, 0.3), densities))
