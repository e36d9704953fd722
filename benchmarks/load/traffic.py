"""Requests whose right answers are known, and clients that keep sending them."""

import gzip
import http.client
import json
import math
import multiprocessing
import os
import re
import sys
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import psutil
from sklearn.metrics import roc_auc_score

JSON = {"content-type": "application/json"}


@dataclass(frozen=True)
class Call:
    path: str
    body: bytes
    headers: dict[str, str] = field(default_factory=JSON.copy)
    status: int = 200
    value: float | None = None

    def compressed(self) -> "Call":
        headers = self.headers | {"content-encoding": "gzip"}
        return Call(self.path, gzip.compress(self.body, 1), headers, self.status, self.value)


def predictions(rows: int) -> dict[str, list[float]]:
    chance = np.random.default_rng(rows)
    truth = chance.integers(0, 2, rows)
    return {"y_true": truth.tolist(), "y_score": (0.25 * truth + 0.75 * chance.random(rows)).tolist()}


def roc_auc_call(rows: int, **options: object) -> Call:
    columns = predictions(rows)
    value = roc_auc_score(columns["y_true"], columns["y_score"])
    return Call("/v1/metrics/roc_auc", json.dumps(columns | options).encode(), value=value)


def outcome(connection: http.client.HTTPConnection, call: Call) -> str:
    """`right`, `busy` for a proper 503, or what went wrong."""
    try:
        connection.request("POST", call.path, call.body, call.headers)
        reply = connection.getresponse()
        content = reply.read()
    except (OSError, http.client.HTTPException) as error:
        connection.close()
        return type(error).__name__
    if reply.status == 503 and reply.getheader("retry-after"):
        return "busy"
    if reply.status != call.status:
        return f"status {reply.status}"
    is_right = call.value is None or math.isclose(json.loads(content)["value"], call.value, abs_tol=1e-9)
    return "right" if is_right else "wrong value"


def send(port: int, clients: list[Iterable[Call]]) -> Counter[str]:
    """Each client sends its calls in turn on one connection, without a retry or a pause."""

    def client(calls: Iterable[Call]) -> Counter[str]:
        with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=150)) as connection:
            return Counter(outcome(connection, call) for call in calls)

    with ThreadPoolExecutor(len(clients)) as threads:
        return sum(threads.map(client, clients), Counter())


def repeated(call: Call, seconds: float) -> Iterable[Call]:
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        yield call


def tree_mebibytes(processes: list[psutil.Process]) -> float:
    """No less than a server's processes hold: the pages of each, the libraries once, and the files of bodies."""
    own, libraries = 0, 0
    for process in processes:
        with suppress(OSError, KeyError):
            status = dict(re.findall(r"Rss(\w+):\s+(\d+)", Path(f"/proc/{process.pid}/status").read_text()))
            own += int(status["Anon"])
            libraries = max(libraries, int(status["File"]))
    for descriptor in Path(f"/proc/{processes[0].pid}/fd").iterdir():
        with suppress(OSError):
            own += descriptor.stat().st_blocks // 2 * ("memfd:" in os.readlink(descriptor))
    return (own + libraries) / 1024


def tree_of(process_id: int) -> list[psutil.Process]:
    return [front := psutil.Process(process_id), *front.children(recursive=True)]


def _watch_memory(process_id: int, peak: Any, is_over: Any) -> None:
    while not is_over.is_set():
        processes = tree_of(process_id)
        for _ in range(10):
            peak.value = max(peak.value, tree_mebibytes(processes))
            time.sleep(0.003)


@contextmanager
def peak_memory(process_id: int) -> Iterator[Any]:
    """Its `value` is the most MiB that another process saw the whole server hold, looking every few milliseconds."""
    peak, is_over = multiprocessing.Value("d", 0), multiprocessing.Event()
    (watcher := multiprocessing.Process(target=_watch_memory, args=(process_id, peak, is_over))).start()
    try:
        yield peak
    finally:
        is_over.set()
        watcher.join()


def conclude(promises: dict[str, bool]) -> None:
    for promise, is_kept in promises.items():
        print("kept:  " if is_kept else "BROKEN:", promise)
    sys.exit(0 if all(promises.values()) else 1)
