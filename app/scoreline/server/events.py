"""A reply as server-sent events: `progress` while a source is read, then `result` or `error`."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable

import msgspec
from starlette.responses import Response, StreamingResponse
from starlette.types import Receive, Scope, Send

from scoreline.server.problems import ProblemResponse, problem_from

MEDIA_TYPE = "text/event-stream"
DESCRIPTION = f"With `Accept: {MEDIA_TYPE}` it is `progress` events, then one `result` or one `error`."
PAUSE_SECONDS = 0.25
SILENT_SECONDS = 10
"""After this long a comment is sent, so that no proxy takes the connection for idle."""

Report = Callable[[str, int, int], None]


def wants_events(accept: str) -> bool:
    """Generated clients list every type that an operation has, and expect JSON."""
    accepted = accept.lower()
    return MEDIA_TYPE in accepted and "application/json" not in accepted


class Progress:
    """Passes a job's reports to the event loop: the first and last of each stage, and a few a second between."""

    def __init__(self) -> None:
        self.loop = asyncio.get_running_loop()
        self.events = asyncio.Queue[bytes | None]()
        self.last: tuple[str, int, int] | None = None
        self.next_time = 0.0

    def __call__(self, stage: str, done: int, total: int) -> None:
        if (stage, done, total) != self.last and (done in (0, total) or time.monotonic() > self.next_time):
            self.last = (stage, done, total)
            self.next_time = time.monotonic() + PAUSE_SECONDS
            data = msgspec.json.encode({"stage": stage, "done": done, "total": total})
            self.loop.call_soon_threadsafe(self.events.put_nowait, _event("progress", data))


class EventStream(StreamingResponse):
    def __init__(self, first: bytes | None, progress: Progress, work: asyncio.Future[Response]) -> None:
        headers = {"cache-control": "no-store", "x-accel-buffering": "no"}
        super().__init__(self._events(first, progress.events), headers=headers, media_type=MEDIA_TYPE)
        self.work = work
        self.problem = ""

    async def _events(self, event: bytes | None, events: asyncio.Queue[bytes | None]) -> AsyncIterator[bytes]:
        while event is not None:
            yield event
            try:
                event = await asyncio.wait_for(events.get(), SILENT_SECONDS)
            except TimeoutError:
                event = b": working\n\n"
        error = self.work.exception()
        response = ProblemResponse(problem_from(error)) if error else self.work.result()
        self.problem = response.code if isinstance(response, ProblemResponse) else ""
        yield _event("error" if self.problem else "result", bytes(response.body))
        if error and response.status_code == 500:
            raise error

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        """The work itself listens for the client to leave, and then ends the stream."""
        try:
            await self.stream_response(send)
        finally:
            self.work.cancel()
            if self.problem:
                scope["problem"] = self.problem


async def as_events(answer: Callable[[Report], Awaitable[Response]]) -> Response:
    """What is refused before any progress gets a problem document with its own status."""
    progress = Progress()
    work = asyncio.ensure_future(answer(progress))
    work.add_done_callback(lambda _: progress.events.put_nowait(None))
    try:
        first = await progress.events.get()
    except asyncio.CancelledError:
        work.cancel()
        raise
    if first is None and (error := work.exception()):
        raise error
    return EventStream(first, progress, work)


def _event(name: str, data: bytes) -> bytes:
    return b"event: %s\ndata: %s\n\n" % (name.encode(), data)
