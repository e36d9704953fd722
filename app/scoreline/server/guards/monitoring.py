"""What Prometheus collects. No label takes its value from a request's own text."""

import os
from functools import cache
from pathlib import Path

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
