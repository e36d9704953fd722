"""Spares large requests a page fault for every 4 KiB that they touch. It tunes glibc, and elsewhere does nothing."""

import ctypes
import mmap
import platform
from io import BytesIO

from scoreline.server.guards.capacity import MEBIBYTE

GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
M_TRIM_THRESHOLD, M_TOP_PAD, M_MMAP_THRESHOLD = -1, -2, -3
LARGEST_KEPT = 32 * MEBIBYTE
"""glibc maps any larger block afresh, whatever it is told."""


def keep_freed_memory() -> None:
    """By default each large buffer goes back to the kernel, and the next request has to fault it in again."""
    if GLIBC:
        GLIBC.mallopt(M_MMAP_THRESHOLD, LARGEST_KEPT)
        GLIBC.mallopt(M_TRIM_THRESHOLD, 2 * LARGEST_KEPT)
        GLIBC.mallopt(M_TOP_PAD, 2 * LARGEST_KEPT)


def buffer_for(size: int) -> BytesIO:
    """A buffer that expects `size` bytes, and takes memory only as it is written. Truncate it before reading it."""
    if not GLIBC or size <= LARGEST_KEPT:
        return BytesIO()
    zeros = bytes(size)
    start = ctypes.cast(ctypes.c_char_p(zeros), ctypes.c_void_p).value or 0
    GLIBC.madvise(ctypes.c_void_p(start - start % mmap.PAGESIZE), ctypes.c_size_t(size), mmap.MADV_HUGEPAGE)
    return BytesIO(zeros)
