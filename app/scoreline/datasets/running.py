"""Runs a pass over a data set as a Dask bag: on threads of this process, or on a cluster."""

import socket
import threading
import time
import uuid
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial, reduce
from operator import attrgetter
from typing import Any, TypeVar

import dask.bag
import dask.threaded
import numpy as np

from scoreline.core.errors import Invalid, Refusal, Unavailable
from scoreline.datasets.backend import Backend
from scoreline.datasets.refusals import detached, first_refusal

Item = TypeVar("Item")
Result = TypeVar("Result")

CONNECT_SECONDS = 2
POLL_SECONDS = 0.1
RESTART_SECONDS = 10
"""How long a pass waits for a worker to come back after the last one was lost."""

WATCHED_TASKS = 200
BATCHES_A_WRITE = 8


@dataclass(frozen=True, eq=False)
class Block:
    """What one batch sends to one bucket of a shuffle."""

    bucket: int
    start: int
    """The number of the batch's first row. A bucket's blocks are put in this order, so that sums round alike."""

    content: Any
    nbytes: int = 0

    def __sizeof__(self) -> int:
        """By this a worker knows when to move its data to disk."""
        return self.nbytes


class Step:
    """A function with a name of its own, so that Dask neither hashes what it holds nor shares it between requests."""

    def __init__(self, function: Callable[..., Any], *arguments: Any) -> None:
        self.function, self.token = partial(function, *arguments), uuid.uuid4().hex

    def __dask_tokenize__(self) -> str:
        return self.token

    def __call__(self, argument: Any) -> Any:
        with np.errstate(all="ignore"):
            return self.function(argument)


def _attempt(function: Callable[[Any], Any], argument: Any) -> Any:
    """A refusal of a row travels on as a result, so that the first bad row is reported whichever task ends first."""
    try:
        return function(argument)
    except Invalid as refusal:
        return _carried(refusal)


def _carried(refusal: Invalid) -> Invalid:
    if refusal.field == "source":
        raise refusal
    return detached(refusal)


def _combined(combine: Callable[[list[Any]], Any], parts: Iterable[Any]) -> Any:
    parts = list(parts)
    return first_refusal(parts) or _attempt(combine, parts)


def _each(function: Callable[[Any], Any], items: Iterable[Any]) -> list[Any]:
    return [_attempt(function, item) for item in items]


def _emitted(emit: Callable[[Any], Iterable[Block]], items: Iterable[Any]) -> Iterator[Block]:
    for item in items:
        try:
            with np.errstate(all="ignore"):
                yield from emit(item)
        except Invalid as refusal:
            yield Block(0, 0, _carried(refusal))


def _listed(emit: Callable[[Any], Iterable[Block]], items: Iterable[Any]) -> list[Block]:
    return list(_emitted(emit, items))


def _finished(finish: Callable[[int, list[Any]], Any], buckets: Iterable[tuple[int, list[Block]]]) -> list[Any]:
    return [
        _combined(partial(finish, bucket), (block.content for block in sorted(blocks, key=attrgetter("start"))))
        for bucket, blocks in sorted(buckets, key=lambda pair: pair[0])
    ]


