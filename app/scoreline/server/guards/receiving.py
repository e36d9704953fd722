"""Receive a body under the size limit, the stall limit and the memory set aside for uploads."""

import asyncio
from contextlib import ExitStack
from io import BytesIO

from starlette.requests import Request

from scoreline.core.cost import Cost
from scoreline.core.errors import TooLarge
from scoreline.server.guards.capacity import WORKING_COPIES, Capacity
from scoreline.server.guards.pools import Claim
from scoreline.server.problems import Abandoned, Stalled
from scoreline.server.settings import Settings

PIECE_BYTES = 64 << 10
SLOW_SECONDS = 0.5
EARNEST_BYTES = 1 << 20
"""A large upload is taken at its word only once it has sent this much."""


async def receive_body(request: Request, settings: Settings, capacity: Capacity, held: ExitStack) -> bytes:
    """The body, whose memory stays claimed until `held` closes."""
    declared = int(request.headers.get("content-length", 0))
    _check_size(declared, settings, capacity)
    # BytesIO grows in place and hands its buffer over without a copy; joining chunks would need twice the memory.
    buffer = BytesIO()
    has_more = await _receive_piece(request, buffer, settings, capacity)
    if has_more or buffer.tell() > PIECE_BYTES:
        quick, heavy = (held.enter_context(Claim(lane.uploads)) for lane in (capacity.quick, capacity.heavy))
        loop, is_slow = asyncio.get_running_loop(), False
        while True:
            # A brisk upload claims all that it will need, so that it is sure to finish. A slow one keeps only what
            # it has sent, or a few stalled clients could shut out everyone else.
            expected = declared or 1 << buffer.tell().bit_length()
            claim = quick if capacity.lane_for_body(expected) is capacity.quick else heavy
            if claim is heavy and buffer.tell() < EARNEST_BYTES:
                claim, expected = quick, buffer.tell()
            elif claim is heavy:
                quick.shrink_to(0)
            await claim.grow_to(min(buffer.tell() if is_slow else expected, claim.pool.capacity))
            if not has_more:
                break
            timer = loop.call_later(SLOW_SECONDS, claim.shrink_to, buffer.tell())
            try:
                has_more = await _receive_piece(request, buffer, settings, capacity)
            finally:
                timer.cancel()
            is_slow = loop.time() >= timer.when()
    return buffer.getvalue()


async def _receive_piece(request: Request, buffer: BytesIO, settings: Settings, capacity: Capacity) -> bool:
    """Whether more follows. The clock runs over a whole piece, so a byte now and then does not keep an upload alive."""
    goal, has_more = buffer.tell() + PIECE_BYTES, True
    try:
        async with asyncio.timeout(settings.stall_seconds):
            while has_more and buffer.tell() < goal:
                message = await request.receive()
                if message["type"] == "http.disconnect":
                    raise Abandoned
                buffer.write(message.get("body", b""))
                has_more = message.get("more_body", False)
    except TimeoutError:
        detail = (
            f"The upload stalled after {buffer.tell():,} bytes: the limit is {settings.stall_seconds:g} s for each "
            f"{PIECE_BYTES >> 10} KiB. Check that Content-Length is the size of the body, and send it again."
        )
        raise Stalled("upload_stalled", detail) from None
    _check_size(buffer.tell(), settings, capacity)
    return has_more


def _check_size(size: int, settings: Settings, capacity: Capacity) -> None:
    if size > settings.max_body_bytes:
        detail = (
            f"The body passes the limit of {settings.max_body_bytes:,} bytes. Send only the columns that are needed, "
            "or as Parquet or Arrow, or raise SCORELINE_MAX_BODY_BYTES."
        )
        raise TooLarge("body_too_large", detail)
    capacity.check(Cost(0, WORKING_COPIES * size, "the body"))
