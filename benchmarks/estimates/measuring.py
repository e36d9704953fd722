"""Runs a request in this process as the server would, and notes what admission set aside for it."""

import ctypes
import gc
import re
import time
from collections.abc import Callable, Hashable
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.estimates.cases import Case
from scoreline.core import work
from scoreline.core.cost import Cost
from scoreline.server.guards.capacity import Capacity
from scoreline.server.guards.supervision import Place
from scoreline.server.settings import Settings

TOLERANCE = 5
BOUNDLESS = Capacity(Settings(max_work_seconds=1e9, memory_bytes=1 << 50))


class Measurement(NamedTuple):
    estimate: Cost
    seconds: float
    memory: int

    @property
    def holds(self) -> bool:
        return (
            self.memory <= self.estimate.memory and 1 / TOLERANCE <= self.estimate.seconds / self.seconds <= TOLERANCE
        )


class Recorder(Place):
    def __init__(self) -> None:
        super().__init__(BOUNDLESS)
        self.most = Cost()

    def _make_room(self, cost: Cost) -> None:
        self.most = Cost(max(self.most.seconds, cost.seconds), max(self.most.memory, cost.memory))

    def checkpoint(self) -> None: ...

    def timed(self, kind: Hashable, step: Callable[[], Any]) -> Any:
        return step()


def measure(case: Case, rows: int) -> Measurement:
    """The time is that after decoding, which is what the estimate covers. The memory is that of the whole request."""
    upload, place = case.upload(rows), Recorder()
    token = work.supervisor.set(place)
    try:
        before = _start_of_peak()
        place.reserve(len(upload.body or b""), "the body")
        prepared = case.prepared(upload)
        place.require(prepared.cost)
        start = time.process_time()
        prepared.reply()
        seconds = time.process_time() - start
        return Measurement(place.most, seconds, _resident("VmHWM") - before)
    finally:
        work.supervisor.reset(token)


def _start_of_peak() -> int:
    """Freed memory goes back to Linux first, so that using it again counts."""
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    return _resident("VmRSS")


def _resident(field: str) -> int:
    return 1024 * int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1])
