"""Receives a body under the size limit, the stall limit and the memory that is set aside for uploads."""

import asyncio
from urllib.parse import parse_qsl

from starlette.datastructures import Headers
from starlette.types import Receive, Scope

from scoreline.core.errors import Refusal, TooLarge
from scoreline.readers.upload import Upload
from scoreline.server.jobs.bodies import BodyFile
from scoreline.server.jobs.pools import Claim, Pool
from scoreline.server.jobs.supervisor import Supervisor
from scoreline.server.settings import Settings

PIECE_BYTES = 64 << 10
QUICK_BODY_BYTES = 4 << 20
SLOW_SECONDS = 0.5
EARNEST_BYTES = 1 << 20
"""A large upload is taken at its word only once it has sent this much."""


class Abandoned(Refusal):
    """The client has left. Only the log sees this status, which is nginx's for the same event."""

    def __init__(self) -> None:
        super().__init__("client_left", "The client closed the connection.")


class Stalled(Refusal):
    """The body stopped arriving."""


class Reception:
    """What the uploads of one server share. Short and long bodies have a pool each, so neither waits for the other."""

    def __init__(self, settings: Settings, supervisor: Supervisor) -> None:
        self.settings = settings
        self.supervisor = supervisor
        memory = supervisor.ceiling
        self.quick = Pool("quick_upload_bytes", memory // 32, 8 * settings.queue_length, settings.queue_seconds)
        self.heavy = Pool("heavy_upload_bytes", memory // 7, settings.queue_length, settings.queue_seconds)

    def check_size(self, size: int) -> None:
        if size > self.settings.max_body_bytes:
            detail = (
                f"The body passes the limit of {self.settings.max_body_bytes:,} bytes. Send only the columns that are "
                "needed, or as Parquet or Arrow, or raise SCORELINE_MAX_BODY_BYTES."
            )
            raise TooLarge("body_too_large", detail)
        # No job is watched yet, and the columns that are read from a body take about as much again.
        if size > self.supervisor.ceiling // 2:
            raise self.supervisor.too_large()


class Incoming:
    """A request whose body has yet to arrive. The body's memory stays claimed until `release`."""

    def __init__(self, scope: Scope, receive: Receive, reception: Reception) -> None:
        self.scope = scope
        self.receive = receive
        self.reception = reception
        self.headers: dict[bytes, bytes] = dict(scope["headers"])
        self.size = 0
        self.file: BodyFile | None = None
        """Holds a body of more than one piece."""

        self._pieces: list[bytes] = []
        self._claims: list[Claim] = []

    async def upload(self) -> Upload:
        declared = int(self.headers.get(b"content-length", 0))
        self.reception.check_size(declared)
        has_more = await self._receive_piece()
        if has_more or self.size > PIECE_BYTES:
            await self._receive_rest(has_more, declared)
        query = self.scope["query_string"]
        is_encoded = b"content-encoding" in self.headers
        parameters = parse_qsl(query.decode("latin-1"), keep_blank_values=True) if query else []
        return Upload(
            b"".join(self._pieces) if self.size or "source" not in dict(parameters) else None,
            self.headers.get(b"content-type", b"").decode("latin-1"),
            ", ".join(Headers(scope=self.scope).getlist("content-encoding")) if is_encoded else "",
            parameters,
            self.reception.settings.max_body_bytes,
        )

    def release(self) -> None:
        if self.file:
            self.reception.supervisor.bodies.give_back(self.file)
        for claim in self._claims:
            claim.shrink_to(0)

    async def _receive_rest(self, has_more: bool, declared: int) -> None:
        quick = Claim(self.reception.quick)
        heavy = Claim(self.reception.heavy)
        self._claims = [quick, heavy]
        loop = asyncio.get_running_loop()
        is_slow = False
        while True:
            # A brisk upload claims all that it will need, so that it is sure to finish. A slow one keeps only what
            # it has sent, or a few stalled clients could shut out everyone else.
            expected = declared or 1 << self.size.bit_length()
            claim = quick
            if expected > QUICK_BODY_BYTES and self.size < EARNEST_BYTES:
                expected = self.size
            elif expected > QUICK_BODY_BYTES:
                quick.shrink_to(0)
                claim = heavy
            await claim.grow_to(min(self.size if is_slow else expected, claim.pool.capacity))
            # A spare file may be large, so only an upload that has been given its room takes one.
            if not has_more or self.size >= EARNEST_BYTES:
                self._store()
            if not has_more:
                return
            timer = loop.call_later(SLOW_SECONDS, claim.shrink_to, self.size)
            try:
                has_more = await self._receive_piece()
            finally:
                timer.cancel()
            is_slow = loop.time() >= timer.when()

    def _store(self) -> None:
        self.file = self.file or self.reception.supervisor.bodies.take()
        for piece in self._pieces:
            self.file.write(piece)
        self._pieces.clear()

    async def _receive_piece(self) -> bool:
        """Whether more follows. The clock runs over a whole piece, so a trickle does not keep an upload alive."""
        seconds = self.reception.settings.stall_seconds
        goal = self.size + PIECE_BYTES
        has_more = True
        try:
            async with asyncio.timeout(seconds):
                while has_more and self.size < goal:
                    message = await self.receive()
                    if message["type"] == "http.disconnect":
                        raise Abandoned
                    self._pieces.append(message.get("body", b""))
                    self.size += len(self._pieces[-1])
                    has_more = message.get("more_body", False)
        except TimeoutError:
            detail = (
                f"The upload stalled after {self.size:,} bytes: the limit is {seconds:g} s for each "
                f"{PIECE_BYTES >> 10} KiB. Check that Content-Length is the size of the body, and send it again."
            )
            raise Stalled("upload_stalled", detail) from None
        self.reception.check_size(self.size)
        return has_more
