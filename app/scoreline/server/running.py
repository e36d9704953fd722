"""Receive a body, decode it once, run it where its estimate says, and stop it when nobody waits for it."""

import asyncio
from collections.abc import Callable, Hashable
from functools import partial
from typing import NamedTuple

from starlette.responses import Response

from scoreline.core import work
from scoreline.core.cost import Cost
from scoreline.core.errors import Refusal
from scoreline.readers.upload import Upload
from scoreline.server.guards.capacity import INLINE_BODY_BYTES, Capacity, Lane, decoding
from scoreline.server.guards.receiving import Incoming
from scoreline.server.guards.supervision import EventLoop, Outgrown, Place, Slot
from scoreline.server.problems import Abandoned, ProblemResponse, problem_from
from scoreline.server.settings import Settings


class Plan(NamedTuple):
    """A request that has been decoded."""

    cost: Cost
    kind: Hashable
    """Requests to one path that are of one kind run the same code."""

    run: Callable[[], Response]


class Steps:
    """Decoding, and then running. Called again in another place, it goes on with the step that it had reached."""

    def __init__(self, path: str, upload: Upload, decode: Callable[[Upload], Plan]) -> None:
        self.path, self.decode = path, decode
        self.state: Upload | Plan = upload

    def lane(self, capacity: Capacity) -> Lane:
        if isinstance(self.state, Plan):
            return capacity.lane_for(self.state.cost)
        return capacity.lane_for_body(len(self.state.body or b""))

    def __call__(self, place: Place) -> Response | None:
        """None when the next step does not fit on the event loop."""
        token = work.supervisor.set(place)
        try:
            if isinstance(self.state, Upload):
                # The plan takes the upload's place, which frees the body.
                kind = self.path, self.state.content_type[:64]
                self.state = place.timed(kind, partial(self.decode, self.state))
            place.require(self.state.cost)
            return place.timed((self.path, self.state.kind), self.state.run)
        except Outgrown:
            return None
        except Refusal as refusal:
            # Here, and not in a handler: the traceback holds the job's arrays, which must go when the slot does.
            return ProblemResponse(problem_from(refusal))
        finally:
            work.supervisor.reset(token)


class Admission:
    def __init__(self, settings: Settings) -> None:
        self.settings, self.capacity = settings, Capacity(settings)

    async def respond(self, request: Incoming, decode: Callable[[Upload], Plan]) -> Response:
        settings, capacity = self.settings, self.capacity
        try:
            body = await request.body(settings, capacity)
            size, is_short_text = len(body), len(body) <= INLINE_BODY_BYTES and _is_text(body)
            steps = Steps(request.scope["path"], request.upload(body, settings.max_body_bytes), decode)
            del body
            place: Place = EventLoop(capacity)
            response = steps(place) if is_short_text else None
            if response is None:
                place = Slot(capacity, steps.lane(capacity), settings.deadline_seconds)
                response = await _unless_client_leaves(request, asyncio.create_task(_run_in(place, steps, size)))
        finally:
            request.release()
        request.scope["rows"] = place.rows
        return response


def _is_text(body: bytes) -> bool:
    """Any other body may unpack to far more than its size."""
    try:
        return body.isascii() or bool(body.decode())
    except UnicodeDecodeError:
        return False


async def _run_in(slot: Slot, steps: Steps, size: int) -> Response:
    try:
        await slot.take(int(decoding(size).memory))
        thread = asyncio.wrap_future(slot.capacity.threads.submit(steps, slot))
        try:
            await asyncio.wait((thread,))
        except asyncio.CancelledError:
            slot.abandon()
            await asyncio.gather(thread, return_exceptions=True)
            raise
        response = thread.result()
        assert response is not None
        return response
    finally:
        slot.leave()


async def _unless_client_leaves(request: Incoming, computing: asyncio.Task[Response]) -> Response:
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
