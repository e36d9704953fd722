"""How one server process divides its cores and memory between quick requests and heavy ones."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from scoreline.core.errors import TooLarge
from scoreline.server.guards.container import usable_cores, usable_memory
from scoreline.server.guards.pools import Pool
from scoreline.server.settings import Settings

MEBIBYTE = 1 << 20
IDLE_BYTES = 256 * MEBIBYTE
"""The interpreter with every library loaded."""

WORKING_COPIES = 5
"""Memory that a job needs for each byte of its data, beyond the body."""


@dataclass(frozen=True)
class Demand:
    """What a job is known to need: the bytes of its data, and the seconds that it has announced."""

    size: int
    seconds: float = 0

    @property
    def memory(self) -> int:
        return WORKING_COPIES * self.size

    def within(self, most: "Demand") -> bool:
        return self.size <= most.size and self.seconds <= most.seconds


INLINE = Demand(64 << 10, 0.003)
"""Up to here a job runs on the event loop: a thread would cost it more than it costs the others."""

QUICK = Demand(4 * MEBIBYTE, 0.5)

GROWTH = 8
"""How far a job's data may outgrow its place before the job is moved, which means decoding it again."""


@dataclass(frozen=True)
class Lane:
    most: Demand
    uploads: Pool
    slots: Pool
    memory: Pool
    threads: ThreadPoolExecutor


class Capacity:
    """Two lanes that share nothing, so that a quick request never waits behind a heavy one."""

    def __init__(self, settings: Settings) -> None:
        memory = (settings.memory_bytes or usable_memory()) // settings.workers
        spare = max(memory - IDLE_BYTES, memory // 4)
        slots = settings.compute_slots or max(1, usable_cores() // settings.workers)

        def lane(name: str, most: Demand, uploads: float, working: float, slots: int, queue_length: int) -> Lane:
            queue = queue_length, settings.queue_seconds
            return Lane(
                Demand(min(most.size, int(spare * working) // WORKING_COPIES), most.seconds),
                Pool(f"{name}_upload_bytes", int(spare * uploads), *queue),
                Pool(f"{name}_slots", slots, *queue),
                Pool(f"{name}_working_bytes", int(spare * working), *queue),
                ThreadPoolExecutor(slots, thread_name_prefix=name),
            )

        # The shares leave a tenth for replies and for what the allocator keeps.
        self.quick = lane("quick", QUICK, 0.03, 0.07, max(2, slots), 8 * settings.queue_length)
        self.heavy = lane("heavy", Demand(spare, settings.max_work_seconds), 0.15, 0.65, slots, settings.queue_length)
        self.importers: set[object] = set()
        """Jobs that have loaded a library. While one runs, a job on the event loop could block on its import lock."""

    def lane_for(self, demand: Demand) -> Lane:
        return self.quick if demand.within(self.quick.most) else self.heavy

    def check_size(self, size: int, what: str) -> None:
        if size > self.heavy.most.size:
            detail = (
                f"This server's memory sets a limit of {self.heavy.most.size:,} bytes of data in a request, and it "
                f"would need {size:,} for {what}. Send fewer rows or columns, or give the server more memory."
            )
            raise TooLarge("memory_limit", detail)
