"""Puts off Python's full garbage collections while a pass holds the summaries of very many groups.

Those form no cycles, yet each collection walks them all, and no other thread runs meanwhile. Young objects are
collected as usual.
"""

import gc
import threading
from collections.abc import Iterator
from contextlib import contextmanager

NEVER = 1 << 30
_lock = threading.Lock()
_earlier: list[tuple[int, int, int]] = []
"""The thresholds that each running pass found. The last to end restores those of the first."""


@contextmanager
def without_full_collections() -> Iterator[None]:
    with _lock:
        _earlier.append(thresholds := gc.get_threshold())
        gc.set_threshold(*thresholds[:2], NEVER)
    try:
        yield
    finally:
        with _lock:
            gc.set_threshold(*_earlier.pop())
