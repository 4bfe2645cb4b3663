"""Hard negatives for the sliding cascade, from one bounded pass over the background."""

import math

import numpy as np

from covcascade.detection.grid import Grid
from covcascade.detection.stage import Stage, run_stages, survivors_of
from covcascade.imaging.windows import join_windows
from covcascade.parallel import spans, thread_count
from covcascade.recipes.paper.model import BATCH
from covcascade.training.run import Run
from covcascade.training.training_set import TrainingSet

MAX_WINDOWS = 30_000_000


class Miner:
    """Walks the grid's windows in one scattered order, and keeps those that no stage has rejected.

    What it returns depends only on the stages, not on earlier calls, so a resumed run mines the same.
    """

    def __init__(self, data: TrainingSet, grid: Grid | np.ndarray, run: Run) -> None:
        self._data, self._grid, self._run = data, grid, run
        self._waiting = spans(min(len(grid), MAX_WINDOWS), BATCH)
        self._kept = join_windows([])
        self._stages_applied = 0
        self._leap = round(len(grid) * (math.sqrt(5) - 1) / 2)
        while math.gcd(self._leap, len(grid)) > 1:
            self._leap += 1

    def negatives(self, stages: list[Stage], count: int) -> np.ndarray:
        """The first `count` background windows that pass `stages`, or all that there are."""
        self._kept = survivors_of(stages[self._stages_applied :], self._data.pyramids, self._kept)
        self._stages_applied = len(stages)

        def mine(part: slice) -> np.ndarray:
            numbers = np.arange(part.start, part.stop) * self._leap % len(self._grid)
            order = np.argsort(numbers)  # Neighbours in memory are sampled together.
            windows = self._grid[numbers[order]]
            alive = np.flatnonzero(run_stages(stages, self._data.pyramids, windows)[0] == len(stages))
            alive = alive[self._data.is_background(windows[alive])]
            return windows[alive[np.argsort(order[alive])]]

        at_once = 2 * thread_count(self._run.jobs)
        while len(self._kept) < count and self._waiting and not (stages and self._run.late):
            parts, self._waiting = self._waiting[:at_once], self._waiting[at_once:]
            self._kept = join_windows([self._kept, *self._run.map(mine, parts)])
        return self._kept[:count]
