"""Runs a pass as a Dask bag, on a cluster."""

import socket
import time
import uuid
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial, reduce
from operator import attrgetter
from typing import Any

import dask.bag
import numpy as np
from distributed import Client, KilledWorker
from distributed.comm.addressing import get_address_host_port

from scoreline.core.errors import Unavailable
from scoreline.datasets.backend import Backend
from scoreline.datasets.running import Item, Merge, Result, Runner, Shipment, Shuffle

CONNECT_SECONDS = 2
POLL_SECONDS = 0.1
RESTART_SECONDS = 10
"""How long a pass waits for a worker to come back after the last one was lost."""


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


def _each(function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    return list(map(function, items))


def _emitted(emit: Callable[[Item], Iterable[Shipment]], items: Iterable[Item]) -> list[Shipment]:
    return [block for item in items for block in emit(item)]


def _finished(finish: Callable[[list[Any]], Result], buckets: Iterable[tuple[int, list[Shipment]]]) -> list[Result]:
    return [finish([block.content for block in sorted(blocks)]) for _, blocks in sorted(buckets)]


@dataclass
class Cluster(Runner):
    client: Any

    def reduce(self, stage: str, items: Sequence[Item], each: Callable[[Item], Result], merge: Merge[Result]) -> Result:
        return self._merged(stage, merge, dask.bag.from_sequence(items, 1).map_partitions(Step(_each, each)))

    def shuffle(self, stage: str, items: Sequence[Item], shuffle: Shuffle[Result], merge: Merge[Result]) -> Result:
        blocks = dask.bag.from_sequence(items, 1).map_partitions(Step(_emitted, shuffle.emit))
        # Dask makes as many partitions as it is given, and one huge row group is one item.
        spare = [dask.bag.from_sequence([])] * (shuffle.buckets // 2 - len(items))
        groups = dask.bag.concat([blocks, *spare]).groupby(attrgetter("bucket"), shuffle="tasks")
        return self._merged(stage, merge, blocks, groups.map_partitions(Step(_finished, shuffle.finish)))

    def _merged(self, stage: str, merge: Merge[Result], *bags: dask.bag.Bag) -> Result:
        """The results of the last bag. The tasks of all are awaited in order, so the first refusal is that raised."""
        step = Step(reduce, merge)
        merged = bags[-1].reduction(step, step)
        keys = [*(key for bag in bags for key in bag.__dask_keys__()), merged.key]
        graph = merged.__dask_optimize__(merged.__dask_graph__(), keys)
        try:
            # Each result is dropped from the cluster once its future has left this queue.
            waiting = deque(self.client.get(graph, keys, sync=False))
            for done in range(len(keys)):
                self.backend.report(stage, done, len(keys))
                self._await(future := waiting.popleft())
            result: Result = future.result()
        except KilledWorker:
            raise _unavailable("Several workers died on one task. They may need more memory.") from None
        except (OSError, CancelledError):
            raise _unavailable("The connection to the Dask cluster was lost.") from None
        self.backend.report(stage, len(keys), len(keys))
        return result

    def _await(self, future: Any) -> None:
        while not future.done():
            if self.client.status != "running":
                raise CancelledError
            try:
                future.exception(POLL_SECONDS)
            except TimeoutError:
                _wait_for_a_worker(self.client, RESTART_SECONDS)
        if future.status == "error":
            future.result()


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
