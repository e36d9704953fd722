"""Real servers on free loopback ports, for tests and load scripts."""

import os
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx

ROOT = Path(__file__).parent.parent
SERVE = (sys.executable, "-m", "scoreline", "serve")


@dataclass
class Server:
    process: subprocess.Popen
    port: int
    client: httpx.Client
    log_path: Path

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    def log(self):
        return self.log_path.read_text()


def free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


def environment(**settings):
    """This process's environment with exactly these settings, given as `max_body_bytes=1000`."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("SCORELINE_")}
    return inherited | {f"SCORELINE_{name.upper()}": str(value) for name, value in settings.items()}


def wait_until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"still waiting after {seconds} s"
        time.sleep(0.02)
    return result


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def running_server(*arguments, command=SERVE, cwd=ROOT, env=None, **settings):
    port = free_port()
    with (
        tempfile.NamedTemporaryFile(suffix=".log") as log,
        httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=60, trust_env=False) as client,
    ):
        process = subprocess.Popen(
            [*command, "--port", str(port), *arguments],
            cwd=cwd,
            env=environment(**settings) | (env or {}),
            stdout=log,
            stderr=log,
        )
        server = Server(process, port, client, Path(log.name))
        try:
            wait_until(lambda: process.poll() is not None or is_listening(port), 60)
            assert process.poll() is None, server.log()
            client.get("/healthz").raise_for_status()
            yield server
        finally:
            process.terminate()
            try:
                process.wait(10)
            except subprocess.TimeoutExpired:
                process.kill()
                process.wait()
