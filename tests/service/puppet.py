"""`scoreline serve` with one more route, whose job does what its query string says."""

import time
from collections import Counter
from functools import partial
from pathlib import Path

from fastapi import Request
from fastapi.responses import JSONResponse
from scoreline.core.cost import Cost
from scoreline.server.running import Plan

from scoreline import cli
from scoreline.server.guards import supervision
from scoreline.server.jobs.receiving import Incoming
from scoreline.server.jobs.worker import work
from scoreline.server.main import app

DECODED, STARTED = Counter(), Counter()


def decode(upload):
    orders = dict(upload.query)
    DECODED[orders.get("id")] += 1
    work.reserve(int(orders.get("bytes", 0)), "an unpacked body")
    cost = Cost(float(orders.get("seconds", 0)), int(orders.get("memory", 0)), "a long think")
    return Plan(cost, orders.get("kind"), partial(job, upload, orders))


def job(upload, orders):
    STARTED[orders.get("id")] += 1
    while "deaf_until" in orders and not Path(orders["deaf_until"]).exists():
        time.sleep(0.005)
    while "until" in orders and not Path(orders["until"]).exists():
        work.checkpoint()
        time.sleep(0.005)
    work.checkpoint()
    if "fail" in orders:
        raise {"error": ValueError, "panic": BaseException}[orders["fail"]](bytes(upload.body).decode())
    work.scored(len(upload.body))
    place = work.supervisor.get()
    return JSONResponse(
        {
            "place": place.lane.name if isinstance(place, supervision.Slot) else "loop",
            "size": len(upload.body),
            "steps": [DECODED[orders["id"]], STARTED[orders["id"]]] if "id" in orders else None,
            "filler": "0" * int(orders.get("reply", 0)),
        }
    )


async def puppet(request: Request):
    return await request.app.state.admission.respond(Incoming(request.scope, request.receive), decode)


def with_puppet(application):
    application.post("/v1/puppet")(puppet)
    return application


if __name__ == "__main__":
    # A pause of a busy machine must not move a job that a test expects on the event loop.
    supervision.INLINE_STAY_SECONDS = 0.5
    with_puppet(app)
    cli.main()
