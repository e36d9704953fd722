"""A reply as server-sent events: `progress` while a source is read, then `result` or `error`."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable

import msgspec
from starlette.responses import Response, StreamingResponse
from starlette.types import Scope, Send

from scoreline.datasets.backend import Report
from scoreline.server.problems import problem_response

MEDIA_TYPE = "text/event-stream"
DESCRIPTION = f"With `Accept: {MEDIA_TYPE}` it is `progress` events, then one `result` or one `error`."
HEADERS = {"cache-control": "no-store", "x-accel-buffering": "no"}
PAUSE_SECONDS = 0.25
SILENT_SECONDS = 10
"""After this long a comment is sent, so that no proxy takes the connection for idle."""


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


async def send_events(answer: Callable[[Report], Awaitable[Response]], scope: Scope, send: Send) -> None:
    """The work itself listens for the client to leave, and then ends the stream."""
    progress = Progress()
    work = asyncio.ensure_future(answer(progress))
    work.add_done_callback(lambda _: progress.events.put_nowait(None))

    async def stream(event: bytes | None) -> AsyncIterator[bytes]:
        while event is not None:
            yield event
            try:
                event = await asyncio.wait_for(progress.events.get(), SILENT_SECONDS)
            except TimeoutError:
                event = b": working\n\n"
        if error := work.exception():
            yield _event("error", problem_response(error, scope).body)
        else:
            yield _event("result", work.result().body)

    try:
        first = await progress.events.get()
        # What is refused before any progress gets a problem document with its own status.
        if first is None:
            work.result()
        await StreamingResponse(stream(first), headers=HEADERS, media_type=MEDIA_TYPE).stream_response(send)
    finally:
        work.cancel()


def _event(name: str, data: bytes | memoryview) -> bytes:
    return b"event: %s\ndata: %s\n\n" % (name.encode(), data)
