"""Tuning glibc's allocator. That cannot be undone, so only the command line does it."""

import ctypes
import platform

_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3  # from malloc.h


def keep_freed_memory() -> None:
    """Otherwise glibc returns each step's tensors to the system, and the next step faults them in again."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_MMAP_THRESHOLD, 32 * 2**20)  # the most that it allows
        libc.mallopt(_TRIM_THRESHOLD, 2**30)
