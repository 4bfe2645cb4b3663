"""The `auto` detector: a dense scan, boosted stages on its survivors, and two looks by a network."""

import numpy as np

from covcascade.cascade.dense import REJECTED, DenseScan
from covcascade.cascade.finder import Finder, Hits
from covcascade.cascade.grid import Layer, Search, layers_of
from covcascade.cascade.merge import leaders_by_score, suppress
from covcascade.cascade.network import Network, Verdicts
from covcascade.cascade.stage import Stage, run_stages
from covcascade.descriptors.bank import CHUNK, Probe
from covcascade.imaging.pyramid import Pyramids
from covcascade.imaging.windows import boxes_of, join_windows
from covcascade.parallel import ordered_map, spans
from covcascade.records import record, require

PER_OCTAVE = 3
FAINTEST = -4.5
"""Windows with lower log odds are dropped."""


def logistic(logits: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(logits / 2)


@record
class RefiningCascade(Finder):
    aspect: float
    dense: DenseScan
    stages: tuple[Stage, ...]
    network: Network
    overlap: float
    """Boxes with a greater IoU are one object."""

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.dense.stages and 0 < self.overlap < 1, "bad dense scan")

    @property
    def class_count(self) -> int:
        return self.network.class_count

    @property
    def learner_counts(self) -> list[int]:
        trees = [len(trees.floors) for trees in self.dense.stages]
        patches = sum(len(probe.patches) for probe in self.network.probes)
        return [*trees, *(stage.learner_count for stage in self.stages), patches]

    @property
    def chosen_probes(self) -> list[Probe]:
        return [probe for stage in self.stages for probe in stage.probes]

    def layers(self, search: Search, shapes: np.ndarray) -> list[Layer]:
        return layers_of(search, shapes, self.aspect, PER_OCTAVE, self.dense.cell)

    def stages_passed(self, pyramids: Pyramids, windows: np.ndarray) -> np.ndarray:
        passed = np.zeros(len(windows), int)
        for part in spans(len(windows), 1008):
            codes = self.dense.codes(pyramids, windows[part])
            scores = np.zeros(codes.shape[1], np.float32)
            for trees in self.dense.stages:
                trees.score(codes, scores)
                passed[part] += scores[: part.stop - part.start] > REJECTED / 2
        alive = np.flatnonzero(passed == len(self.dense.stages))
        passed[alive] += run_stages(self.stages, pyramids, windows[alive])[0]
        alive = np.flatnonzero(passed == len(self.dense.stages) + len(self.stages))
        passed[alive] += self.network.judge(pyramids, windows[alive]).logits > 0
        return passed

    def find(self, pyramids: Pyramids, search: Search, jobs: int | None) -> Hits:
        tiles = self.dense.tiles(self.layers(search, pyramids.shapes))
        windows = join_windows(list(ordered_map(lambda tile: self.dense.scan(pyramids, tile), tiles, jobs)))
        first = self._judge(pyramids, windows, self.stages, jobs)
        windows = self._pool(first, 0.65)[0]
        windows["mirror"] = -1
        second = self._judge(pyramids, windows, (), jobs)
        windows, leaders = self._pool(second, self.overlap)
        scores = logistic(second.logits[leaders].astype(float))
        return Hits(boxes_of(windows, self.aspect), scores, second.class_logits[leaders].argmax(axis=1))

    def _judge(
        self, pyramids: Pyramids, windows: np.ndarray, stages: tuple[Stage, ...], jobs: int | None
    ) -> Verdicts:
        def judge(part: slice) -> Verdicts:
            survivors = windows[part][run_stages(stages, pyramids, windows[part])[0] == len(stages)]
            verdicts = self.network.judge(pyramids, survivors)
            return Verdicts(*(column[verdicts.logits > FAINTEST] for column in verdicts))

        parts = spans(len(windows), CHUNK * (1 + len(windows) // (16 * CHUNK))) or [slice(0, 0)]
        moved, logits, class_logits = zip(*ordered_map(judge, parts, jobs), strict=True)
        return Verdicts(join_windows(list(moved)), np.concatenate(logits), np.concatenate(class_logits))

    def _pool(self, verdicts: Verdicts, overlap: float) -> tuple[np.ndarray, np.ndarray]:
        """One window for each group that covers one object, at the group's weighted mean; and its leader."""
        groups = suppress(boxes_of(verdicts.windows, self.aspect), verdicts.logits, overlap)
        leaders = leaders_by_score(groups, verdicts.logits)
        weights = np.exp(np.maximum(verdicts.logits - verdicts.logits[groups], -30))
        pooled, totals = verdicts.windows[leaders], np.bincount(groups, weights)[leaders]
        for name in ("x", "y", "size", "stretch"):
            pooled[name] = np.bincount(groups, weights * verdicts.windows[name])[leaders] / totals
        return pooled, leaders
