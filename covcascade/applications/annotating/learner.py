"""Keeping a live model up with the marks, on a thread of its own."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from threading import Event, Lock
from typing import NamedTuple

from threadpoolctl import threadpool_limits

from covcascade.applications.annotating.live_model import Goal, LiveModel
from covcascade.errors import Cancelled
from covcascade.training.run import Run
from covcascade.training.settings import Settings

_MARKS_A_ROUND, _MOST_ROUNDS = 5, 4


class State(NamedTuple):
    live: LiveModel
    unlearnt: int
    """How many marks the model has yet to learn from."""

    def is_current(self, picture: int) -> bool:
        return not self.unlearnt and self.live.is_current(picture)


class Learner:
    """`on_update` is called on the learner's thread: with None after each round, or with what went wrong.

    `on_idle` is called there once a goal is reached.
    """

    def __init__(
        self,
        state: State,
        jobs: int | None,
        seed: int,
        on_update: Callable[[Exception | None], object],
        on_idle: Callable[[], object],
    ) -> None:
        self.state = state
        """Others may replace it only after `cancel`."""
        self._jobs, self._seed, self._on_update, self._on_idle = jobs, seed, on_update, on_idle
        self._cancel, self._lock, self._turn = Event(), Lock(), Lock()

    def run_for(self, goal: Goal, cancel: Event | None = None) -> Run:
        """The same edits give the same model."""
        seed = self._seed * 1_000_003 + sum(map(len, goal.marks.values())) + self.state.unlearnt
        return Run(Settings(seed=seed), self._jobs, cancel=cancel)

    def cancel(self) -> None:
        """From now on the running round changes nothing, though it may take a moment to stop."""
        with self._lock:
            self._cancel.set()

    def pursue(self, goal: Goal, delay: float = 0) -> Future[None]:
        """In place of any earlier goal, after so many seconds."""
        self.cancel()
        self._cancel, thread = Event(), ThreadPoolExecutor(1, "covcascade-learner")
        task = thread.submit(self._catch_up, goal, delay, self._cancel)
        thread.shutdown(wait=False)  # An idle thread would keep batches from forking.
        return task

    def keep_searches(self, live: LiveModel) -> None:
        """Those that were made on another thread, unless the model has moved on."""
        with self._lock:
            own = self.state.live
            if own.detector is live.detector:
                self.state = self.state._replace(
                    live=replace(own, searches={**own.searches, **live.searches})
                )

    def stop(self) -> None:
        """`cancel`, and wait for the running round to end."""
        self.cancel()
        with self._turn:
            pass

    def _catch_up(self, goal: Goal, delay: float, cancel: Event) -> None:
        cancel.wait(delay)
        try:
            with self._turn, suppress(Cancelled):
                while not self.state.is_current(goal.picture):
                    self._round(goal, self.run_for(goal, cancel))
                    self._on_update(None)
                if not cancel.is_set():
                    self._on_idle()
        except Exception as error:
            self._on_update(error)
            raise

    def _round(self, goal: Goal, run: Run) -> None:
        live, unlearnt = self.state
        run.check()
        if unlearnt:
            with threadpool_limits(1):
                live = live.taught(goal, run)
        live = live.searched(goal.picture, run)
        with self._lock:
            run.check()
            self.state = State(live, max(min(unlearnt, _MOST_ROUNDS * _MARKS_A_ROUND) - _MARKS_A_ROUND, 0))
