"""Spreading work over threads. The kernels release the GIL, so threads use every core."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable, Sized
from concurrent.futures import Executor, Future, ThreadPoolExecutor, wait
from functools import cache
from typing import TypeVar

from covcascade.errors import InputError

Item = TypeVar("Item")
Result = TypeVar("Result")

_idle_pools: dict[int, ThreadPoolExecutor] = {}
"""By their number of threads. Starting threads takes as long as searching a small image."""
if hasattr(os, "register_at_fork"):  # A forked process has none of the threads.
    os.register_at_fork(after_in_child=_idle_pools.clear)


@cache
def _usable_cores() -> int:
    from joblib import cpu_count  # Knows of affinity masks and container quotas.

    return cpu_count()


def thread_count(jobs: int | None) -> int:
    """The threads that `jobs` asks for: None and -1 mean one a core."""
    if jobs is None or jobs == -1:
        return _usable_cores()
    if jobs < 1:
        raise InputError(f"jobs must be at least 1, not {jobs}")
    return jobs


def ordered_map(
    function: Callable[[Item], Result], items: Iterable[Item], jobs: int | None
) -> Generator[Result, None, None]:
    """Like `map`, on threads, with at most a few results waiting for each thread."""
    threads = thread_count(jobs)
    if threads == 1 or (isinstance(items, Sized) and len(items) < 2):
        yield from map(function, items)
        return
    pool = _idle_pools.pop(threads, None) or ThreadPoolExecutor(threads)
    try:
        yield from map_on(pool, function, items, 2 * threads)
    finally:
        _idle_pools.clear()
        _idle_pools[threads] = pool


def stop_idle_threads() -> None:
    """End the threads that are kept for the next map, as a process must before it forks."""
    while _idle_pools:
        _idle_pools.popitem()[1].shutdown()


def map_on(
    pool: Executor, function: Callable[[Item], Result], items: Iterable[Item], ahead: int
) -> Generator[Result, None, None]:
    """Like `map`, at most `ahead` items in advance. No call goes on after the generator is closed."""
    waiting: deque[Future[Result]] = deque()
    try:
        for item in items:
            waiting.append(pool.submit(function, item))
            if len(waiting) > ahead:
                yield waiting[0].result()
                waiting.popleft()
        while waiting:
            yield waiting[0].result()
            waiting.popleft()
    finally:
        wait([future for future in waiting if not future.cancel()])


def spans(count: int, size: int) -> list[slice]:
    """Consecutive slices of at most `size` that cover `count` items."""
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]
