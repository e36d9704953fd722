"""One more verb for a server, whose job does what its query string says."""

import ctypes
import json
import os
import tempfile
import time
from pathlib import Path
from types import SimpleNamespace

from scoreline.server.jobs import worker
from scoreline.service.verb import Verb
from scoreline.writers.formats import Format

MEBIBYTE = 1 << 20
JSON = Format("application/json", lambda answer: json.dumps(vars(answer)).encode())
FORMATS = {"json": JSON, "rows": Format("application/json", JSON.write, {"x-format": "rows"})}
VERB = Verb(
    name="puppet",
    summary="",
    path="/v1/puppet",
    find=str,
    request=None,
    prepare=None,
    formats=FORMATS,
    operations=tuple,
)
LEAKED = []


def job(body, orders):
    held = [b"x" * MEBIBYTE for _ in range(int(orders.get("hold", 0)))]
    LEAKED.append(b"x" * MEBIBYTE * int(orders.get("leak", 0)))
    if "starts" in orders:
        with open(orders["starts"], "a") as starts:
            print(os.getpid(), tempfile.mkstemp()[1], file=starts)
    while "until" in orders and not Path(orders["until"]).exists():
        time.sleep(0.005)
    if orders.get("fail") == "crash":
        ctypes.string_at(0)
    if "fail" in orders:
        raise {"error": ValueError, "panic": BaseException, "memory": MemoryError}[orders["fail"]](bytes(body).decode())
    filler = "0" * int(orders.get("reply", 0))
    return SimpleNamespace(
        pid=os.getpid(), n=len(body), size=len(body), sum=sum(body[::1000]), held=len(held), filler=filler
    )


def prepare(verb, subject, upload, *rest, real=worker.prepare):
    """Its body is any bytes, which no reader may see."""
    if verb is not VERB:
        return real(verb, subject, upload, *rest)
    orders = dict(upload.query)
    chosen = FORMATS[orders.get("format", "json")]
    return SimpleNamespace(run=lambda: job(upload.body, orders), format=chosen, kind=orders.get("kind"))


worker.prepare = prepare
