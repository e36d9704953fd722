"""How one server process divides its cores and memory between quick requests and heavy ones."""

from collections.abc import Hashable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from scoreline.core.cost import Cost
from scoreline.core.errors import Invalid, TooLarge
from scoreline.server.guards.container import usable_cores, usable_memory
from scoreline.server.guards.pools import Pool
from scoreline.server.settings import Settings

MEBIBYTE = 1 << 20
IDLE_BYTES = 256 * MEBIBYTE
"""The interpreter with every library loaded."""

WORKING_COPIES = 5
"""Memory that decoding needs for each byte of data, beyond the body."""

DECODER_BYTES = 3 * MEBIBYTE

INLINE = Cost(0.003, 8 * MEBIBYTE)
"""Up to here a job may run on the event loop: a thread would cost it more than it costs the others."""

QUICK = Cost(0.5, 64 * MEBIBYTE)
INLINE_BODY_BYTES, QUICK_BODY_BYTES = 64 << 10, 4 * MEBIBYTE
BRIEF_SECONDS, BRIEF_KINDS = 0.01, 4096


def decoding(size: int, what: str = "the body") -> Cost:
    return Cost(0, DECODER_BYTES + WORKING_COPIES * size, what)


@dataclass(frozen=True)
class Lane:
    name: str
    most: Cost
    uploads: Pool
    slots: Pool
    memory: Pool


class Capacity:
    """Two lanes that share nothing, so that a quick request never waits behind a heavy one."""

    def __init__(self, settings: Settings) -> None:
        memory = (settings.memory_bytes or usable_memory()) // settings.workers
        spare = max(memory - IDLE_BYTES, memory // 4)
        slots = settings.compute_slots or max(1, usable_cores() // settings.workers)

        def lane(name: str, most: Cost, uploads: float, working: int, slots: int, queue_length: int) -> Lane:
            queue = queue_length, settings.queue_seconds
            return Lane(
                name,
                most,
                Pool(f"{name}_upload_bytes", int(spare * uploads), *queue),
                Pool(f"{name}_slots", slots, *queue),
                Pool(f"{name}_working_bytes", working, *queue),
            )

        # The shares leave a tenth for replies and for what the allocator keeps.
        quick, heavy = int(0.07 * spare), int(0.65 * spare)
        most = Cost(min(QUICK.seconds, settings.max_work_seconds), min(QUICK.memory, quick // 2))
        self.quick = lane("quick", most, 0.03, quick, max(2, slots), 8 * settings.queue_length)
        self.heavy = lane("heavy", Cost(settings.max_work_seconds, heavy), 0.15, heavy, slots, settings.queue_length)
        # A job keeps its thread while it waits to change lanes, so the pools are what bounds the threads.
        self.threads = ThreadPoolExecutor(8 * (slots + settings.queue_length), thread_name_prefix="job")
        self.joiner = ThreadPoolExecutor(1, thread_name_prefix="upload")
        """Joins the pieces of large bodies. Many that end together would hold up the event loop for half a second."""

        self.brief: set[Hashable] = set()
        """The kinds of step that were brief when they last ran. Only these may run on the event loop, so a step that
        first has to import a library or build a schema does that in a thread."""

    def lane_for(self, cost: Cost) -> Lane:
        return self.quick if cost.within(self.quick.most) else self.heavy

    def lane_for_body(self, size: int) -> Lane:
        return self.lane_for(decoding(size)) if size <= QUICK_BODY_BYTES else self.heavy

    def note(self, kind: Hashable, seconds: float) -> None:
        if seconds > BRIEF_SECONDS:
            self.brief.discard(kind)
        elif kind not in self.brief:
            if len(self.brief) >= BRIEF_KINDS:
                self.brief.clear()
            self.brief.add(kind)

    def check(self, cost: Cost) -> None:
        most = self.heavy.most
        if cost.seconds > most.seconds:
            detail = (
                f"The limit is {most.seconds:g} seconds of estimated work, and this request reaches "
                f"{cost.seconds:,.1f} with {cost.what}. Ask for less at a time, or raise SCORELINE_MAX_WORK_SECONDS."
            )
            raise Invalid("limit_exceeded", detail)
        if cost.memory > most.memory:
            detail = (
                f"This server's memory sets a limit of {most.memory:,} bytes for a request, and it would need "
                f"{cost.memory:,.0f} for {cost.what}. Send fewer rows or columns, or give the server more memory."
            )
            raise TooLarge("memory_limit", detail)
