"""Receive a body, decode it once, run it where its estimate says, and stop it when nobody waits for it."""

import asyncio
from collections.abc import Callable, Hashable
from typing import NamedTuple

from starlette.responses import Response

from scoreline.readers.upload import Upload
from scoreline.server.guards.receiving import Incoming
from scoreline.server.settings import Settings


class Plan(NamedTuple):
    kind: Hashable
    run: Callable[[], Response]


class Admission:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings

    async def respond(self, request: Incoming, decode: Callable[[Upload], Plan]) -> Response:
        upload = request.upload(await request.body(self.settings), self.settings.max_body_bytes)
        return await asyncio.to_thread(lambda: decode(upload).run())
