"""Answers requests that are plainly tiny on the event loop, where they need no hop to a worker and back.

Nothing can stop a job there. So it must be a short text, for plain values as JSON, with the very options of a request
that a worker has answered at once.
"""

import asyncio
import time
from typing import Any

from scoreline.server.jobs.worker import Order, WrittenReply, reply_to, verb_at
from scoreline.service.steps import Prepared

TINY_BYTES = 32 << 10
OVERSTAYED_SECONDS = 0.025
MOST_KINDS = 4096


class TinyRequests:
    def __init__(self) -> None:
        self.known: set[int] = set()
        """Each envelope that may be decoded here, and each pair of an envelope and a kind that may be run here.

        They are hashes, since no user's text is kept."""

        self._rehearsal: asyncio.Task[None] | None = None

    def reply(self, order: Order) -> WrittenReply | None:
        """None for a request that must go to a worker."""
        envelope = _envelope(order)
        if envelope not in self.known:
            return None
        start = time.thread_time()
        try:
            prepared = order.prepared()
            is_known = _is_json(order, prepared) and hash((envelope, prepared.kind)) in self.known
            return reply_to(prepared) if is_known else None
        finally:
            if time.thread_time() - start > OVERSTAYED_SECONDS:
                self.known.discard(envelope)

    def learn(self, order: Order) -> None:
        """Takes a request that a worker found to be tiny."""
        if self._rehearsal is None or self._rehearsal.done():
            self._rehearsal = asyncio.create_task(asyncio.to_thread(self._rehearse, order))

    def _rehearse(self, order: Order) -> None:
        """The first run in this process may import a library or build a schema, so it is made in a thread."""
        if (envelope := _envelope(order)) is None:
            return
        if not _is_json(order, prepared := order.prepared()):
            return
        reply_to(prepared)
        if len(self.known) >= MOST_KINDS:
            self.known.clear()
        self.known.update((envelope, hash((envelope, prepared.kind))))


def _envelope(order: Order) -> int | None:
    """Stands for all of a request but its body. None where the body is not tiny."""
    upload = order.upload
    if order.shared_body or order.wants_progress or upload.content_type.startswith("multipart/"):
        return None
    if not (isinstance(upload.body, bytes) and len(upload.body) <= TINY_BYTES and _is_plain_text(upload.body)):
        return None
    return hash((order.verb, order.subject, upload.content_type, upload.content_encoding, *upload.query))


def _is_json(order: Order, prepared: Prepared[Any]) -> bool:
    """20 kB can make a matrix of millions of cells, which other formats take seconds to write."""
    return prepared.format is verb_at(order.verb).formats.get("json")


def _is_plain_text(body: bytes) -> bool:
    """Any other body may unpack to far more than its size. So may a sparse vector, whose key an escape could hide."""
    if b"\0" in body or b"indices" in body or b"\\u" in body:
        return False
    try:
        return body.isascii() or bool(body.decode())
    except UnicodeDecodeError:
        return False
