"""Keeps freed memory for the next request."""

import ctypes
import platform

from app.routes.guards.capacity import MEBIBYTE

M_TRIM_THRESHOLD, M_TOP_PAD, M_MMAP_THRESHOLD = -1, -2, -3


def keep_freed_memory() -> None:
    """By default glibc hands each large buffer back to the kernel, and the next request pays a fault for every page."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(M_MMAP_THRESHOLD, 32 * MEBIBYTE)
        mallopt(M_TRIM_THRESHOLD, 64 * MEBIBYTE)
        mallopt(M_TOP_PAD, 64 * MEBIBYTE)
