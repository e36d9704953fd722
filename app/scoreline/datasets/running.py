"""Runs a pass on the threads of one machine."""

import gc
import pickle
import tempfile
import threading
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Any, Generic, NamedTuple, TypeAlias, TypeVar

import numpy as np

from scoreline.core.errors import Unavailable
from scoreline.datasets.backend import Backend

NEVER = 1 << 30
BATCH_COPIES = 2
"""Each thread takes this many batches' worth of `held_bytes`, so a small memory gets fewer threads."""

Item = TypeVar("Item")
Result = TypeVar("Result")
Merge: TypeAlias = Callable[[Result, Result], Result]


@dataclass(frozen=True, order=True)
class Shipment:
    """What one batch sends to one bucket of a shuffle."""

    bucket: int
    start: int
    """The number of the batch's first row. A bucket's blocks are put in this order, so that sums round alike."""

    content: Any = field(compare=False)
    nbytes: int = 0
    offset: int | None = None
    """Where the content lies instead, if it was written to a file."""

    def __sizeof__(self) -> int:
        """By this a Dask worker knows when to move its data to disk."""
        return self.nbytes


@contextmanager
def without_full_collections() -> Iterator[None]:
    """The summaries of many groups form no cycles, yet each full garbage collection would walk them all."""
    young, middle, old = gc.get_threshold()
    gc.set_threshold(young, middle, NEVER)
    try:
        yield
    finally:
        # Of several requests at once, only the first saw the real threshold.
        if old != NEVER:
            gc.set_threshold(young, middle, old)


class Shuffle(NamedTuple, Generic[Result]):
    emit: Callable[[Any], Iterable[Shipment]]
    """What an item sends."""

    finish: Callable[[list[Any]], Result]
    """The result of one bucket, from the contents of its blocks."""

    buckets: int
    """About how many there are."""


@dataclass
class Runner:
    """Of several refusals, that of the first item or bucket is raised, whichever task ends first."""

    backend: Backend

    def reduce(self, stage: str, items: Sequence[Item], each: Callable[[Item], Result], merge: Merge[Result]) -> Result:
        """A result for each item, merged in the order of the items."""
        return reduce(merge, self._map(each, items, lambda done: self.backend.report(stage, done, len(items))))

    def shuffle(self, stage: str, items: Sequence[Item], shuffle: Shuffle[Result], merge: Merge[Result]) -> Result:
        """Blocks are held while there is room, and the others are written to a file that ends with the process."""
        buckets = defaultdict[int, list[Shipment]](list)
        room = self.backend.sizes.held_bytes
        lock = threading.Lock()

        def send(item: Item) -> None:
            nonlocal room
            for block in shuffle.emit(item):
                with lock:
                    room -= block.nbytes
                    if room < 0:
                        offset = file.tell()
                        pickle.dump(block.content, file, pickle.HIGHEST_PROTOCOL)
                        block = replace(block, content=None, offset=offset)
                    buckets[block.bucket].append(block)

        def content(block: Shipment) -> Any:
            if block.offset is None:
                return block.content
            with lock:
                file.seek(block.offset)
                return pickle.load(file)

        def finish(bucket: int) -> Result:
            return shuffle.finish(list(map(content, sorted(buckets.pop(bucket)))))

        def report(done: int) -> None:
            self.backend.report(stage, done, len(items) + shuffle.buckets)

        try:
            # It takes to the disk only when it is first written to.
            with tempfile.SpooledTemporaryFile(1) as file:
                list(self._map(send, items, report))
                filled = sorted(buckets)
                finished = self._map(finish, filled, lambda n: report(len(items) + shuffle.buckets * n // len(filled)))
                return reduce(merge, finished)
        except OSError:
            detail = "The shuffle is too large for the memory, and the temporary folder is full or closed."
            raise Unavailable("no_space", f"{detail} Name fewer files, or give TMPDIR more room.") from None

    def _map(
        self, each: Callable[[Item], Result], items: Sequence[Item], report: Callable[[int], None]
    ) -> Iterator[Result]:
        """Only a few tasks run ahead of the caller, so that results do not pile up."""
        sizes = self.backend.sizes
        threads = min(self.backend.threads, sizes.held_bytes // (BATCH_COPIES * 8 * sizes.batch_values) or 1)
        running: deque[Future[Result]] = deque()
        pool = ThreadPoolExecutor(threads, "source", np.seterr, ("ignore",))
        try:
            for done in range(len(items)):
                report(done)
                running += (pool.submit(each, item) for item in items[done + len(running) : done + 2 * threads])
                yield running.popleft().result()
            report(len(items))
        finally:
            pool.shutdown(cancel_futures=True)
