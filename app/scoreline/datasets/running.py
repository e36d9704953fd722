"""The two ways to run a pass, and how the threads of one machine do so."""

import gc
import pickle
import tempfile
import threading
from abc import ABC, abstractmethod
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from functools import reduce
from operator import attrgetter
from typing import IO, Any, TypeAlias, TypeVar

import numpy as np

from scoreline.core.errors import Unavailable
from scoreline.datasets.backend import Backend

NEVER = 1 << 30
BATCH_COPIES = 2
"""Each thread takes this many batches' worth of `held_bytes`, so a small memory gets fewer threads."""

Item = TypeVar("Item")
Result = TypeVar("Result")
Merge: TypeAlias = Callable[[Result, Result], Result]


@dataclass(frozen=True, eq=False)
class Shipment:
    """What one batch sends to one bucket of a shuffle."""

    bucket: int
    start: int
    """The number of the batch's first row. A bucket's blocks are put in this order, so that sums round alike."""

    content: Any
    nbytes: int = 0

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


class Runner(ABC):
    """Of several refusals, that of the first item or bucket is raised, whichever task ends first."""

    def __init__(self, backend: Backend) -> None:
        self.backend = backend

    @abstractmethod
    def reduce(self, stage: str, items: Sequence[Item], each: Callable[[Item], Result], merge: Merge[Result]) -> Result:
        """A result for each item, merged in the order of the items."""

    @abstractmethod
    def shuffle(
        self,
        stage: str,
        items: Sequence[Item],
        emit: Callable[[Item], Iterable[Shipment]],
        finish: Callable[[int, list[Any]], Result],
        merge: Merge[Result],
        buckets: int,
    ) -> Result:
        """A result for each of about so many `buckets`, from the contents of its blocks."""


class Threads(Runner):
    def reduce(self, stage: str, items: Sequence[Item], each: Callable[[Item], Result], merge: Merge[Result]) -> Result:
        self.backend.report(stage, 0, len(items))
        return self._merged(items, each, merge, lambda done: self.backend.report(stage, done, len(items)))

    def shuffle(
        self,
        stage: str,
        items: Sequence[Item],
        emit: Callable[[Item], Iterable[Shipment]],
        finish: Callable[[int, list[Any]], Result],
        merge: Merge[Result],
        buckets: int,
    ) -> Result:
        def report(done: int) -> None:
            self.backend.report(stage, done, len(items) + buckets)

        report(0)
        try:
            with closing(_Buckets(self.backend.sizes.held_bytes)) as store:
                self._merged(items, lambda item: store.extend(emit(item)), lambda *_: None, report)
                filled = sorted(store.blocks)
                return self._merged(
                    filled,
                    lambda bucket: finish(bucket, store.pop(bucket)),
                    merge,
                    lambda done: report(len(items) + buckets * done // len(filled)),
                )
        except OSError:
            detail = "The shuffle is too large for the memory, and the temporary folder is full or closed."
            raise Unavailable("no_space", f"{detail} Name fewer files, or give TMPDIR more room.") from None

    def _merged(
        self, items: Sequence[Item], each: Callable[[Item], Result], merge: Merge[Result], report: Callable[[int], None]
    ) -> Result:
        """Only a few tasks run ahead of the merging, so that results do not pile up."""
        sizes = self.backend.sizes
        threads = min(self.backend.threads, sizes.held_bytes // (BATCH_COPIES * 8 * sizes.batch_values) or 1)
        pool = ThreadPoolExecutor(threads, "source", np.seterr, ("ignore",))

        def results() -> Iterator[Result]:
            running: deque[Future[Result]] = deque()
            for done in range(len(items)):
                running += (pool.submit(each, item) for item in items[done + len(running) : done + 2 * threads])
                yield running.popleft().result()
                report(done + 1)

        try:
            return reduce(merge, results())
        finally:
            pool.shutdown(cancel_futures=True)


class _Buckets:
    """Holds blocks while there is room, and writes the others to a file that ends with the process."""

    def __init__(self, room: int) -> None:
        self.blocks = defaultdict[int, list[Shipment]](list)
        self._room = room
        self._file: IO[bytes] | None = None
        self._offsets: dict[Shipment, int] = {}
        self._lock = threading.Lock()

    def extend(self, blocks: Iterable[Shipment]) -> None:
        for block in blocks:
            with self._lock:
                self._room -= block.nbytes
                self.blocks[block.bucket].append(block if self._room >= 0 else self._written(block))

    def pop(self, bucket: int) -> list[Any]:
        with self._lock:
            return [self._content(block) for block in sorted(self.blocks.pop(bucket), key=attrgetter("start"))]

    def close(self) -> None:
        self.blocks.clear()
        if self._file:
            self._file.close()

    def _written(self, block: Shipment) -> Shipment:
        self._file = self._file or tempfile.TemporaryFile()  # noqa: SIM115
        stub = replace(block, content=None)
        self._offsets[stub] = self._file.tell()
        pickle.dump(block.content, self._file, pickle.HIGHEST_PROTOCOL)
        return stub

    def _content(self, block: Shipment) -> Any:
        if self._file is None or block not in self._offsets:
            return block.content
        self._file.seek(self._offsets[block])
        return pickle.load(self._file)
