"""Handing a long run of brief tasks to forked processes. Threads would spend it waiting for the GIL."""

import multiprocessing
import os
import signal
import statistics
import sys
import threading
import time
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from contextlib import closing
from itertools import islice
from typing import Any, TypeVar

from covcascade.errors import InputError
from covcascade.parallel import map_on, ordered_map, stop_idle_threads, thread_count

Item = TypeVar("Item")
Result = TypeVar("Result")

CAN_FORK = sys.platform == "linux"
"""Elsewhere a new process must load everything again, which takes longer than it saves."""
_TRIED, _CHUNK = 8, 8
_BRIEF_SECONDS = 0.02
_inherited: list[Callable[[Any], Any]] = []


def map_brief_tasks(
    function: Callable[[Item], Result],
    items: Iterable[Item],
    jobs: int | None,
    is_work: Callable[[Item], bool] = lambda _: True,
) -> Generator[Result, None, None]:
    """As `ordered_map`. The first that are work load the kernels, and show if processes would be faster.

    A lock that another thread held would stay locked in a forked process, so with any such thread alive
    the tasks stay on threads.
    """
    remaining, seconds, workers = iter(items), [], thread_count(jobs)

    def trial() -> Iterator[Item]:
        left = _TRIED
        for item in remaining:
            yield item
            if not (left := left - is_work(item)):
                return

    def timed(item: Item) -> Result:
        start = time.thread_time()
        result = function(item)
        if is_work(item):
            seconds.append(time.thread_time() - start)
        return result

    yield from ordered_map(timed, trial(), jobs)
    is_faster = workers > 1 and len(seconds) == _TRIED and statistics.median(seconds) <= _BRIEF_SECONDS
    if not (is_faster and _is_only_thread()):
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


def _is_only_thread() -> bool:
    stop_idle_threads()
    return threading.active_count() == 1


def _begin(function: Callable[[Any], Any]) -> None:
    _inherited.append(function)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent stops its workers in good order.
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _finish_chunk(items: list[Any]) -> list[Any]:
    return list(map(_inherited[-1], items))
