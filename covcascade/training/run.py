"""One training run: its clock, its progress lines, and the finished steps that a later run resumes from."""

from collections.abc import Callable
from pathlib import Path
from typing import TypeVar, cast

import numpy as np

from covcascade.cascade.model_file import is_model_file
from covcascade.cascade.store import read_record, write_record
from covcascade.errors import InputError
from covcascade.records import record, require
from covcascade.simd.notice import working_clock
from covcascade.training.settings import Settings

Step = TypeVar("Step")


@record
class Checkpoint:
    fingerprint: str
    steps: tuple[object, ...]


@record
class NoStage:
    """What a step gives when it has nothing to fit."""

    reason: str = ""


class Run:
    def __init__(self, settings: Settings, jobs: int | None, progress: Callable[[str], None] | None) -> None:
        self.settings, self.jobs = settings, jobs
        self.notes: list[str] = []
        self._progress = progress
        self._started = working_clock()
        self._checkpoint: Path | None = None
        self._fingerprint = ""
        self._steps: list[object] = []
        self._taken = 0

    @property
    def spent(self) -> float:
        """The part of the time budget that is gone. Without a budget, the clock decides nothing."""
        return (working_clock() - self._started) / self.settings.time if self.settings.time else 0.0

    @property
    def late(self) -> bool:
        """Whether a cascade must stop growing, to leave time for measuring it."""
        return self.spent > 0.7

    def say(self, line: str) -> None:
        if self._progress:
            self._progress(f"{working_clock() - self._started:5.1f} s  {line}")

    def keep_steps_in(self, checkpoint: Path, fingerprint: str) -> None:
        self._checkpoint, self._fingerprint = checkpoint, fingerprint
        if not checkpoint.exists():
            return
        require(is_model_file(checkpoint), f"{checkpoint}: it is in the way, and is not a checkpoint")
        try:
            earlier = read_record(Checkpoint, checkpoint)
        except InputError as error:
            raise InputError(f"{error}: delete this checkpoint to start again") from None
        if earlier.fingerprint == fingerprint:
            self._steps = list(earlier.steps)
            self.say(f"Resuming after stage {len(self._steps)} from {checkpoint}")
        else:
            self.say(f"Starting afresh: {checkpoint} is from other data or settings")

    def rng(self, *purpose: int) -> np.random.Generator:
        return np.random.default_rng([self.settings.seed, len(purpose), *purpose])

    def step(self, make: Callable[[np.random.Generator], Step | NoStage]) -> Step | None:
        """The next stage, from the checkpoint or else made now.

        `make` may depend only on the data, the settings, earlier stages and the generator that it gets.
        """
        if self._taken == len(self._steps):
            self._steps.append(make(self.rng(0, self._taken)))
            if self._checkpoint:
                write_record(Checkpoint(self._fingerprint, tuple(self._steps)), self._checkpoint)
        self._taken += 1
        made = self._steps[self._taken - 1]
        if isinstance(made, NoStage):
            self.notes += [made.reason] if made.reason else []
            return None
        return cast(Step, made)
