"""Running tasks on this machine's threads or on a Dask cluster, through one map."""

import pickle
import time
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import CancelledError
from itertools import islice
from typing import Any, TypeVar

from covcascade import __version__
from covcascade.errors import InputError, import_extra
from covcascade.parallel import ordered_map

Item = TypeVar("Item")
Result = TypeVar("Result")

_PATIENCE_SECONDS, _POLL_SECONDS = 10, 1
_FEWEST_IN_FLIGHT, _MOST_IN_FLIGHT = 8, 512


def map_tasks(
    function: Callable[[Item], Result],
    items: Iterable[Item],
    jobs: int | None = None,
    scheduler: str | None = None,
    in_order: bool = True,
) -> Generator[Result, None, None]:
    """Yield `function(item)` for each item, lazily and in order.

    With a Dask `scheduler` address the calls run on its workers, so `function` and the items must
    pickle. The tasks of a worker that dies run again on another. Without `in_order`, a cluster gets
    all the items at once, and each result comes as soon as it is ready.

    >>> list(map_tasks(abs, [-1, -2]))
    [1, 2]
    """
    if scheduler is None:
        yield from ordered_map(function, items, jobs)
        return
    distributed = import_extra("distributed", "cluster")
    try:
        # A client that meets a malformed address hangs when it is discarded.
        distributed.comm.get_address_host_port(scheduler)
        client = distributed.Client(scheduler, timeout=_PATIENCE_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"{scheduler}: cannot reach a Dask scheduler there: {error}") from error
    with client:
        try:
            yield from _map_on_cluster(client, function, items, in_order)
        except (_ClusterError, ImportError) as error:
            raise InputError(f"{scheduler}: {error}") from error
        except (distributed.KilledWorker, CancelledError, distributed.comm.CommClosedError) as error:
            reason = " ".join(str(error).split())
            raise InputError(f"{scheduler}: the cluster gave up on a task: {reason}") from error


class _ClusterError(Exception):
    """What is wrong with a cluster, to follow its address."""


def _map_on_cluster(
    client: Any, function: Callable[[Item], Result], items: Iterable[Item], in_order: bool
) -> Iterator[Result]:
    complaint, load, call = _remote_functions(__version__)
    if problem := client.run_on_scheduler(complaint):
        raise _ClusterError(f"the scheduler {problem}")
    _await_worker(client, "it has no workers")
    for worker, problem in client.run(complaint, on_error="ignore").items():
        if problem:
            raise _ClusterError(f"the worker at {worker} {problem}")
    # Sent once, as a task: scattered data would be lost with the worker that held it.
    shared = client.submit(load, pickle.dumps(function), pure=False)
    # Pickled, so that Dask doesn't search an item for things that look like its own tasks.
    futures = (client.submit(call, shared, pickle.dumps(item), pure=False) for item in items)
    in_flight = min(max(2 * sum(client.nthreads().values()), _FEWEST_IN_FLIGHT), _MOST_IN_FLIGHT)
    waiting = list(islice(futures, in_flight if in_order else None))
    while waiting:
        try:
            future = _first_done(waiting[:1] if in_order else waiting)
            result = future.result(_PATIENCE_SECONDS)  # Its worker may have died since.
        except TimeoutError:
            _await_worker(client, "it has no workers left")
            continue
        waiting.remove(future)
        waiting += islice(futures, 1)
        yield result


def _first_done(futures: list[Any]) -> Any:
    """Dask's own `wait` needs a default client, which would be the whole program's."""
    deadline = time.monotonic() + _POLL_SECONDS
    while time.monotonic() < deadline:
        for future in futures:
            if future.done():
                return future
        time.sleep(0.002)
    raise TimeoutError


def _await_worker(client: Any, problem: str) -> None:
    try:
        client.wait_for_workers(1, timeout=_PATIENCE_SECONDS)
    except TimeoutError:
        raise _ClusterError(f"{problem}; start some with `dask worker`") from None


def _remote_functions(version: str) -> tuple[Callable[..., Any], ...]:
    """Nested functions travel by value, and so run on a machine that lacks covcascade."""

    def complaint() -> str:
        try:
            from covcascade import __version__ as installed
        except Exception as error:
            return f"cannot import covcascade ({error}): install version {version} there"
        return "" if installed == version else f"has covcascade {installed}: install version {version} there"

    def call(function: Callable[[Any], Any], pickled: bytes) -> Any:
        if problem := complaint():  # A worker may join after the others were checked.
            raise ImportError(f"a worker {problem}")
        return function(pickle.loads(pickled))

    return complaint, lambda pickled: call(lambda function: function, pickled), call
