"""Runs each job in a worker process, watches its memory and the clock, and kills it when it passes a limit.

Nothing is predicted. A thread of the front process stays with each job, so a busy event loop delays no look.
"""

import multiprocessing
import shutil
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.util import Finalize

import psutil

from scoreline.core.errors import Refusal, TooLarge, Unavailable
from scoreline.datasets.backend import Report
from scoreline.server.jobs.bodies import BodyFiles
from scoreline.server.jobs.machine import resident_bytes
from scoreline.server.jobs.worker import Failure, Order, WrittenReply, work

LOOK_SECONDS = 0.01
FAMILY_SECONDS = 0.25
"""Finding a worker's own children, such as the one that draws, reads the whole table of processes."""

SHARED_BYTES = 128 << 20
"""The libraries' code and the process that workers are forked from, which no worker's size includes."""

# A worker that is forked from a process with these imports answers within 30 ms. Only on Linux is forking safe.
PROCESSES = (
    multiprocessing.get_context("forkserver") if sys.platform == "linux" else multiprocessing.get_context("spawn")
)
PRELOADED = [
    "scoreline.server.jobs.worker",
    "scoreline.service.verbs.scoring",
    "pyarrow.compute",
    "pyarrow.csv",
    "pyarrow.parquet",
]
PROCESSES.set_forkserver_preload(PRELOADED)


@dataclass(eq=False)
class Displaced(Exception):
    """The job was stopped to make way for others, and goes back to the queue."""

    needs_all_memory: bool


class WorkerDied(Failure):
    """It crashed, or something else killed it."""


class Worker:
    """The front's handle on a worker process."""

    def __init__(self, kept_bytes: int) -> None:
        self.folder = tempfile.mkdtemp(prefix="scoreline-")
        self.pipe, other_end = PROCESSES.Pipe()
        self.process = PROCESSES.Process(target=work, args=(other_end, self.folder, kept_bytes))
        self.process.start()
        other_end.close()
        self.family: list[psutil.Process] = []
        self.family_seen = time.monotonic()
        with suppress(psutil.Error):
            self.family.append(psutil.Process(self.process.pid))
        self.size = self.first_size = sum(map(resident_bytes, self.family))

    @property
    def growth(self) -> int:
        return self.size - self.first_size

    def measure(self, is_thorough: bool = False) -> None:
        if is_thorough and self.family:
            self.family_seen = time.monotonic()
            with suppress(psutil.Error):
                self.family[1:] = self.family[0].children(recursive=True)
        self.size = sum(map(resident_bytes, self.family))

    def kill(self) -> None:
        for member in self.family:
            with suppress(psutil.Error):
                member.kill()

    def remove(self) -> None:
        """Returns once its memory is free."""
        self.kill()
        self.process.join()
        self.pipe.close()
        shutil.rmtree(self.folder, ignore_errors=True)


@dataclass(eq=False)
class RunningJob:
    """A job on its way through the workers."""

    order: Order
    report: Report | None
    seconds_left: float
    interruption: Exception | None = None
    """Any thread may set this. The worker is then killed, and the run raises it."""


