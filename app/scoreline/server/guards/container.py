"""The cores and memory that this process may really use, which in a container is less than the machine has."""

import math
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

from scoreline.core.threads import CORES

CGROUPS = Path("/sys/fs/cgroup")
MEMBERSHIP = Path("/proc/self/cgroup")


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
