"""JSON lines on standard output, written by a thread, so that a slow reader never holds up a request."""

import os
import threading
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager

import msgspec

from scoreline.server.guards import monitoring

STANDARD_OUTPUT = 1
BACKLOG_LINES = 20_000
PAUSE_SECONDS = 0.05
ATOMIC_BYTES = 4096
"""A pipe keeps a write of this size whole, so lines from several workers do not mix."""


class Log:
    def __init__(self) -> None:
        self._lines: deque[bytes] = deque()

    def write(self, entry: dict[str, object]) -> None:
        if len(self._lines) < BACKLOG_LINES:
            self._lines.append(msgspec.json.encode(entry) + b"\n")
        else:
            monitoring.LOST_LINES.inc()

    @contextmanager
    def flowing(self) -> Iterator[None]:
        closing = threading.Event()

        def keep_flushing() -> None:
            while not closing.wait(PAUSE_SECONDS):
                self._flush()
            self._flush()

        writer = threading.Thread(target=keep_flushing, name="log", daemon=True)
        writer.start()
        try:
            yield
        finally:
            closing.set()
            writer.join(timeout=2)

    def _flush(self) -> None:
        while self._lines:
            batch = self._lines.popleft()
            while self._lines and len(batch) + len(self._lines[0]) <= ATOMIC_BYTES:
                batch += self._lines.popleft()
            try:
                while batch:
                    batch = batch[os.write(STANDARD_OUTPUT, batch) :]
            except OSError:
                monitoring.LOST_LINES.inc(batch.count(b"\n"))