class Runner(ABC):
    def __init__(self, backend: Backend) -> None:
        self.backend, self.sizes = backend, backend.sizes

    def reduce(
        self,
        stage: str,
        items: Sequence[Item],
        each: Callable[[Item], Result],
        merge: Callable[[Result, Result], Result],
    ) -> Result:
        """A result for each item, merged in a tree, in the order of the items."""
        return self._merged(stage, dask.bag.from_sequence(items, 1).map_partitions(Step(_each, each)), merge)

    def shuffle(
        self,
        stage: str,
        items: Sequence[Item],
        emit: Callable[[Item], Iterable[Block]],
        finish: Callable[[int, list[Any]], Result],
        merge: Callable[[Result, Result], Result],
        buckets: int,
        size: int,
    ) -> Result:
        """A result for each bucket, from the contents of its blocks, which hold about `size` bytes in all."""
        bag, bucket = dask.bag.from_sequence(items, 1), attrgetter("bucket")
        if self._holds(size):
            # Dask makes as many partitions as it is given, and one huge row group is one item.
            spare = [dask.bag.from_sequence([])] * (buckets // 2 - len(items))
            groups = dask.bag.concat([bag.map_partitions(Step(_listed, emit)), *spare]).groupby(bucket, shuffle="tasks")
        else:
            groups = bag.map_partitions(Step(_emitted, emit)).groupby(
                bucket, npartitions=2 * buckets, blocksize=BATCHES_A_WRITE * buckets, shuffle="disk"
            )
        return self._merged(stage, groups.map_partitions(Step(_finished, finish)), merge)

    def _merged(self, stage: str, bag: Any, merge: Callable[[Result, Result], Result]) -> Result:
        step = Step(_combined, partial(reduce, merge))
        merged = bag.reduction(step, step)
        graph = merged.__dask_optimize__(merged.__dask_graph__(), [merged.key])
        report = partial(self.backend.report, stage)
        report(0, len(graph))
        result: Result | Invalid = self._compute(graph, merged.key, report)
        if isinstance(result, Invalid):
            raise detached(result)
        report(len(graph), len(graph))
        return result

    @abstractmethod
    def _holds(self, size: int) -> bool:
        """Whether a shuffle of this many bytes is passed from task to task, and not through temporary files."""

    @abstractmethod
    def _compute(self, graph: Any, key: Any, report: Callable[[int, int], None]) -> Any: ...


class InProcess(Runner):
    def _holds(self, size: int) -> bool:
        return size <= self.sizes.held_bytes

    def _compute(self, graph: Any, key: Any, report: Callable[[int, int], None]) -> Any:
        def after_task(key: Any, result: Any, graph: Any, state: Any, worker: Any) -> None:
            done = len(state["finished"])
            report(done * total // (done + sum(len(state[name]) for name in ("ready", "waiting", "running"))), total)

        total = len(graph)
        held: dict[Any, Any] = {}
        pool = ThreadPoolExecutor(self.backend.threads, "source")
        callbacks = [(None, None, None, after_task, None)]
        try:
            return dask.threaded.get(graph, key, cache=held, pool=pool, callbacks=callbacks)
        except OSError:
            detail = "The shuffle is too large for the server's memory, and its temporary folder is full or closed."
            raise Unavailable("no_space", f"{detail} Name fewer files, or give TMPDIR more room.") from None
        finally:
            pool.shutdown()
            # After a failure, its traceback would keep the blocks in memory or on disk until a full collection.
            # The store on disk is partd's, which is not named because importing it would import pandas.
            for store in (each for each in held.values() if hasattr(each, "drop")):
                store.drop()
            held.clear()


class OnCluster(Runner):
    def __init__(self, backend: Backend, client: Any) -> None:
        super().__init__(backend)
        self.client = client

    def _holds(self, size: int) -> bool:
        """Workers move what they cannot hold to their own disks."""
        return True

    def _compute(self, graph: Any, key: Any, report: Callable[[int, int], None]) -> Any:
        from distributed import KilledWorker

        client, keys = self.client, [key, *list(graph)[:: len(graph) // WATCHED_TASKS + 1]]
        try:
            future, is_done = client.get(graph, key, sync=False), threading.Event()
            future.add_done_callback(lambda _: is_done.set())
            while not is_done.wait(POLL_SECONDS):
                if client.status != "running":
                    raise CancelledError
                _wait_for_a_worker(client, RESTART_SECONDS)
                states = client.sync(client.scheduler.get_task_status, keys=keys, callback_timeout=10 * CONNECT_SECONDS)
                if states[key]:
                    done = sum(state in ("memory", "released", None) for state in states.values())
                    report(done * len(graph) // len(states), len(graph))
            return future.result()
        except KilledWorker:
            raise _unavailable("Several workers died on one task. They may need more memory.") from None
        except (OSError, CancelledError):
            raise _unavailable("The connection to the Dask cluster was lost.") from None


@contextmanager
def runner_at(backend: Backend) -> Iterator[Runner]:
    """Each request has a client of its own, and when that closes the scheduler drops the request's tasks."""
    if backend.scheduler is None:
        yield InProcess(backend)
        return
    with ExitStack() as stack:
        try:
            client = stack.enter_context(_connect(backend.scheduler))
            _wait_for_a_worker(client, CONNECT_SECONDS)
        except (OSError, ValueError):
            raise _unavailable("The Dask scheduler cannot be reached.") from None
        yield OnCluster(backend, client)


def _connect(address: str) -> Any:
    from distributed import Client
    from distributed.comm.addressing import get_address_host_port

    # A client would go on trying a closed port until its time was up, while the request held a slot.
    socket.create_connection(get_address_host_port(address), CONNECT_SECONDS).close()
    return Client(address, timeout=CONNECT_SECONDS, set_as_default=False)


def _wait_for_a_worker(client: Any, seconds: float) -> None:
    deadline = time.monotonic() + seconds
    while not client.nthreads():
        if time.monotonic() > deadline:
            raise _unavailable("The Dask cluster has no workers.")
        time.sleep(POLL_SECONDS)


def _unavailable(cause: str) -> Refusal:
    return Unavailable("cluster_unavailable", f"{cause} Try again later; requests without source are not affected.")
