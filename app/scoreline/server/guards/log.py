"""JSON lines on standard output, written by a thread, so that a slow reader never holds up a request."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from logging.handlers import QueueListener
from queue import SimpleQueue
from typing import Any

import msgspec

from scoreline.server.guards import monitoring

STANDARD_OUTPUT = 1
BACKLOG_LINES = 20_000
PAUSE_SECONDS = 0.05
CLOSING_SECONDS = 2
ATOMIC_BYTES = 4096
"""A pipe keeps a write of this size whole, so lines from several workers do not mix."""


class Log(QueueListener):
    queue: SimpleQueue[Any]

    def __init__(self) -> None:
        super().__init__(SimpleQueue())
        self._batch = b""

    def write(self, entry: dict[str, object]) -> None:
        if self.queue.qsize() < BACKLOG_LINES:
            self.queue.put(entry)
        else:
            monitoring.LOST_LINES.inc()

    def dequeue(self, block: bool) -> Any:
        """Waking a thread for each line would cost a small request a tenth of its time."""
        while self.queue.empty():
            time.sleep(PAUSE_SECONDS)
        return self.queue.get()

    def handle(self, record: Any) -> None:
        line = msgspec.json.encode(record) + b"\n"
        if len(self._batch) + len(line) > ATOMIC_BYTES:
            self._flush()
        self._batch += line
        if self.queue.qsize() <= 1:  # What is left may be the mark that ends the thread.
            self._flush()

    def _flush(self) -> None:
        batch, self._batch = self._batch, b""
        try:
            while batch:
                batch = batch[os.write(STANDARD_OUTPUT, batch) :]
        except OSError:
            monitoring.LOST_LINES.inc(batch.count(b"\n"))

    @contextmanager
    def flowing(self) -> Iterator[None]:
        self.start()
        try:
            yield
        finally:
            # `stop` would wait for ever on an output that nobody reads.
            self.enqueue_sentinel()
            if self._thread:
                self._thread.join(CLOSING_SECONDS)
