"""Telling the user that a pause is compilation."""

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


@contextmanager
def announcing_compilation(callback: Callable[[], object]) -> Iterator[None]:
    """Call `callback` once if a kernel has to be compiled inside the block."""
    with event.install_listener("numba:compile", _Once(callback)):
        yield
