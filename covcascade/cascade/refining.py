"""The `auto` detector: a dense scan, boosted stages on its survivors, and two looks by a network."""

from functools import partial

import numpy as np

from covcascade.cascade.dense import DenseScan, bundles
from covcascade.cascade.finder import Finder, Hits
from covcascade.cascade.grid import Layer, Search, layers_of
from covcascade.cascade.merge import faded, leaders_by_score, suppress
from covcascade.cascade.network import Network, Verdicts, join_verdicts
from covcascade.cascade.stage import Stage, run_stages
from covcascade.descriptors.bank import CHUNK, Probe
from covcascade.imaging.orientation import oriented
from covcascade.imaging.pyramid import Pyramids
from covcascade.imaging.windows import boxes_of, join_windows
from covcascade.parallel import ordered_map, spans, thread_count
from covcascade.records import record, require

PER_OCTAVE = 3
_FAINTEST, _WORTH_A_LOOK = -4.0, -2.0
"""Windows with lower log odds than these are dropped, or get no second look."""
_APART, _SAME = 0.3, 0.65
"""Boxes with an IoU under the first are two objects, and those over the second are one."""
_FIRST_SCORE, _FIRST_BOX = 0.5, 0.3
"""The first look's share in the result."""
_SUPPORT, _TEMPER = 1.5, 1.5
"""Agreeing windows add to the log odds, which are then damped so that scores stay clear of 1."""
_BUNDLE = 60_000
_POSE = ("x", "y", "size", "stretch")


def logistic(logits: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(logits / 2)


@record
class RefiningCascade(Finder):
    aspect: float
    dense: DenseScan
    stages: tuple[Stage, ...]
    network: Network
    turns: bool
    """Whether the stages after the dense scan see windows turned to their dominant direction."""

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.dense.stages, "bad dense scan")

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
        boosted = [probe for stage in self.stages for probe in stage.probes]
        return boosted or list(self.network.probes[: len(self.network.encoders)])

    def layers(self, search: Search, shapes: np.ndarray) -> list[Layer]:
        return layers_of(search, shapes, self.aspect, PER_OCTAVE, self.dense.cell)

    def stages_passed(self, pyramids: Pyramids, windows: np.ndarray) -> np.ndarray:
        passed, survivors = self.dense.judge(pyramids, windows)
        alive, posed = np.flatnonzero(passed == len(self.dense.stages)), self._posed(pyramids, survivors)
        passed[alive] += run_stages(self.stages, pyramids, posed)[0]
        last = passed[alive] == len(self.dense.stages) + len(self.stages)
        passed[alive[last]] += self.network.judge(pyramids, posed[last]).logits > 0
        return passed

    def find(self, pyramids: Pyramids, search: Search, jobs: int | None) -> Hits:
        tiles = self.dense.tiles(self.layers(search, pyramids.shapes))
        parts = [tiles[part] for part in bundles(tiles, _BUNDLE // min(thread_count(jobs), 4))]
        windows = join_windows(list(ordered_map(partial(self.dense.scan, pyramids), parts, jobs)))
        first = self._pool(self._judge(pyramids, windows, self.stages, jobs))
        doubtful, first = first.take(first.logits <= _WORTH_A_LOOK), first.take(first.logits > _WORTH_A_LOOK)
        again = first.windows.copy()
        again["mirror"], again["stretch"] = -1, 0
        second = self._judge(pyramids, again, (), jobs)
        for name in _POSE:
            second.windows[name] += (first.windows[name] - second.windows[name]) * _FIRST_BOX
        second = second._replace(logits=second.logits + (first.logits - second.logits) * _FIRST_SCORE)
        found = self._pool(join_verdicts([second, doubtful]))
        boxes, logits = boxes_of(found.windows, self.aspect), found.logits.astype(float) / _TEMPER
        scores = faded(boxes, logistic(logits), _APART, _SAME)
        return Hits(boxes, scores, found.class_logits.argmax(axis=1)).take(np.argsort(-scores, kind="stable"))

    def _judge(
        self, pyramids: Pyramids, windows: np.ndarray, stages: tuple[Stage, ...], jobs: int | None
    ) -> Verdicts:
        def judge(part: slice) -> Verdicts:
            posed = self._posed(pyramids, windows[part])
            return self.network.judge(pyramids, posed[run_stages(stages, pyramids, posed)[0] == len(stages)])

        parts = spans(len(windows), CHUNK * (1 + len(windows) // (16 * CHUNK))) or [slice(0, 0)]
        return join_verdicts(list(ordered_map(judge, parts, jobs)))

    def _posed(self, pyramids: Pyramids, windows: np.ndarray) -> np.ndarray:
        return oriented(pyramids, windows) if self.turns else windows

    def _pool(self, verdicts: Verdicts) -> Verdicts:
        """One verdict for each group of windows that agree on an object, stronger for their number."""
        verdicts = verdicts.take(verdicts.logits > _FAINTEST)
        groups = suppress(boxes_of(verdicts.windows, self.aspect), verdicts.logits, _SAME)
        leaders = leaders_by_score(groups, verdicts.logits)
        weights = logistic(verdicts.logits) / logistic(verdicts.logits[groups])
        pooled, support = verdicts.take(leaders), np.bincount(groups, weights)[leaders]
        for name in _POSE:
            pooled.windows[name] = np.bincount(groups, weights * verdicts.windows[name])[leaders] / support
        return pooled._replace(logits=pooled.logits + _SUPPORT * np.log(support))
