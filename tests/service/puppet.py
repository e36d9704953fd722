"""`scoreline serve` with one more route, whose job does what its query string says."""

import importlib
import threading
import time
from pathlib import Path

from fastapi import Request
from fastapi.responses import JSONResponse

from scoreline import cli
from scoreline.core import work
from scoreline.server.guards import supervision
from scoreline.server.main import app
from scoreline.server.running import respond


def job(upload):
    orders = dict(upload.query)
    while "deaf_until" in orders and not Path(orders["deaf_until"]).exists():
        time.sleep(0.005)
    for _ in range(int(orders.get("times", 1))):
        work.expect(float(orders.get("seconds", 0)), "a long think")
    work.reserve(int(orders.get("bytes", 0)), "an unpacked body")
    if "import" in orders:
        importlib.import_module(orders["import"])
    while "until" in orders and not Path(orders["until"]).exists():
        work.checkpoint()
        time.sleep(0.005)
    if "fail" in orders:
        raise {"error": ValueError, "panic": BaseException}[orders["fail"]](bytes(upload.body).decode())
    work.scored(len(upload.body))
    place = threading.current_thread().name.partition("_")[0]
    return JSONResponse({"place": place, "size": len(upload.body), "filler": "0" * int(orders.get("reply", 0))})


async def puppet(request: Request):
    return await respond(request, job)


def with_puppet(application):
    application.post("/v1/puppet")(puppet)
    return application


if __name__ == "__main__":
    # A pause of a busy machine must not move a job that a test expects on the event loop.
    supervision.INLINE_CLOCK_SECONDS = 0.5
    with_puppet(app)
    cli.main()
