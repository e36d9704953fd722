"""Runs a pass as a Dask bag, on a cluster."""

import socket
import threading
import time
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager
from functools import partial, reduce
from operator import attrgetter, itemgetter
from typing import Any

import dask.bag
import numpy as np
from distributed import Client, KilledWorker
from distributed.comm.addressing import get_address_host_port

from scoreline.core.errors import Invalid, Unavailable
from scoreline.datasets.backend import Backend
from scoreline.datasets.running import Item, Merge, Result, Runner, Shipment

CONNECT_SECONDS = 2
POLL_SECONDS = 0.1
RESTART_SECONDS = 10
"""How long a pass waits for a worker to come back after the last one was lost."""

WATCHED_TASKS = 200


class Step:
    """A function with a name of its own, so that Dask neither hashes what it holds nor shares it between requests."""

    def __init__(self, function: Callable[..., Any], *arguments: Any) -> None:
        self.function = partial(function, *arguments)
        self.token = uuid.uuid4().hex

    def __dask_tokenize__(self) -> str:
        return self.token

    @np.errstate(all="ignore")
    def __call__(self, argument: Any) -> Any:
        return self.function(argument)


def _attempt(function: Callable[[Any], Any], argument: Any) -> Any:
    """A refusal of a row travels on as a result, so that the first bad row is reported whichever task ends first."""
    try:
        return function(argument)
    except Invalid as refusal:
        if refusal.field == "source":
            raise
        return refusal.with_traceback(None)


def _combined(combine: Callable[[list[Any]], Any], parts: Iterable[Any]) -> Any:
    parts = list(parts)
    return next((part for part in parts if isinstance(part, Invalid)), None) or _attempt(combine, parts)


def _each(function: Callable[[Any], Any], items: Iterable[Any]) -> list[Any]:
    return [_attempt(function, item) for item in items]


def _emitted(emit: Callable[[Any], Iterable[Shipment]], items: Iterable[Any]) -> list[Shipment]:
    blocks = _attempt(list, (block for item in items for block in emit(item)))
    return [Shipment(0, blocks.index or 0, blocks)] if isinstance(blocks, Invalid) else blocks


def _finished(finish: Callable[[int, list[Any]], Any], buckets: Iterable[tuple[int, list[Shipment]]]) -> list[Any]:
    return [
        _combined(partial(finish, bucket), (block.content for block in sorted(blocks, key=attrgetter("start"))))
        for bucket, blocks in sorted(buckets, key=itemgetter(0))
    ]


class Cluster(Runner):
    def __init__(self, backend: Backend, client: Any) -> None:
        super().__init__(backend)
        self.client = client

    def reduce(self, stage: str, items: Sequence[Item], each: Callable[[Item], Result], merge: Merge[Result]) -> Result:
        return self._merged(stage, dask.bag.from_sequence(items, 1).map_partitions(Step(_each, each)), merge)

    def shuffle(
        self,
        stage: str,
        items: Sequence[Item],
        emit: Callable[[Item], Iterable[Shipment]],
        finish: Callable[[int, list[Any]], Result],
        merge: Merge[Result],
        buckets: int,
    ) -> Result:
        blocks = dask.bag.from_sequence(items, 1).map_partitions(Step(_emitted, emit))
        # Dask makes as many partitions as it is given, and one huge row group is one item.
        spare = [dask.bag.from_sequence([])] * (buckets // 2 - len(items))
        groups = dask.bag.concat([blocks, *spare]).groupby(attrgetter("bucket"), shuffle="tasks")
        return self._merged(stage, groups.map_partitions(Step(_finished, finish)), merge)

    def _merged(self, stage: str, bag: dask.bag.Bag, merge: Merge[Result]) -> Result:
        step = Step(_combined, partial(reduce, merge))
        merged = bag.reduction(step, step)
        graph = merged.__dask_optimize__(merged.__dask_graph__(), [merged.key])
        self.backend.report(stage, 0, len(graph))
        try:
            result: Result | Invalid = self._watched(stage, graph, merged.key)
        except KilledWorker:
            raise _unavailable("Several workers died on one task. They may need more memory.") from None
        except (OSError, CancelledError):
            raise _unavailable("The connection to the Dask cluster was lost.") from None
        if isinstance(result, Invalid):
            raise result
        self.backend.report(stage, len(graph), len(graph))
        return result

    def _watched(self, stage: str, graph: Any, key: Any) -> Any:
        client = self.client
        keys = [key, *list(graph)[:: len(graph) // WATCHED_TASKS + 1]]
        is_done = threading.Event()
        future = client.get(graph, key, sync=False)
        future.add_done_callback(lambda _: is_done.set())
        while not is_done.wait(POLL_SECONDS):
            if client.status != "running":
                raise CancelledError
            _wait_for_a_worker(client, RESTART_SECONDS)
            states = client.sync(client.scheduler.get_task_status, keys=keys, callback_timeout=10 * CONNECT_SECONDS)
            if states[key]:
                done = sum(state in ("memory", "released", None) for state in states.values())
                self.backend.report(stage, done * len(graph) // len(states), len(graph))
        return future.result()


@contextmanager
def connected(address: str, backend: Backend) -> Iterator[Runner]:
    """Each request has a client of its own, and when that closes the scheduler drops the request's tasks."""
    with ExitStack() as stack:
        try:
            # A client would go on trying a closed port until its time was up.
            socket.create_connection(get_address_host_port(address), CONNECT_SECONDS).close()
            client = stack.enter_context(Client(address, timeout=CONNECT_SECONDS, set_as_default=False))
            _wait_for_a_worker(client, CONNECT_SECONDS)
        except (OSError, ValueError):
            raise _unavailable("The Dask scheduler cannot be reached.") from None
        yield Cluster(backend, client)


def _wait_for_a_worker(client: Client, seconds: float) -> None:
    deadline = time.monotonic() + seconds
    while not client.nthreads():
        if time.monotonic() > deadline:
            raise _unavailable("The Dask cluster has no workers.")
        time.sleep(POLL_SECONDS)


def _unavailable(cause: str) -> Unavailable:
    return Unavailable("cluster_unavailable", f"{cause} Try again later; requests without source are not affected.")
