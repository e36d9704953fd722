"""A real Dask scheduler and workers on loopback, for tests and benchmarks."""

import os
import signal
import subprocess
import sys
import tempfile
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field

from distributed import Client, WorkerPlugin

from tests.servers import ROOT, free_port, is_listening, wait_until

# Even without a dashboard, each process would serve health checks on every interface.
PRIVATE = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")


@contextmanager
def background(*arguments, env=None):
    command = [sys.executable, "-m", *arguments]
    process = subprocess.Popen(command, cwd=ROOT, env=env, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    try:
        yield process
    finally:
        process.kill()
        process.wait()


class DeathInShuffle(WorkerPlugin):
    """Kills one worker just as it holds a part of a shuffle, which the others must then make again."""

    def __init__(self, process_id):
        self.process_id = process_id

    def transition(self, key, start, finish, **details):
        if os.getpid() == self.process_id and finish == "memory" and "shuffle" in str(key):
            os.kill(self.process_id, signal.SIGKILL)


@dataclass
class Cluster:
    address: str
    stack: ExitStack
    scheduler: subprocess.Popen
    client: Client = None
    workers: list = field(default_factory=list)

    def add_worker(self):
        folder = self.stack.enter_context(tempfile.TemporaryDirectory())
        options = ("--no-nanny", "--nthreads", "1", "--memory-limit", "0", "--local-directory", folder)
        self.workers.append(self.stack.enter_context(background("dask", "worker", self.address, *PRIVATE, *options)))

    def wait(self):
        self.client.wait_for_workers(len(self.workers), timeout=60)


@contextmanager
def running_cluster(workers):
    port = free_port()
    with ExitStack() as stack:
        scheduler = stack.enter_context(background("dask", "scheduler", "--port", str(port), *PRIVATE))
        cluster = Cluster(f"tcp://127.0.0.1:{port}", stack, scheduler)
        for _ in range(workers):
            cluster.add_worker()
        wait_until(lambda: is_listening(port), 60)
        cluster.client = stack.enter_context(Client(cluster.address, set_as_default=False))
        cluster.wait()
        yield cluster
