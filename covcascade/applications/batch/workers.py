"""Handing a long run of brief tasks to forked processes. Threads would spend it waiting for the GIL."""

import multiprocessing
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from contextlib import closing
from itertools import islice
from typing import Any, TypeVar

from covcascade.errors import InputError
from covcascade.parallel import map_on, ordered_map, thread_count

Item = TypeVar("Item")
Result = TypeVar("Result")

CAN_FORK = sys.platform == "linux"
"""Elsewhere a new process must load everything again, which takes longer than it saves."""
_TRIED, _CHUNK = 8, 8
_BRIEF_SECONDS = 0.02
_inherited: list[Callable[[Any], Any]] = []


def map_brief_tasks(
    function: Callable[[Item], Result], items: Iterable[Item], jobs: int | None
) -> Generator[Result, None, None]:
    """As `ordered_map`. The first items load the kernels, and show whether processes would be faster."""
    remaining, seconds, workers = iter(items), [], thread_count(jobs)

    def timed(item: Item) -> Result:
        start = time.thread_time()
        result = function(item)
        seconds.append(time.thread_time() - start)
        return result

    yield from ordered_map(timed, islice(remaining, _TRIED), jobs)
    if workers == 1 or not seconds or sorted(seconds)[len(seconds) // 2] > _BRIEF_SECONDS:
        yield from ordered_map(function, remaining, jobs)
        return
    chunks = iter(lambda: list(islice(remaining, _CHUNK)), [])
    pool = ProcessPoolExecutor(workers, multiprocessing.get_context("fork"), _begin, (function,))
    try:
        with pool, closing(map_on(pool, _finish_chunk, chunks, 2 * workers)) as finished:
            for results in finished:
                yield from results
    except BrokenExecutor:
        raise InputError(
            "a worker process was killed, perhaps for lack of memory; try fewer --jobs"
        ) from None


def _begin(function: Callable[[Any], Any]) -> None:
    _inherited.append(function)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent stops its workers in good order.
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    # The progress bar's thread may have held the old stream's lock at the fork.
    sys.stderr = os.fdopen(2, "w", errors="backslashreplace", closefd=False)
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _finish_chunk(items: list[Any]) -> list[Any]:
    return list(map(_inherited[-1], items))
