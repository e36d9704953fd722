"""A resource that requests share, with a bounded queue. Only the event loop's thread may touch it."""

import asyncio
from collections import deque
from dataclasses import dataclass
from typing import NamedTuple, Self

from scoreline.core.errors import Unavailable
from scoreline.server.monitoring import POOL_CAPACITY, POOL_USED, QUEUE, series


@dataclass(eq=False)
class Pool:
    name: str
    capacity: int
    queue_length: int
    queue_seconds: float
    used: int = 0

    def __post_init__(self) -> None:
        self.queue = deque[Waiter]()
        POOL_CAPACITY.labels(self.name).set(self.capacity)
        self._publish()

    def assign(self, claim: "Claim", size: int) -> bool:
        """Whether there was room."""
        if self.used - claim.size + size > self.capacity:
            return False
        self.used += size - claim.size
        claim.size = size
        self._publish()
        return True

    def serve_queue(self) -> None:
        """Strictly in order, so that a stream of modest requests cannot starve a large one."""
        while self.queue and self.assign(self.queue[0].claim, self.queue[0].size):
            self.queue.popleft().served.set()
        self._publish()

    def _publish(self) -> None:
        series(POOL_USED, self.name).set(self.used)
        series(QUEUE, self.name).set(len(self.queue))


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
        return size <= self.size or ((self.size > 0 or not self.pool.queue) and self.pool.assign(self, size))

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


class Waiter(NamedTuple):
    claim: Claim
    size: int
    served: asyncio.Event
