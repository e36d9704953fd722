"""Receive a body, find its job a place to run, and stop the job when nobody waits for it."""

import asyncio
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial

from starlette.requests import Request
from starlette.responses import Response

from scoreline.readers.upload import Upload
from scoreline.server.guards.capacity import INLINE, Capacity, Demand
from scoreline.server.guards.pools import Claim
from scoreline.server.guards.receiving import receive_body
from scoreline.server.guards.supervision import InlineRun, Run, SlotRun
from scoreline.server.problems import Abandoned
from scoreline.server.settings import Settings


async def respond(request: Request, job: Callable[[Upload], Response]) -> Response:
    """Run a job on the request's body.

    The job must be pure: when it announces more than its place allows (`work.expect`, `work.reserve`), it is started
    again in a larger one. It reports its rows with `work.scored`, and may raise a refusal or a validation error.
    """
    with ExitStack() as held:
        upload = await _receive_upload(request, held)
        return await _compute(request, partial(job, upload), Demand(len(upload.body)))


async def _receive_upload(request: Request, held: ExitStack) -> Upload:
    settings: Settings = request.app.state.settings
    return Upload(
        await receive_body(request, settings, request.app.state.capacity, held),
        request.headers.get("content-type", ""),
        ", ".join(request.headers.getlist("content-encoding")),
        request.query_params.multi_items() if request.scope["query_string"] else (),
        settings.max_body_bytes,
    )


async def _compute(request: Request, job: Callable[[], Response], demand: Demand) -> Response:
    """Run a job once the body has been received."""
    capacity: Capacity = request.app.state.capacity
    if demand.within(INLINE) and not capacity.importers:
        run = InlineRun(capacity, demand)
        if response := run(job):
            return _noted(request, run, response)
        demand = run.demand
    computing = asyncio.create_task(_compute_in_slot(request, job, demand))
    # With the body read, the only message left is the one that says that the client has gone.
    leaving = asyncio.ensure_future(request.receive())
    try:
        await asyncio.wait((computing, leaving), return_when=asyncio.FIRST_COMPLETED)
    finally:
        leaving.cancel()
        if computing.cancel():
            await asyncio.wait((computing,))
    if computing.cancelled():
        raise Abandoned
    return computing.result()


async def _compute_in_slot(request: Request, job: Callable[[], Response], demand: Demand) -> Response:
    capacity: Capacity = request.app.state.capacity
    while True:
        lane = capacity.lane_for(demand)
        with Claim(lane.slots) as slot, Claim(lane.memory) as memory:
            await slot.grow_to(1)
            await memory.grow_to(demand.memory)
            run = SlotRun(capacity, demand, memory, request.app.state.settings.deadline_seconds)
            thread = asyncio.wrap_future(lane.threads.submit(run, job))
            try:
                await asyncio.wait((thread,))
            except asyncio.CancelledError:
                # A thread cannot be killed, so its slot and memory stay taken until it reaches a checkpoint.
                run.is_abandoned = True
                await asyncio.gather(thread, return_exceptions=True)
                raise
        if response := thread.result():
            return _noted(request, run, response)
        demand = run.demand


def _noted(request: Request, run: Run, response: Response) -> Response:
    request.scope["rows"] = run.rows
    return response
