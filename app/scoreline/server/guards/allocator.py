"""Spares large requests a page fault for every 4 KiB that they touch. It tunes glibc, and elsewhere does nothing."""

import ctypes
import platform

GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
M_TRIM_THRESHOLD, M_TOP_PAD, M_MMAP_THRESHOLD, M_ARENA_MAX = -1, -2, -3, -8
LARGEST_KEPT = 32 << 20
"""glibc maps any larger block afresh, whatever it is told."""


def keep_freed_memory() -> None:
    """By default each large buffer goes back to the kernel, and the next request has to fault it in again."""
    if GLIBC:
        # With a heap for each thread, each would keep its own freed memory.
        GLIBC.mallopt(M_ARENA_MAX, 1)
        GLIBC.mallopt(M_MMAP_THRESHOLD, LARGEST_KEPT)
        GLIBC.mallopt(M_TRIM_THRESHOLD, 2 * LARGEST_KEPT)
        GLIBC.mallopt(M_TOP_PAD, 2 * LARGEST_KEPT)
