"""One line on a terminal that says what long work is doing."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TextIO

QUIET_SECONDS = 1.0
PAUSE_SECONDS = 0.2
ERASE = "\r\x1b[K"


@contextmanager
def progress_line(stream: TextIO) -> Iterator[Callable[[str, int, int], None]]:
    """Gives the function that is told the stage, and how many of how many tasks in it are done."""
    doing, start, finished = "Working", time.monotonic(), threading.Event()

    def report(stage: str, done: int, total: int) -> None:
        nonlocal doing
        doing = f"{stage.capitalize()}: {done:,} of {total:,}"

    def draw() -> None:
        if finished.wait(QUIET_SECONDS):
            return
        while not finished.is_set():
            print(f"{ERASE}{doing} ({time.monotonic() - start:.0f} s)", end="", file=stream, flush=True)
            finished.wait(PAUSE_SECONDS)
        print(ERASE, end="", file=stream, flush=True)

    drawer = threading.Thread(target=draw, name="progress")
    if stream.isatty():
        drawer.start()
    try:
        yield report
    finally:
        finished.set()
        if drawer.is_alive():
            drawer.join()
