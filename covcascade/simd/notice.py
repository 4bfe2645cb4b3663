"""Telling pauses for compilation from work."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from numba.core import event


class _Once(event.Listener):
    def __init__(self, callback: Callable[[], object]) -> None:
        self._pending = [callback]

    def on_start(self, _: event.Event) -> None:
        while self._pending:
            self._pending.pop()()

    def on_end(self, _: event.Event) -> None:
        """Only the start matters."""


class _Stopwatch(event.Listener):
    """Numba compiles under one lock, so its events nest and never interleave."""

    def __init__(self) -> None:
        self.seconds, self._starts = 0.0, list[float]()

    def on_start(self, _: event.Event) -> None:
        self._starts.append(time.monotonic())

    def on_end(self, _: event.Event) -> None:
        start = self._starts.pop()
        if not self._starts:
            self.seconds += time.monotonic() - start


_COMPILING = _Stopwatch()
event.register("numba:compile", _COMPILING)


def working_clock() -> float:
    """Seconds on a clock that leaves out the time spent compiling."""
    return time.monotonic() - _COMPILING.seconds


@contextmanager
def announcing_compilation(callback: Callable[[], object]) -> Iterator[None]:
    """Call `callback` once if a kernel has to be compiled inside the block."""
    with event.install_listener("numba:compile", _Once(callback)):
        yield
