"""Timing rivals in turn, so that a change in the machine's load falls on all of them."""

import time
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import TypeVar

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.peers.interface import Runner

Key = TypeVar("Key")


def best_seconds(
    tasks: Mapping[Key, Callable[[], object]], repeats: int, clock: Callable[[], float]
) -> dict[Key, float]:
    """Each task's shortest time, after one round to warm up."""
    times: dict[Key, list[float]] = {key: [] for key in tasks}
    for _ in range(1 + repeats):
        for key, task in tasks.items():
            start = clock()
            task()
            times[key].append(clock() - start)
    return {key: min(seconds[1:]) for key, seconds in times.items()}


def milliseconds_an_image(
    runners: Mapping[Key, Runner], images: Sequence[np.ndarray], repeats: int
) -> dict[Key, float]:
    """CPU time, taken over whole passes because that clock ticks coarsely on some systems."""
    passes = {
        key: partial(_detect_all, runner, [runner.prepare(image) for image in images])
        for key, runner in runners.items()
    }
    with threadpool_limits(1):
        seconds = best_seconds(passes, repeats, time.process_time)
    return {key: 1000 * total / len(images) for key, total in seconds.items()}


def _detect_all(runner: Runner, images: Sequence[np.ndarray]) -> None:
    for image in images:
        runner.detect(image)
