"""Gives each request an id, a line in the log, and a place in what Prometheus collects.

No label and no line holds a request's own text.
"""

import os
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache
from http import HTTPMethod
from logging.handlers import QueueListener
from pathlib import Path
from queue import SimpleQueue
from typing import Any

import msgspec
import psutil
from fastapi import FastAPI
from fastapi.routing import iter_route_contexts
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


def count(method: str, route: str, status: int, seconds: float, rows: int | None, code: str | None) -> None:
    requests, latency = _series(method, route, status)
    requests.inc()
    latency.observe(seconds)
    if code:
        REFUSALS.labels(status, code).inc()
    elif rows:
        _rows(route).inc(rows)


@cache
def _series(method: str, route: str, status: int) -> tuple[Counter, Histogram]:
    return REQUESTS.labels(method, route, status), LATENCY.labels(route)


@cache
def _rows(route: str) -> Counter:
    return ROWS.labels(route)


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


class Log(QueueListener):
    queue: SimpleQueue[Any]

    def __init__(self) -> None:
        super().__init__(SimpleQueue())
        self._batch = b""

    def write(self, entry: dict[str, object]) -> None:
        if self.queue.qsize() < BACKLOG_LINES:
            self.queue.put(entry)
        else:
            LOST_LINES.inc()

    def dequeue(self, block: bool) -> Any:
        """Waking a thread for each line would cost a small request a tenth of its time."""
        while self.queue.empty():
            time.sleep(PAUSE_SECONDS)
        return self.queue.get()

    def handle(self, record: Any) -> None:
        line = msgspec.json.encode(record) + b"\n"
        if len(self._batch) + len(line) > ATOMIC_BYTES:
            self._flush()
        self._batch += line
        if self.queue.qsize() <= 1:  # What is left may be the mark that ends the thread.
            self._flush()

    def _flush(self) -> None:
        batch, self._batch = self._batch, b""
        try:
            while batch:
                batch = batch[os.write(STANDARD_OUTPUT, batch) :]
        except OSError:
            LOST_LINES.inc(batch.count(b"\n"))

    @contextmanager
    def flowing(self) -> Iterator[None]:
        self.start()
        try:
            yield
        finally:
            # `stop` would wait for ever on an output that nobody reads.
            self.enqueue_sentinel()
            if self._thread:
                self._thread.join(CLOSING_SECONDS)


REQUEST_ID = re.compile(rb"[\w.-]{1,64}")
METHODS = frozenset(HTTPMethod)


@dataclass
class Observer:
    """Inner layers leave `rows`, `problem` (its code) and `failure` in the scope."""

    app: ASGIApp
    log: Log
    logs_requests: bool

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self.app(scope, receive, send)
            return
        start, status, received, sent = time.perf_counter(), 500, 0, 0
        request_id = _request_id(scope)

        async def counted_receive() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            return message

        async def counted_send(message: Message) -> None:
            nonlocal status, sent
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [*message.get("headers", ()), (b"x-request-id", request_id)]
            sent += len(message.get("body", b""))
            await send(message)

        try:
            await self.app(scope, counted_receive, counted_send)
        finally:
            seconds = time.perf_counter() - start
            method = scope["method"] if scope["method"] in METHODS else "other"
            route = getattr(scope.get("route"), "path", None) or _plain_route(scope["app"], scope.get("endpoint"))
            count(method, route, status, seconds, scope.get("rows"), scope.get("problem"))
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


@cache
def _plain_route(app: FastAPI, endpoint: object) -> str:
    """FastAPI names the matched route in the scope only when it is one of its own kind."""
    paths = (route.path for route in iter_route_contexts(app.routes) if endpoint and route.endpoint is endpoint)
    return next(paths, None) or "other"


def _request_id(scope: Scope) -> bytes:
    for name, value in scope["headers"]:
        if name == b"x-request-id" and REQUEST_ID.fullmatch(value):
            return bytes(value)
    return os.urandom(12).hex().encode()
