"""What `scoreline serve` does."""

import math
import os
import signal
import sys
import tempfile
from contextlib import ExitStack, suppress

import uvicorn
from uvicorn.supervisors import Multiprocess

from scoreline.server.settings import PREFIX, is_loopback, load_settings

KEEP_ALIVE_SECONDS = 75
"""Longer than proxies keep an idle connection, so that they never send a request into one that is being closed."""

LISTENERS = 1 if sys.platform == "win32" else 16
"""The event loop accepts one connection a turn on each descriptor, and under load its turns are long. With a single
descriptor, a health check that came just after a crowd would wait a turn for each of them. Windows ties a socket to
its event loop only once."""

WORKER_SILENCE_SECONDS = 20
"""A worker deep in one long call is busy, not hung. But one that dies while it is asked is replaced only after this."""


def serve(host: str, port: int, workers: int | None = None) -> None:
    if workers is not None:
        os.environ[f"{PREFIX}WORKERS"] = str(workers)
    settings = load_settings()
    if settings.is_loopback_only and not is_loopback(host):
        sys.exit(
            f"Scoreline cannot start.\nWith {PREFIX}DATA_ROOT or {PREFIX}DATABASES and no keys, anyone who reached "
            f"{host} could query that data. Set {PREFIX}API_KEYS, or listen on loopback."
        )
    # Uvicorn raises the signal again once it has finished, which by default reports a clean stop as a kill.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    longest_request = math.ceil(settings.queue_seconds + settings.deadline_seconds)
    with ExitStack() as stack:
        if settings.workers > 1 and "PROMETHEUS_MULTIPROC_DIR" not in os.environ:
            os.environ["PROMETHEUS_MULTIPROC_DIR"] = stack.enter_context(tempfile.TemporaryDirectory("-scoreline"))
        config = uvicorn.Config(
            "scoreline.server.main:app",
            host=host,
            port=port,
            workers=settings.workers,
            http="scoreline.server.guards.connection:Connection",
            ws="none",
            access_log=False,
            proxy_headers=False,
            server_header=False,
            timeout_keep_alive=KEEP_ALIVE_SECONDS,
            timeout_lame_duck=settings.drain_seconds,
            timeout_graceful_shutdown=longest_request,
            timeout_worker_healthcheck=WORKER_SILENCE_SECONDS,
        )
        _run(config)


def _run(config: uvicorn.Config) -> None:
    listener = config.bind_socket()
    listeners = [listener, *(listener.dup() for _ in range(LISTENERS - 1))]
    with suppress(KeyboardInterrupt):
        if config.workers > 1:
            Multiprocess(config, listeners).run()
        else:
            (server := uvicorn.Server(config)).run(listeners)
            sys.exit(0 if server.started else 1)
