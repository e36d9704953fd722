"""Spreads the parts of one large job over the cores. NumPy lets go of the interpreter while it works."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import copy_context
from typing import TypeVar

Part = TypeVar("Part")
Done = TypeVar("Done")

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
THREADS = min(CORES, 4)
FEWEST_ROWS = 200_000


def in_order(function: Callable[[Part], Done], parts: Iterable[Part], rows: int) -> Iterator[Done]:
    """As `map`, with a few parts under way at a time."""
    if rows < FEWEST_ROWS or THREADS == 1:
        yield from map(function, parts)
        return
    running: deque[Future[Done]] = deque()
    with ThreadPoolExecutor(THREADS) as pool:
        for part in parts:
            running.append(pool.submit(copy_context().run, function, part))
            if len(running) > THREADS:
                yield running.popleft().result()
        yield from (future.result() for future in running)
