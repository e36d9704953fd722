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


class Log(QueueListener):
    queue: SimpleQueue[Any]

    def __init__(self) -> None:
        super().__init__(SimpleQueue())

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
        """One unbuffered write, so that lines from several workers do not mix."""
        try:
            os.write(STANDARD_OUTPUT, msgspec.json.encode(record) + b"\n")
        except OSError:
            monitoring.LOST_LINES.inc()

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
