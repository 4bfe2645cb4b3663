"""One training run: its clock, its progress, and the finished steps that a later run resumes from."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from threading import Event
from typing import TypeVar, cast

import numpy as np

from covcascade.detection.model_file import is_record_file, read_record, write_record
from covcascade.errors import Cancelled, InputError
from covcascade.parallel import ordered_map
from covcascade.records import AnyRecord, record, require
from covcascade.simd.notice import working_clock
from covcascade.training.progress import Phase, Progress
from covcascade.training.settings import Settings

Item = TypeVar("Item")
Step = TypeVar("Step")


@record("checkpoint")
class Checkpoint:
    options: tuple[str, ...]
    data: str
    """A fingerprint of the pixels and labels."""
    steps: tuple[AnyRecord, ...]


@record("no-stage")
class NoStage:
    """What a step gives when it has nothing to fit."""

    reason: str = ""


class Run:
    def __init__(
        self,
        settings: Settings,
        jobs: int | None = None,
        on_progress: Callable[[Progress], object] | None = None,
        cancel: Event | None = None,
    ) -> None:
        self.settings, self.jobs = settings, jobs
        self.notes: list[str] = []
        self._on_progress, self._cancel = on_progress, cancel
        self._started = working_clock()
        self._checkpoint_path: Path | None = None
        self._finished = Checkpoint(settings.as_options(), "", ())
        self._taken = 0

    @property
    def spent(self) -> float:
        """The part of the time budget that is gone. Without a budget, the clock decides nothing."""
        return (working_clock() - self._started) / self.settings.time if self.settings.time else 0.0

    @property
    def late(self) -> bool:
        """Whether a cascade must stop growing, to leave time for measuring it."""
        return self.spent > 0.7

    def check(self) -> None:
        """Raise `Cancelled` if that has been asked for. Every loop of training calls this often."""
        if self._cancel and self._cancel.is_set():
            raise Cancelled

    def report(self, phase: Phase, fraction: float, message: str = "") -> None:
        self.check()
        if self._on_progress:
            self._on_progress(Progress(phase, fraction, working_clock() - self._started, message))

    def map(self, function: Callable[[Item], Step], items: Iterable[Item]) -> Iterator[Step]:
        """`ordered_map` on the run's threads, which stops when the run is cancelled."""
        with closing(ordered_map(function, items, self.jobs)) as results:
            for result in results:
                self.check()
                yield result

    def keep_steps_in(self, checkpoint: Path, fingerprint: str) -> None:
        self._checkpoint_path, self._finished = checkpoint, replace(self._finished, data=fingerprint)
        if not checkpoint.exists():
            return
        require(is_record_file(checkpoint), f"{checkpoint}: it is in the way, and is not a checkpoint")
        try:
            earlier = read_record(Checkpoint, checkpoint)
        except InputError as error:
            raise InputError(f"{error}: delete this checkpoint to start again") from None
        if (earlier.options, earlier.data) == (self._finished.options, fingerprint):
            self._finished = earlier
            self.report("data", 1, f"Resuming after stage {len(earlier.steps)} from {checkpoint}")
        else:
            self.report("data", 1, f"Starting afresh: {checkpoint} is from other data or settings")

    def rng(self, *purpose: int) -> np.random.Generator:
        return np.random.default_rng([self.settings.seed, len(purpose), *purpose])

    def step(self, make: Callable[[np.random.Generator], Step | NoStage]) -> Step | None:
        """The next stage, from the checkpoint or else made now.

        `make` may depend only on the data, the settings, earlier stages and the generator that it gets.
        """
        if self._taken == len(self._finished.steps):
            fresh = cast(AnyRecord, make(self.rng(0, self._taken)))
            self._finished = replace(self._finished, steps=(*self._finished.steps, fresh))
            if self._checkpoint_path:
                write_record(self._finished, self._checkpoint_path)
        self._taken += 1
        made = self._finished.steps[self._taken - 1]
        if isinstance(made, NoStage):
            self.notes += [made.reason] if made.reason else []
            return None
        return cast(Step, made)
