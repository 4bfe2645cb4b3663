"""Running tasks on this machine's threads or on a Dask cluster, through one map."""

import pickle
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import CancelledError
from typing import Any, TypeVar

from covcascade.errors import InputError, import_extra
from covcascade.parallel import ordered_map

Item = TypeVar("Item")
Result = TypeVar("Result")

_CONNECT_SECONDS = 10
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
    """
    if scheduler is None:
        yield from ordered_map(function, items, jobs)
        return
    distributed = import_extra("distributed", "cluster")
    try:
        # A client that meets a malformed address hangs when it is discarded.
        distributed.comm.get_address_host_port(scheduler)
        client = distributed.Client(scheduler, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"{scheduler}: cannot reach a Dask scheduler there: {error}") from error
    with client:
        try:
            client.wait_for_workers(1, timeout=_CONNECT_SECONDS)
        except TimeoutError:
            raise InputError(f"{scheduler}: it has no workers; start some with `dask worker`") from None
        threads = sum(client.nthreads().values())
        # Sent once, as a task: scattered data would be lost with the worker that held it.
        shared = client.submit(pickle.loads, pickle.dumps(function), pure=False)

        def submit(item: Item) -> Any:
            return client.submit(_call, shared, pickle.dumps(item), pure=False)

        def result_of(future: Any) -> Result:
            try:
                return future.result()
            except (distributed.KilledWorker, CancelledError) as error:
                reason = " ".join(str(error).split())
                raise InputError(f"{scheduler}: the cluster gave up on a task: {reason}") from error

        if in_order:
            in_flight = min(max(2 * threads, _FEWEST_IN_FLIGHT), _MOST_IN_FLIGHT)
            yield from ordered_map(lambda item: result_of(submit(item)), items, in_flight)
        else:
            yield from map(result_of, distributed.as_completed(list(map(submit, items)), loop=client.loop))


def _call(function: Callable[[Item], Result], pickled_item: bytes) -> Result:
    # Pickled, so that Dask doesn't search the item for things that look like its own tasks.
    return function(pickle.loads(pickled_item))
