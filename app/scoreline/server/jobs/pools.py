"""A resource that requests share, with a bounded queue. Only the event loop's thread may touch it."""

import asyncio
from collections import deque
from dataclasses import dataclass
from typing import Self

from scoreline.core.errors import Unavailable
from scoreline.server import monitoring


class Pool:
    def __init__(self, name: str, capacity: int, queue_length: int, queue_seconds: float) -> None:
        self.capacity, self.queue_length, self.queue_seconds = capacity, queue_length, queue_seconds
        self.used = 0
        self.queue: deque[Waiter] = deque()
        self._used_gauge, self._queue_gauge = monitoring.POOL_USED.labels(name), monitoring.QUEUE.labels(name)
        monitoring.POOL_CAPACITY.labels(name).set(capacity)

    def fits(self, claim: "Claim", size: int) -> bool:
        return self.used - claim.size + size <= self.capacity

    def assign(self, claim: "Claim", size: int) -> None:
        self.used += size - claim.size
        claim.size = size
        self._used_gauge.set(self.used)

    def serve_queue(self) -> None:
        """Strictly in order, so that a stream of modest requests cannot starve a large one."""
        while self.queue and self.fits(self.queue[0].claim, self.queue[0].size):
            waiter = self.queue.popleft()
            self.assign(waiter.claim, waiter.size)
            waiter.served.set()
        self._queue_gauge.set(len(self.queue))


@dataclass(eq=False)
class Claim:
    """One request's share of a pool, given back at the end of a `with` block."""

    pool: Pool
    size: int = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.shrink_to(0)

    def shrink_to(self, size: int) -> None:
        if size < self.size:
            self.pool.assign(self, size)
            self.pool.serve_queue()

    def grow_at_once(self, size: int) -> bool:
        """A claim that holds something passes the queue, because finishing it is what frees the pool."""
        if size > self.size and (self.size or not self.pool.queue) and self.pool.fits(self, size):
            self.pool.assign(self, size)
        return size <= self.size

    async def grow_to(self, size: int) -> None:
        pool = self.pool
        if self.grow_at_once(size):
            return
        # What waiters hold is never given back while they wait, so a claim that needs it would wait in vain.
        stuck = sum(waiter.claim.size for waiter in pool.queue) if self.size else 0
        if len(pool.queue) >= pool.queue_length or stuck + size > pool.capacity:
            raise Unavailable("busy", "The server is busy and its queue is full. Try again shortly.")
        waiter = Waiter(self, size, asyncio.Event())
        pool.queue.insert(0 if self.size else len(pool.queue), waiter)
        pool.serve_queue()
        try:
            async with asyncio.timeout(pool.queue_seconds):
                await waiter.served.wait()
        except TimeoutError:
            detail = f"The server is busy, and a request waits at most {pool.queue_seconds:g} s. Try again shortly."
            raise Unavailable("busy", detail) from None
        finally:
            if not waiter.served.is_set():
                pool.queue.remove(waiter)
                pool.serve_queue()


@dataclass(eq=False)
class Waiter:
    claim: Claim
    size: int
    served: asyncio.Event
