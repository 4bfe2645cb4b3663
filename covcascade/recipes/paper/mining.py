"""Hard negatives for the sliding cascade, from one bounded pass over the background."""

import math
from collections.abc import Sequence

import numpy as np

from covcascade.detection.grid import Grid
from covcascade.detection.stage import Stage
from covcascade.imaging.windows import join_windows
from covcascade.parallel import spans, thread_count
from covcascade.recipes.paper.cascade import Cascade
from covcascade.recipes.paper.coarse import children
from covcascade.training.augment import Augmentation
from covcascade.training.run import Run
from covcascade.training.training_set import TrainingSet

MAX_WINDOWS = 30_000_000
_BATCH = 2**13


class Miner:
    """Walks the grid's windows in one scattered order, and keeps those that no stage has rejected.

    What it returns depends only on the stages, not on earlier calls, so a resumed run mines the same.
    With `coarse` stages, it goes on to the children of the windows that pass those, as detection does.

    With an `augmentation`, windows are posed as the positives are. Otherwise a stage learns that what is
    aligned with the pixels is background, and then rejects objects in a scan.
    """

    def __init__(
        self,
        data: TrainingSet,
        grid: Grid | np.ndarray,
        run: Run,
        coarse: Sequence[Stage] = (),
        augmentation: Augmentation | None = None,
    ) -> None:
        self._data, self._grid, self._run, self._augmentation = data, grid, run, augmentation
        self._coarse, self._stride = Cascade(coarse), coarse[0].coarse_stride if coarse else 0.0
        self._waiting = spans(min(len(grid), MAX_WINDOWS), _BATCH)
        self._kept = join_windows([])
        self._stages_applied = 0
        self._leap = round(len(grid) * (math.sqrt(5) - 1) / 2)
        while math.gcd(self._leap, len(grid)) > 1:
            self._leap += 1

    def negatives(self, stages: Sequence[Stage], count: int) -> np.ndarray:
        """The first `count` background windows that pass `stages`, or all that there are."""
        cascade, newest, kept = Cascade(stages), Cascade(stages[self._stages_applied :]), self._kept
        parts = self._run.map(lambda part: self._passing(newest, kept[part]), spans(len(kept), _BATCH))
        self._kept, self._stages_applied = join_windows(list(parts)), len(stages)

        def mine(part: slice) -> np.ndarray:
            windows = self._walk(part)
            if self._stride:
                windows = self._posed(children(self._passing(self._coarse, windows), self._stride), part)
            # Objects would go through every stage, so they are left out first.
            return self._passing(cascade, windows[self._data.is_background(windows)])

        at_once = thread_count(self._run.jobs)
        while len(self._kept) < count and self._waiting and not ((stages or self._stride) and self._run.late):
            parts_now, self._waiting = self._waiting[:at_once], self._waiting[at_once:]
            self._kept = join_windows([self._kept, *self._run.map(mine, parts_now)])
        return self._kept[:count]

    def pass_rate(self, stages: Sequence[Stage]) -> float:
        """The part of the background that passes, from a sample."""
        windows = self._walk(slice(0, min(len(self._grid), _BATCH)))
        windows = windows[self._data.is_background(windows)]
        return len(self._passing(Cascade(stages), windows)) / max(len(windows), 1)

    def _walk(self, part: slice) -> np.ndarray:
        return self._posed(self._grid[np.arange(part.start, part.stop) * self._leap % len(self._grid)], part)

    def _posed(self, windows: np.ndarray, part: slice) -> np.ndarray:
        rng = self._run.rng(3, part.start)
        return self._augmentation.posed(windows, rng) if self._augmentation else windows

    def _passing(self, cascade: Cascade, windows: np.ndarray) -> np.ndarray:
        order = np.lexsort((windows["y"], windows["picture"]))  # Neighbours in memory are sampled together.
        passed = cascade.run(self._data.pyramids, windows[order])[0]
        return windows[np.sort(order[passed == cascade.length])]
