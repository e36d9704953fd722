"""Hold a job to the place that it was given: the event loop, or a slot in a lane."""

import asyncio
import concurrent.futures
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable
from typing import TypeVar

from scoreline.core.cost import Cost
from scoreline.core.engine.workload import Workload
from scoreline.core.errors import Unavailable
from scoreline.core.estimates.scoring import estimate
from scoreline.server.guards.capacity import INLINE, Capacity, Lane, decoding
from scoreline.server.guards.pools import Claim
from scoreline.server.problems import Abandoned

T = TypeVar("T")

FEW_ROWS = 500
INLINE_STAY_SECONDS = 0.05
QUICK_STAY_SECONDS = 2.0
FIRST_PAUSE_SECONDS, BETWEEN_PAUSES_SECONDS, PAUSE_SECONDS = 0.05, 0.004, 1e-5
"""A loop of short NumPy calls lets go of the interpreter and takes it back before a waiting thread has woken. Python
counts that as sharing, so without pauses the event loop could wait for half a second."""


class Outgrown(BaseException):
    """The step belongs in a thread. It is no Exception, so that no handler in a job can swallow it."""


class Place(ABC):
    """A `work.Supervisor`."""

    def __init__(self, capacity: Capacity) -> None:
        self.capacity = capacity
        self.rows: int | None = None
        self.data_bytes = 0
        self.seconds = 0.0

    def require(self, cost: Cost) -> None:
        """Returns once the job has room for this. The seconds of a job's parts add up, as when it has several rules."""
        self.capacity.check(total := Cost(self.seconds + cost.seconds, cost.memory, cost.what))
        self.seconds = total.seconds
        self._make_room(total)

    def admit(self, workload: Workload) -> None:
        self.require(estimate(workload))

    def reserve(self, size: int, what: str) -> None:
        self.require(decoding(size, what))
        self.data_bytes = max(self.data_bytes, size)

    def scored(self, rows: int) -> None:
        self.rows = int(rows)

    @abstractmethod
    def _make_room(self, cost: Cost) -> None: ...

    @abstractmethod
    def checkpoint(self) -> None: ...

    @abstractmethod
    def timed(self, kind: Hashable, step: Callable[[], T]) -> T: ...


class EventLoop(Place):
    """Nothing may wait here, so a step that does not fit is given up, having cost next to nothing."""

    def __init__(self, capacity: Capacity) -> None:
        super().__init__(capacity)
        self.end = time.monotonic() + INLINE_STAY_SECONDS

    def admit(self, workload: Workload) -> None:
        """An estimate would add a tenth to the commonest request, which could hardly be less work."""
        rows, scorers = workload.observations.rows, workload.scorers or ()
        is_plain = len(scorers) == 1 and not workload.analyses and workload.groups is None
        if not (is_plain and rows.size <= FEW_ROWS and rows.width <= FEW_ROWS):
            super().admit(workload)

    def _make_room(self, cost: Cost) -> None:
        if not cost.within(INLINE):
            raise Outgrown

    def checkpoint(self) -> None:
        if time.monotonic() > self.end:
            raise Outgrown

    def timed(self, kind: Hashable, step: Callable[[], T]) -> T:
        if kind not in self.capacity.brief:
            raise Outgrown
        start = time.monotonic()
        try:
            return step()
        finally:
            if (seconds := time.monotonic() - start) > INLINE_STAY_SECONDS / 2:
                self.capacity.note(kind, seconds)


class Slot(Place):
    """Taken and left on the event loop. In between, its job's thread waits in it for more memory or another lane."""

    def __init__(self, capacity: Capacity, lane: Lane, deadline_seconds: float) -> None:
        super().__init__(capacity)
        self.lane, self.slot, self.memory = lane, Claim(lane.slots), Claim(lane.memory)
        self.deadline_seconds, self.end = deadline_seconds, 0.0
        self.is_abandoned = self.has_overstayed = False
        self._next_pause = 0.0
        self._loop = asyncio.get_running_loop()
        self._timer: asyncio.TimerHandle | None = None
        self._growing: asyncio.Task[None] | None = None

    async def take(self, memory: int) -> None:
        await self.slot.grow_to(1)
        await self.memory.grow_to(memory)
        now = time.monotonic()
        self.end, self._next_pause = now + self.deadline_seconds, now + FIRST_PAUSE_SECONDS
        if self.lane is self.capacity.quick:
            self._timer = self._loop.call_later(QUICK_STAY_SECONDS, self._overstay)

    def leave(self) -> None:
        self._give_up_slot()
        self.memory.shrink_to(0)

    def abandon(self) -> None:
        """A thread cannot be killed, so its slot and memory stay taken until it reaches a checkpoint."""
        self.is_abandoned = True
        if self._growing:
            self._growing.cancel()

    def checkpoint(self) -> None:
        if self.is_abandoned:
            raise Abandoned
        if (now := time.monotonic()) > self._next_pause:
            self._next_pause = now + BETWEEN_PAUSES_SECONDS
            time.sleep(PAUSE_SECONDS)
        if now > self.end:
            detail = (
                f"The request was stopped at the limit of {self.deadline_seconds:g} seconds of computing. "
                "Ask for less at a time, or try again when the server is less busy."
            )
            raise Unavailable("deadline_exceeded", detail)
        if self.has_overstayed:
            self._wait_for(self.capacity.heavy, self.memory.size)

    def timed(self, kind: Hashable, step: Callable[[], T]) -> T:
        start = time.thread_time()
        result = step()
        self.capacity.note(kind, time.thread_time() - start)
        return result

    def _make_room(self, cost: Cost) -> None:
        self.checkpoint()
        lane = self.lane if cost.within(self.lane.most) else self.capacity.heavy
        if lane is not self.lane or cost.memory > self.memory.size:
            # With some room to spare, so that a growing total comes here only a few times.
            self._wait_for(lane, int(min(max(cost.memory, 1.25 * self.memory.size) + 1, lane.most.memory)))

    def _wait_for(self, lane: Lane, memory: int) -> None:
        start = time.monotonic()
        try:
            asyncio.run_coroutine_threadsafe(self._grow(lane, memory), self._loop).result()
        except concurrent.futures.CancelledError:
            raise Abandoned from None
        self.end += time.monotonic() - start

    async def _grow(self, lane: Lane, memory: int) -> None:
        if self.is_abandoned:
            raise Abandoned
        self._growing = asyncio.current_task()
        # What the job holds while it queues counts as an upload, so that it takes nothing from the quick lane.
        with Claim(lane.uploads) as held:
            if lane is not self.lane:
                self._give_up_slot()
                size = self.memory.size if self.has_overstayed else self.data_bytes
                await held.grow_to(min(size, held.pool.capacity))
                self.memory.shrink_to(0)
                self.lane, self.slot, self.memory = lane, Claim(lane.slots), Claim(lane.memory)
                self.has_overstayed = False
                await self.slot.grow_to(1)
            await self.memory.grow_to(memory)

    def _overstay(self) -> None:
        """The estimate was wrong. The next job may start at once; this one queues as heavy at its next checkpoint."""
        self.has_overstayed = True
        self._give_up_slot()

    def _give_up_slot(self) -> None:
        if self._timer:
            self._timer.cancel()
        self.slot.shrink_to(0)
