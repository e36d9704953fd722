"""Requests whose right answers are known, and clients that keep sending them."""

import gzip
import http.client
import json
import math
import sys
import time
from collections import Counter
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, field

import numpy as np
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


def conclude(promises: dict[str, bool]) -> None:
    for promise, is_kept in promises.items():
        print("kept:  " if is_kept else "BROKEN:", promise)
    sys.exit(0 if all(promises.values()) else 1)
