"""The memory of a server's whole tree of processes, since jobs run in its workers."""

import multiprocessing
import os
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import psutil

MEBIBYTE = 1 << 20


def tree_mebibytes(processes: list[psutil.Process]) -> float:
    """No less than a server's processes hold: the pages of each, the libraries once, and the files of bodies."""
    own, libraries = 0, 0
    for process in processes:
        with suppress(OSError, KeyError):
            status = dict(re.findall(r"Rss(\w+):\s+(\d+)", Path(f"/proc/{process.pid}/status").read_text()))
            own += int(status["Anon"])
            libraries = max(libraries, int(status["File"]))
    for descriptor in Path(f"/proc/{processes[0].pid}/fd").iterdir():
        with suppress(OSError):
            own += descriptor.stat().st_blocks // 2 * ("memfd:" in os.readlink(descriptor))
    return (own + libraries) / 1024


def tree_of(process_id: int) -> list[psutil.Process]:
    return [front := psutil.Process(process_id), *front.children(recursive=True)]


def _watch_memory(process_id: int, peak: Any, is_over: Any) -> None:
    while not is_over.is_set():
        processes = tree_of(process_id)
        for _ in range(10):
            peak.value = max(peak.value, tree_mebibytes(processes))
            time.sleep(0.003)


@contextmanager
def peak_memory(process_id: int) -> Iterator[Any]:
    """Its `value` is the most MiB that another process saw the whole server hold, looking every few milliseconds."""
    peak, is_over = multiprocessing.Value("d", 0), multiprocessing.Event()
    (watcher := multiprocessing.Process(target=_watch_memory, args=(process_id, peak, is_over))).start()
    while not peak.value and watcher.is_alive():
        time.sleep(0.001)
    try:
        yield peak
    finally:
        is_over.set()
        watcher.join()
