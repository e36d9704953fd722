"""Answers requests that are plainly tiny on the event loop, where they need no hop to a worker and back.

Nothing can stop a job there. So it must be a short text, for plain values, with the very options of a request that a
worker has answered at once.
"""

import asyncio
import time
from collections.abc import Hashable

from scoreline.server.jobs.worker import Order, Reply, reply_to

TINY_BYTES = 16 << 10
BRIEF_SECONDS = 0.005
OVERSTAYED_SECONDS = 0.025
MOST_KINDS = 4096


class TinyRequests:
    def __init__(self) -> None:
        self.known: set[Hashable] = set()
        """Each envelope that may be decoded here, and each pair of an envelope and a kind that may be run here."""

        self._rehearsal: asyncio.Task[None] | None = None

    def reply(self, order: Order) -> Reply | None:
        """None for a request that must go to a worker."""
        envelope = _envelope(order)
        if envelope not in self.known:
            return None
        start = time.thread_time()
        try:
            prepared = order.prepared()
            return reply_to(prepared) if (envelope, prepared.kind) in self.known else None
        finally:
            if time.thread_time() - start > OVERSTAYED_SECONDS:
                self.known.discard(envelope)

    def learn(self, order: Order, reply: Reply) -> None:
        is_free = self._rehearsal is None or self._rehearsal.done()
        if is_free and reply.kind is not None and reply.seconds < BRIEF_SECONDS and (envelope := _envelope(order)):
            self._rehearsal = asyncio.create_task(self._rehearse(order, envelope, reply.kind))

    async def _rehearse(self, order: Order, envelope: Hashable, kind: str) -> None:
        """The first run in this process may import a library or build a schema, so it is made in a thread."""
        await asyncio.to_thread(lambda: reply_to(order.prepared()))
        if len(self.known) >= MOST_KINDS:
            self.known.clear()
        self.known |= {envelope, (envelope, kind)}


def _envelope(order: Order) -> Hashable | None:
    """All of a request but its body, by a hash, since no user's text is kept. None where the body is not tiny."""
    upload = order.upload
    body = upload.body
    if order.shared_body or order.wants_progress or not isinstance(body, bytes) or len(body) > TINY_BYTES:
        return None
    # Any other body may unpack to far more than its size, and so may a sparse vector, which states its own.
    if not _is_text(body) or b"indices" in body or upload.content_type.startswith("multipart/"):
        return None
    return order.verb, order.subject, hash((upload.content_type, upload.content_encoding, *upload.query))


def _is_text(body: bytes) -> bool:
    try:
        return body.isascii() or bool(body.decode())
    except UnicodeDecodeError:
        return False
