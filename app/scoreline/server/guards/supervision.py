"""Hold one run of a job to the place that it was given."""

import asyncio
import math
import time
from abc import ABC, abstractmethod
from collections.abc import Callable

from pydantic import ValidationError
from starlette.responses import Response

from scoreline.core import work
from scoreline.core.errors import Invalid, Refusal, Unavailable
from scoreline.server.guards.capacity import GROWTH, INLINE, Capacity, Demand
from scoreline.server.guards.pools import Claim
from scoreline.server.problems import Abandoned, ProblemResponse, problem_from

INLINE_CLOCK_SECONDS = 0.05
SLOW_LIBRARIES = frozenset(("scipy", "polars", "pyarrow", "vl_convert", "fastexcel", "dask", "distributed", "fsspec"))


class Outgrown(BaseException):
    """The job must start again in a larger place. It is no Exception, so that no handler in a job can swallow it."""


class Run(ABC):
    """A `work.Supervisor`. `demand` starts as what is known of the job, and grows with what the job announces."""

    def __init__(self, capacity: Capacity, demand: Demand, most: Demand) -> None:
        self.capacity, self.demand, self.most = capacity, demand, most
        self.seconds = 0.0
        self.rows: int | None = None

    def __call__(self, job: Callable[[], Response]) -> Response | None:
        """The reply, or None when the job has outgrown this place."""
        token = work.supervisor.set(self)
        try:
            return job()
        except Outgrown:
            return None
        except (Refusal, ValidationError) as error:
            # Here, and not in a handler: the traceback holds the job's arrays, which must go when the slot does.
            return ProblemResponse(problem_from(error))
        finally:
            work.supervisor.reset(token)
            self.capacity.importers.discard(self)

    def expect(self, seconds: float, what: str) -> None:
        self.seconds += seconds
        if self.seconds > (limit := self.capacity.heavy.most.seconds):
            detail = (
                f"The limit is {limit:g} seconds of estimated work, and this request reaches {self.seconds:,.1f} "
                f"with {what}. Ask for less at a time, or raise SCORELINE_MAX_WORK_SECONDS."
            )
            raise Invalid("limit_exceeded", detail)
        if self.seconds > self.most.seconds:
            self.demand = Demand(self.demand.size, self.seconds)
            raise Outgrown
        self.checkpoint()

    def reserve(self, size: int, what: str) -> None:
        self.capacity.check_size(size, what)
        if size > self.demand.size:
            self.demand = Demand(size, self.demand.seconds)
            if size > GROWTH * self.most.size:
                raise Outgrown

    @abstractmethod
    def checkpoint(self) -> None: ...

    @abstractmethod
    def import_slowly(self) -> None: ...

    def scored(self, rows: int) -> None:
        self.rows = int(rows)


class InlineRun(Run):
    def __init__(self, capacity: Capacity, demand: Demand) -> None:
        super().__init__(capacity, demand, INLINE)
        self.end = time.monotonic() + INLINE_CLOCK_SECONDS

    def checkpoint(self) -> None:
        # An estimate can be wrong, and every other request is waiting. Moving a job does not change its reply.
        if time.monotonic() > self.end:
            raise Outgrown

    def import_slowly(self) -> None:
        raise Outgrown


class SlotRun(Run):
    """Built on the event loop, then called in a thread."""

    def __init__(self, capacity: Capacity, demand: Demand, memory: Claim, deadline_seconds: float) -> None:
        super().__init__(capacity, demand, capacity.lane_for(demand).most)
        self.memory, self.deadline_seconds = memory, deadline_seconds
        self.loop = asyncio.get_running_loop()
        self.end = time.monotonic() + deadline_seconds
        self.is_abandoned = False

    def reserve(self, size: int, what: str) -> None:
        super().reserve(size, what)
        if self.demand.memory > self.memory.size:
            # With some room to spare, so that a growing total comes here only a few times.
            size = min(math.ceil(1.25 * size), self.capacity.heavy.most.size)
            self.demand = Demand(size, self.demand.seconds)
            # Waiting for memory while holding some could deadlock, so a job that finds none gives its own back.
            if not asyncio.run_coroutine_threadsafe(self._claim_more(), self.loop).result():
                raise Outgrown
        self.checkpoint()

    async def _claim_more(self) -> bool:
        return not self.is_abandoned and self.memory.grow_at_once(self.demand.memory)

    def checkpoint(self) -> None:
        if self.is_abandoned:
            raise Abandoned
        if time.monotonic() > self.end:
            detail = (
                f"The request was stopped at the limit of {self.deadline_seconds:g} seconds of computing. "
                "Ask for less at a time, or try again when the server is less busy."
            )
            raise Unavailable("deadline_exceeded", detail)

    def import_slowly(self) -> None:
        self.capacity.importers.add(self)


class ImportWatch:
    """An entry of `sys.meta_path` that finds nothing. The first use of a library takes up to a second, in any job."""

    @staticmethod
    def find_spec(name: str, path: object, target: object = None) -> None:
        if name.partition(".")[0] in SLOW_LIBRARIES and isinstance(run := work.supervisor.get(), Run):
            run.import_slowly()