class Supervisor:
    def __init__(self, memory_bytes: int, most_running: int, deadline_seconds: float) -> None:
        self.memory_bytes = memory_bytes
        # A tenth is left for what jobs take between two looks. A forked worker's size counts the pages that it shares
        # with the others, which on a small server makes up for the shared bytes.
        self.ceiling = int(max(0.9 * memory_bytes - SHARED_BYTES, 0.75 * memory_bytes))
        self.small_bytes = self.ceiling // 16
        """Stopping a job that has taken less than this would free nothing to speak of."""

        self.kept_bytes = min(self.ceiling // 8, 1 << 30)
        """A worker that has grown by more than this is renewed after its job."""

        self.deadline_seconds = deadline_seconds
        self.bodies = BodyFiles(self.kept_bytes // 2)
        self.threads = ThreadPoolExecutor(most_running + 1, "job")
        self.idle: list[Worker] = []
        self.running: dict[RunningJob, Worker] = {}
        """The oldest first."""

        self._front = psutil.Process()
        self._lock = threading.Lock()
        self._is_closed = False
        # As it exits, a process waits for its children, and ours would wait for it.
        Finalize(self, self.close, exitpriority=0)

    def warm_up(self) -> None:
        if not (self.idle or self._is_closed):
            self._rest(Worker(self.kept_bytes))

    def close(self) -> None:
        self._is_closed = True
        self._drop_idle()
        for worker in list(self.running.values()):
            worker.kill()

    def used_bytes(self) -> int:
        workers = [*self.idle, *self.running.values()]
        return resident_bytes(self._front) + self.bodies.held + sum(worker.size for worker in workers)

    def run(self, run: RunningJob) -> WrittenReply:
        """Blocks, so it is called in one of `threads`."""
        while worker := self._wake():
            # A pipe that breaks, where it would otherwise just end, was never read: the worker died while it was idle.
            with suppress(ConnectionError):
                return self._run_in(worker, run)
        try:
            return self._run_in(Worker(self.kept_bytes), run)
        except ConnectionError:
            raise WorkerDied("The worker died as it started.") from None

    def _run_in(self, worker: Worker, run: RunningJob) -> WrittenReply:
        start = time.monotonic()
        self.running[run] = worker
        is_sound = False
        try:
            outcome = self._outcome(worker, run, start + run.seconds_left)
            worker.measure()
            is_sound = worker.growth <= self.kept_bytes
        except ConnectionError:
            raise
        except (EOFError, OSError):
            worker.process.join(1)
            raise WorkerDied(f"The worker ended with {worker.process.exitcode}.") from None
        finally:
            run.seconds_left -= time.monotonic() - start
            if is_sound:
                self._rest(worker)
            else:
                worker.remove()
                with suppress(RuntimeError):  # The interpreter is exiting.
                    self.threads.submit(self.warm_up)
            del self.running[run]
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    def _outcome(self, worker: Worker, run: RunningJob, deadline: float) -> WrittenReply | Refusal | Failure:
        worker.pipe.send(run.order)
        next_look = time.monotonic() + LOOK_SECONDS
        while True:
            if worker.pipe.poll(LOOK_SECONDS):
                message = worker.pipe.recv()
                if isinstance(message, WrittenReply):
                    return message._replace(content=worker.pipe.recv_bytes())
                if isinstance(message, Refusal | Failure):
                    return message
                if run.report:
                    run.report(*message)
            if (now := time.monotonic()) >= next_look:
                next_look = now + LOOK_SECONDS
                worker.measure(is_thorough=now > worker.family_seen + FAMILY_SECONDS)
                self._hold_memory()
            if run.interruption:
                raise run.interruption
            if now > deadline:
                detail = (
                    f"The request was stopped at the limit of {self.deadline_seconds:g} seconds of computing. "
                    "Ask for less at a time, or try again when the server is less busy."
                )
                raise Unavailable("deadline_exceeded", detail)

    def _hold_memory(self) -> None:
        """Past the ceiling, first what is only kept warm goes, and then the youngest job that is not small."""
        if self.used_bytes() <= self.ceiling:
            return
        self.bodies.drop_spare()
        self._drop_idle()
        with self._lock:
            running = self.running.copy()
            # The memory of a job that is being stopped is as good as free.
            going = sum(worker.size for run, worker in running.items() if run.interruption)
            if self.used_bytes() - going <= self.ceiling:
                return
            growth = {run: worker.growth for run, worker in running.items() if not run.interruption}
            large = [run for run in growth if growth[run] > self.small_bytes] or list(growth)
            if len(large) > 1:
                large[-1].interruption = Displaced(needs_all_memory=True)
            elif large:
                shared = large[0].order.shared_body
                others = sum(running[run].size for run in growth if run is not large[0])
                others += self.bodies.sent - (shared.size if shared else 0)
                crowded = Unavailable("busy", "Other requests hold memory that this one needs. Try again shortly.")
                large[0].interruption = self.too_large() if others <= self.small_bytes else crowded

    def too_large(self) -> Refusal:
        detail = (
            f"The request needs more than this server's {self.memory_bytes >> 20:,} MiB of memory. Send fewer rows or "
            "columns, score Parquet files in place with source, or give the server more memory."
        )
        return TooLarge("memory_limit", detail)

    def _wake(self) -> Worker | None:
        """The one that worked last, whose caches are warmest."""
        with suppress(IndexError):
            return self.idle.pop()
        return None

    def _rest(self, worker: Worker) -> None:
        self.idle.append(worker)
        if self._is_closed:
            self._drop_idle()

    def _drop_idle(self) -> None:
        while worker := self._wake():
            worker.remove()
