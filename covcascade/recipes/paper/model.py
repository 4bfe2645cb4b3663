"""The covariance paper's detector: windows go through the stages, and mean-shift merges the hits."""

from dataclasses import replace
from functools import cached_property, partial
from itertools import takewhile

import numpy as np

from covcascade.descriptors.extractor import PatchGroup
from covcascade.detection.finder import Finder
from covcascade.detection.grid import Grid, Layer, ScanRegion, layers_of
from covcascade.detection.mean_shift import mean_shift
from covcascade.detection.stage import Stage
from covcascade.detection.suppression import soft_suppress, suppress
from covcascade.detection.tiles import Tiles, shared_tiles
from covcascade.detections import Detections
from covcascade.imaging.pyramid import Pyramids
from covcascade.imaging.windows import boxes_of, join_windows
from covcascade.parallel import ordered_map, spans
from covcascade.recipes.paper import coarse
from covcascade.recipes.paper.cascade import Cascade, stage_margins
from covcascade.records import record, require

PER_OCTAVE, STRIDE = 4, 1 / 7
_BATCH, _PART = 2**14, 992
"""Windows that a thread scans at once, and that it refines."""
_COARSE_PEAKS, _FINE_PEAKS = (0.45, 1), (0.5, 6)
"""The IoU that makes windows neighbours, and how many of those go on."""
_MOST_HITS, _FEW_HITS = 0.04, 5000
"""A cascade that was cut short may pass most windows. Only this part, the best, is merged, or this number."""
_EVEN_ODDS = 10.0
"""The density of hits that scores ½."""
_POWER = 2
"""A coarse search leaves few hits on an object, so their margins must outweigh their number."""


def scan_layers(region: ScanRegion, shapes: np.ndarray, aspect: float, coarse_stride: float) -> list[Layer]:
    if coarse_stride:
        return coarse.layers(region, shapes, aspect, coarse_stride)
    return layers_of(region, shapes, aspect, PER_OCTAVE, STRIDE)


@record("paper-cascade")
class PaperCascade(Finder):
    """Coarse stages scan a coarse grid, and the others the children of what is left.

    With no coarse stage, every window of the fine grid is scanned.
    """

    aspect: float
    stages: tuple[Stage, ...]
    peaks_only: bool = False
    """Whether the coarse stages pass so much that only their local maxima are refined."""
    mirrors: bool = False
    turns: bool = False
    """Whether the fine stages may see an object mirrored, and at any angle."""

    def __post_init__(self) -> None:
        super().__post_init__()
        require(all(len(stage.groups) == 1 for stage in self.stages), "a stage has one kind of learner")
        require(not any(stage.coarse_stride for stage in self.fine_stages), "coarse stages come first")

    @property
    def coarse_stages(self) -> tuple[Stage, ...]:
        return tuple(takewhile(lambda stage: stage.coarse_stride, self.stages))

    @property
    def coarse_stride(self) -> float:
        return self.stages[0].coarse_stride if self.stages else 0.0

    @property
    def fine_stages(self) -> tuple[Stage, ...]:
        return self.stages[len(self.coarse_stages) :]

    @property
    def learner_counts(self) -> list[int]:
        return [stage.learner_count for stage in self.stages]

    @property
    def chosen_patches(self) -> list[PatchGroup]:
        return [stage.groups[0] for stage in self.stages]

    @cached_property
    def _whole(self) -> Cascade:
        return Cascade(self.stages)

    @cached_property
    def _tiles(self) -> Tiles | None:
        """For the first stage, if the windows of the coarse grid can share its integrals."""
        return shared_tiles(self.stages[0].groups[0], self.coarse_stride) if self.coarse_stride else None

    @cached_property
    def _parts(self) -> tuple[Cascade, ...]:
        """The other stages that scan the grid, the first fine one, and the rest."""
        if not self.coarse_stages:
            return (self._whole,)
        scanning = self.coarse_stages[bool(self._tiles) :]
        return tuple(map(Cascade, (scanning, self.fine_stages[:1], self.fine_stages[1:])))

    def layers(self, region: ScanRegion, shapes: np.ndarray) -> list[Layer]:
        return scan_layers(region, shapes, self.aspect, self.coarse_stride)

    def stages_passed(self, pyramids: Pyramids, windows: np.ndarray) -> np.ndarray:
        return self._whole.run(pyramids, windows)[0]

    def confidences(self, pyramids: Pyramids, windows: np.ndarray) -> np.ndarray:
        passed, margins = self._whole.run(pyramids, windows)
        return passed + margins / (margins + _EVEN_ODDS)

    def find(self, pyramids: Pyramids, region: ScanRegion, jobs: int | None) -> Detections:
        grid = Grid(self.layers(region, pyramids.shapes))
        hits = self._scan(pyramids, grid, jobs)
        if self.coarse_stages:
            hits = self._refine(pyramids, hits, jobs)
        elif len(hits) > (most := max(round(_MOST_HITS * len(grid)), _FEW_HITS)):
            hits = hits[np.argsort(-hits["score"], kind="stable")[:most]]
        weights = hits["score"].astype(float) / max(len(self.fine_stages or self.stages), 1)
        if self.coarse_stages:
            weights **= _POWER
        classes = np.zeros(len(hits), np.intp)
        modes = mean_shift(Detections(boxes_of(hits, self.aspect), weights + 1e-6, classes))
        modes = replace(modes, scores=modes.scores / (modes.scores + _EVEN_ODDS))
        return soft_suppress(modes, 0.2, 0.65) if self.coarse_stages else suppress(modes, 0.3)

    def _scan(self, pyramids: Pyramids, grid: Grid, jobs: int | None) -> np.ndarray:
        """The windows of the grid that pass its stages."""
        numbers, margins = np.arange(len(grid)), np.zeros(len(grid), np.float32)
        if self._tiles:
            margins = self._tiles.scores(pyramids, grid, partial(stage_margins, self.stages[0]), jobs)
            numbers = np.flatnonzero(margins >= 0)

        def scan(part: slice) -> np.ndarray:
            windows = grid[numbers[part]]
            windows["score"] = margins[numbers[part]]
            return self._parts[0].survivors(pyramids, windows)

        return join_windows(list(ordered_map(scan, spans(len(numbers), _BATCH), jobs)))

    def _refine(self, pyramids: Pyramids, hits: np.ndarray, jobs: int | None) -> np.ndarray:
        """The best children of the coarse grid's peaks, each scored by all the fine stages that it passes."""
        _, first, rest = self._parts
        if not first.length:
            return coarse.leaders(hits, self.aspect, *_FINE_PEAKS)

        def choose(parents: np.ndarray) -> np.ndarray:
            windows = coarse.children(parents, self.coarse_stride)
            coarse.pose_children(windows, self.mirrors, self.turns)
            passed, windows["score"] = first.run(pyramids, windows)
            return windows[coarse.best_children(np.where(passed, windows["score"], -1))]

        def score(windows: np.ndarray) -> np.ndarray:
            windows["score"] += rest.run(pyramids, windows)[1]
            return windows

        for step, rivals in ((choose, _COARSE_PEAKS), (score, _FINE_PEAKS)):
            hits = coarse.leaders(hits, self.aspect, *rivals) if self.peaks_only else hits
            hits = join_windows(
                list(ordered_map(step, [hits[part] for part in spans(len(hits), _PART)], jobs))
            )
        return hits
