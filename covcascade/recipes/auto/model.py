"""The `auto` detector: a dense scan, boosted stages on its survivors, and a network's looks at those."""

from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from covcascade.descriptors.extractor import CHUNK, FeatureSpec, PatchGroup
from covcascade.detection.finder import Finder
from covcascade.detection.grid import Grid, Layer, ScanRegion, layers_of
from covcascade.detection.stage import Stage, run_stages, survivors_of
from covcascade.detections import Detections
from covcascade.imaging.orientation import oriented
from covcascade.imaging.pyramid import Pyramids
from covcascade.imaging.windows import boxes_of, join_windows
from covcascade.parallel import ordered_map, spans, thread_count
from covcascade.recipes.auto.consensus import agreed_log_odds
from covcascade.recipes.auto.dense_scan import DenseScan, bundles
from covcascade.recipes.auto.network import Network
from covcascade.recipes.auto.pooling import blend_looks, detections_of, faded, lower_parts, pooled, thinned
from covcascade.records import record, require
from covcascade.simd import padded

PER_OCTAVE = 3
_WORTH_A_LOOK, _WORTH_A_VOTE = -1.0, -2.2
"""Windows with lower log odds get no second look. With a consensus, fainter boxes may yet rise."""
_BUNDLE, _LEAST_PART = 100_000, 48
"""Windows that are worth a call of the dense scan, and of the network."""
_DOUBTFUL = (0.0, 7.0)
"""Where shapes vary, windows with log odds between these get a third look."""


class _Look(NamedTuple):
    mirror: int
    shares: tuple[float, float]
    """In the score and in the box, beside the earlier looks."""


_SECOND_LOOK, _THIRD_LOOK = _Look(-1, (0.5, 0.7)), _Look(1, (0.33, 0.33))


