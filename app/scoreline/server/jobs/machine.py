"""The cores and memory that the server may really use, which in a container is less than the machine has."""

import ctypes
import math
import platform
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

from scoreline.core.threads import CORES

CGROUPS = Path("/sys/fs/cgroup")
MEMBERSHIP = Path("/proc/self/cgroup")

GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
M_TRIM_THRESHOLD = -1
M_MMAP_MAX = -4
M_ARENA_MAX = -8


def keep_freed_memory(most_bytes: int) -> None:
    """By default each large buffer goes back to the kernel, and the next request faults it in again, 4 KiB at a time.

    This tunes glibc, and elsewhere does nothing.
    """
    if GLIBC:
        # With a heap for each thread, each would keep its own freed memory.
        GLIBC.mallopt(M_ARENA_MAX, 1)
        GLIBC.mallopt(M_MMAP_MAX, 0)
        GLIBC.mallopt(M_TRIM_THRESHOLD, most_bytes)


def release_freed_memory() -> None:
    if GLIBC:
        GLIBC.malloc_trim(0)


def resident_bytes(process: psutil.Process) -> int:
    """Without mapped files where the system tells them apart, since libraries and bodies are counted once for all."""
    try:
        memory = process.memory_info()
    except psutil.Error:
        return 0
    return int(memory.rss - getattr(memory, "shared", 0))


def usable_cores() -> int:
    cores = [CORES]
    for limit in (*_limits("", "cpu.max"), *_limits("cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us")):
        cores.append(math.ceil(limit[0] / limit[1]))
    return min(cores)


def usable_memory() -> int:
    limits = (*_limits("", "memory.max"), *_limits("memory", "memory.limit_in_bytes"))
    return min([int(psutil.virtual_memory().total), *(limit[0] for limit in limits)])


def _limits(controller: str, *files: str) -> Iterator[list[int]]:
    """The numbers in these files of our control group and of each one above it. Version 2 has no controller name."""
    for line in MEMBERSHIP.read_text().splitlines() if MEMBERSHIP.exists() else ():
        _, controllers, path = line.split(":", 2)
        if controller in controllers.split(","):
            group = Path(path.lstrip("/"))
            for folder in (group, *group.parents):
                with suppress(OSError):
                    words = " ".join((CGROUPS / controller / folder / file).read_text() for file in files).split()
                    # No limit is spelt "max" or -1.
                    if words and all(word.isdigit() for word in words):
                        yield [int(word) for word in words]
