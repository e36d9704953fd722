"""Gives each request an id, a line in the log, and a place in what Prometheus collects.

No label and no line holds a request's own text.
"""

import os
import re
import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache
from http import HTTPMethod
from pathlib import Path
from typing import Any

import msgspec
import psutil
from prometheus_client import (
    REGISTRY,
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    disable_created_metrics,
    generate_latest,
    multiprocess,
)
from starlette.types import ASGIApp, Message, Receive, Scope, Send

SHARED_FOLDER = os.environ.get("PROMETHEUS_MULTIPROC_DIR")
BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300)

disable_created_metrics()  # type: ignore[no-untyped-call]

REQUESTS = Counter("scoreline_requests", "Requests answered.", ["method", "route", "status"])
LATENCY = Histogram(
    "scoreline_request_duration_seconds", "Time from a request's headers to its reply.", ["route"], buckets=BUCKETS
)
ROWS = Counter("scoreline_rows", "Rows scored.", ["route"])
REFUSALS = Counter("scoreline_refusals", "Requests that got a problem document.", ["status", "code"])
QUEUE = Gauge("scoreline_queue_length", "Requests waiting for a pool.", ["pool"], multiprocess_mode="livesum")
POOL_USED = Gauge("scoreline_pool_used", "Slots or bytes in use.", ["pool"], multiprocess_mode="livesum")
POOL_CAPACITY = Gauge("scoreline_pool_capacity", "Slots or bytes in all.", ["pool"], multiprocess_mode="livesum")
LOST_LINES = Counter("scoreline_log_lines_lost", "Log lines dropped because standard output took no more.")


@cache
def series(family: Any, *labels: object) -> Any:
    """`labels` itself would take a lock, and spell each label anew."""
    return family.labels(*labels)


def exposition() -> bytes:
    if not SHARED_FOLDER:
        return generate_latest(REGISTRY)
    # A worker that was killed could not take its own gauges back.
    for worker in {int(file.stem.rpartition("_")[2]) for file in Path(SHARED_FOLDER).glob("gauge_live*.db")}:
        if not psutil.pid_exists(worker):
            multiprocess.mark_process_dead(worker)  # type: ignore[no-untyped-call]
    registry = CollectorRegistry()
    multiprocess.MultiProcessCollector(registry)  # type: ignore[no-untyped-call]
    return generate_latest(registry)


STANDARD_OUTPUT = 1
BACKLOG_LINES = 20_000
PAUSE_SECONDS = 0.05
CLOSING_SECONDS = 2
ATOMIC_BYTES = 4096
"""A pipe keeps a write of this size whole, so lines from several workers do not mix."""


class Log:
    """A thread writes the lines, so an output that nobody reads holds up no request."""

    def __init__(self) -> None:
        self._entries = deque[dict[str, object]]()

    def write(self, entry: dict[str, object]) -> None:
        if len(self._entries) < BACKLOG_LINES:
            self._entries.append(entry)
        else:
            LOST_LINES.inc()

    def _flow(self, is_closed: threading.Event) -> None:
        """Waking for each line would cost a small request a tenth of its time."""
        while not is_closed.wait(PAUSE_SECONDS) or self._entries:
            batch = b""
            while self._entries:
                line = msgspec.json.encode(self._entries.popleft()) + b"\n"
                if len(batch) + len(line) > ATOMIC_BYTES:
                    _put_out(batch)
                    batch = b""
                batch += line
            _put_out(batch)

    @contextmanager
    def flowing(self) -> Iterator[None]:
        is_closed = threading.Event()
        thread = threading.Thread(target=self._flow, args=[is_closed], daemon=True)
        thread.start()
        yield
        is_closed.set()
        thread.join(CLOSING_SECONDS)


def _put_out(lines: bytes) -> None:
    try:
        while lines:
            lines = lines[os.write(STANDARD_OUTPUT, lines) :]
    except OSError:
        LOST_LINES.inc(lines.count(b"\n"))


REQUEST_ID = re.compile(rb"[\w.-]{1,64}")
METHODS = frozenset(HTTPMethod)


@dataclass
class Observer:
    """It puts a reply's `status` in the scope. Inner layers leave `rows`, `problem` (its code) and `failure` there."""

    app: ASGIApp
    log: Log
    logs_requests: bool

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self.app(scope, receive, send)
            return
        start = time.perf_counter()
        received = sent = 0
        request_id = _request_id(scope)

        async def counted_receive() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            return message

        async def counted_send(message: Message) -> None:
            nonlocal sent
            if message["type"] == "http.response.start":
                scope["status"] = message["status"]
                message["headers"] = [*message.get("headers", ()), (b"x-request-id", request_id)]
            sent += len(message.get("body", b""))
            await send(message)

        try:
            await self.app(scope, counted_receive, counted_send)
        finally:
            seconds = time.perf_counter() - start
            method = scope["method"] if scope["method"] in METHODS else "other"
            route = getattr(scope.get("route"), "path", "other")
            status = scope.get("status", 500)
            series(REQUESTS, method, route, status).inc()
            series(LATENCY, route).observe(seconds)
            if "problem" in scope:
                series(REFUSALS, status, scope["problem"]).inc()
            elif rows := scope.get("rows"):
                series(ROWS, route).inc(rows)
            if self.logs_requests or "failure" in scope:
                entry = {
                    "time": datetime.now(UTC),
                    "request_id": request_id.decode(),
                    "method": method,
                    # A path that was answered is made of our names. Any other may hold whatever the client typed.
                    "path": scope["path"] if status == 200 and route != "other" else route,
                    "status": status,
                    "milliseconds": round(1000 * seconds, 2),
                    "bytes_in": received,
                    "bytes_out": sent,
                }
                self.log.write(entry | {key: scope[key] for key in ("rows", "problem", "failure") if scope.get(key)})


def _request_id(scope: Scope) -> bytes:
    for name, value in scope["headers"]:
        if name == b"x-request-id" and REQUEST_ID.fullmatch(value):
            return bytes(value)
    return os.urandom(12).hex().encode()