@record("auto-cascade")
class AutoCascade(Finder):
    aspect: float
    dense: DenseScan
    stages: tuple[Stage, ...]
    network: Network
    turns: bool
    """Whether the stages after the dense scan see windows turned to their dominant direction."""
    mirrors: bool = True
    """Whether an object's mirror image is one of its kind, so that the second look can be at that."""
    nested: tuple[tuple[int, int], ...] = ()
    """The pairs of classes whose objects lie one inside the other."""
    reshaping: float = 0.0
    """The part of the shape that the first look found which the second look's window takes on."""
    consensus: float = 0.0
    """The share that like candidates have in each one's score."""

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.dense.stages, "bad dense scan")
        require(0 <= self.reshaping <= 1 and 0 <= self.consensus <= 1, "bad reshaping or consensus")
        require(
            all(0 <= each < self.class_count for pair in self.nested for each in pair), "bad nested classes"
        )

    @cached_property
    def nesting(self) -> np.ndarray | None:
        if not self.nested:
            return None
        table = np.zeros((self.class_count,) * 2, bool)
        table[tuple(np.transpose(self.nested))] = True
        return table | table.T

    @property
    def class_count(self) -> int:
        return self.network.class_count

    @property
    def learner_counts(self) -> list[int]:
        trees = [len(trees.rejection_thresholds) for trees in self.dense.stages]
        patches = sum(len(group.patches) for group in self.network.groups)
        return [*trees, *(stage.learner_count for stage in self.stages), patches]

    @property
    def chosen_patches(self) -> list[PatchGroup]:
        boosted = [group for stage in self.stages for group in stage.groups]
        return boosted or list(self.network.groups[: len(self.network.encoders) or None])

    def feature_spec(self, color: str) -> FeatureSpec:
        return FeatureSpec(self.aspect, color, self.network.groups, self.network.centre, self.network.scale)

    def layers(self, region: ScanRegion, shapes: np.ndarray) -> list[Layer]:
        return layers_of(region, shapes, self.aspect, PER_OCTAVE, self.dense.cell)

    def stages_passed(self, pyramids: Pyramids, windows: np.ndarray) -> np.ndarray:
        return self._go_on(pyramids, *self.dense.predict(pyramids, windows))

    def stages_passed_on(self, pyramids: Pyramids, grid: Grid, wanted: np.ndarray) -> np.ndarray:
        return self._go_on(pyramids, *self.dense.predict_on(pyramids, grid, wanted))

    def _go_on(self, pyramids: Pyramids, passed: np.ndarray, survivors: np.ndarray) -> np.ndarray:
        """Add the later stages to those of the dense scan."""
        alive, posed = np.flatnonzero(passed == len(self.dense.stages)), self.posed(pyramids, survivors)
        passed[alive] += run_stages(self.stages, pyramids, posed)[0]
        last = passed[alive] == len(self.dense.stages) + len(self.stages)
        passed[alive[last]] += self.network.predict(pyramids, posed[last])["score"] > 0
        return passed

    def find(self, pyramids: Pyramids, region: ScanRegion, jobs: int | None) -> Detections:
        windows = self.proposals(pyramids, region, jobs)
        return faded(self._refine(pyramids, windows, jobs, for_outlines=False), self.nesting)

    def proposals(self, pyramids: Pyramids, region: ScanRegion, jobs: int | None) -> np.ndarray:
        """The windows that pass the dense scan."""
        tiles = self.dense.tiles(self.layers(region, pyramids.shapes))
        parts = [tiles[part] for part in bundles(tiles, _BUNDLE // min(thread_count(jobs), 4))]
        return join_windows(list(ordered_map(partial(self.dense.scan, pyramids), parts, jobs)))

    def candidates(self, pyramids: Pyramids, region: ScanRegion, jobs: int | None) -> Detections:
        """An outliner looks at each itself, so fewer windows do where a consensus steadies the scores."""
        windows = self.proposals(pyramids, region, jobs)
        windows = thinned(windows, self.aspect) if self.consensus else windows
        return self._refine(pyramids, windows, jobs, for_outlines=True)

    def _refine(
        self, pyramids: Pyramids, windows: np.ndarray, jobs: int | None, for_outlines: bool
    ) -> Detections:
        found, _ = pooled(self._predict(pyramids, windows, jobs, self.stages), self.aspect, self.nesting)
        is_promising = found["score"] > (
            _WORTH_A_VOTE if self.consensus and not for_outlines else _WORTH_A_LOOK
        )
        features = np.empty((is_promising.sum(), len(self.network.layers[0].bias)), np.float32)
        self._look_again(
            pyramids, found, is_promising, _SECOND_LOOK, jobs, features if self.consensus else None
        )
        found, leaders = pooled(found, self.aspect, self.nesting)
        if self.reshaping and not for_outlines:
            is_doubtful = (found["score"] > _DOUBTFUL[0]) & (found["score"] < _DOUBTFUL[1])
            self._look_again(pyramids, found, is_doubtful, _THIRD_LOOK, jobs)
        if self.consensus:
            if not for_outlines:
                lower_parts(found, self.aspect, self.nesting)
            seen = is_promising[leaders]
            own = np.sqrt(features[np.cumsum(is_promising)[leaders[seen]] - 1])
            boxes = boxes_of(found[seen], self.aspect)
            found["score"][seen] = agreed_log_odds(boxes, found["score"][seen], own, self.consensus)
        return detections_of(found, self.aspect)

    def _look_again(
        self,
        pyramids: Pyramids,
        found: np.ndarray,
        chosen: np.ndarray,
        look: _Look,
        jobs: int | None,
        features: np.ndarray | None = None,
    ) -> None:
        """Improve the windows of `found` that a mask picks, from where they now lie."""
        again = found[chosen]
        again["mirror"] = look.mirror if self.mirrors else 1
        again["stretch"] *= self.reshaping
        blend_looks(
            self._predict(pyramids, again, jobs, (), features), np.flatnonzero(chosen), look.shares, found
        )

    def _predict(
        self,
        pyramids: Pyramids,
        windows: np.ndarray,
        jobs: int | None,
        stages: tuple[Stage, ...],
        features: np.ndarray | None = None,
    ) -> np.ndarray:
        def predict(part: slice) -> np.ndarray:
            posed = survivors_of(stages, pyramids, self.posed(pyramids, windows[part]))
            return self.network.predict(pyramids, posed, None if features is None else features[part])

        # Equal parts, and as many for each thread, so that all finish together.
        threads, count = thread_count(jobs), max(len(windows), 1)
        part_count = threads * -(-count // (threads * 2 * CHUNK))
        parts = spans(len(windows), max(padded(-(-count // part_count)), _LEAST_PART))
        return join_windows(list(ordered_map(predict, parts, jobs)))

    def posed(self, pyramids: Pyramids, windows: np.ndarray) -> np.ndarray:
        """The windows as the stages after the dense scan see them."""
        return oriented(pyramids, windows) if self.turns else windows
