"""Avoiding page faults, which cost more than the work on a large temporary tensor."""

import ctypes
import platform
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor

_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3  # from glibc's malloc.h
_MEGABYTE = 2**20
_LARGEST_REUSED = 32 * _MEGABYTE  # glibc's limit


def empty(rows: int, columns: int, dtype: torch.dtype = torch.float32) -> Tensor:
    """A matrix on the CPU. NumPy asks Linux for huge pages where torch does not."""
    if rows * columns * dtype.itemsize < _LARGEST_REUSED:
        return torch.empty(rows, columns, dtype=dtype)
    return torch.from_numpy(np.empty((rows, columns * dtype.itemsize), np.uint8)).view(dtype)


@contextmanager
def reusing_memory() -> Iterator[None]:
    """glibc returns each step's freed tensors to the system, and faulting them in again takes a fifth of the time."""
    if platform.libc_ver()[0] != "glibc":
        yield
        return
    libc = ctypes.CDLL(None)
    libc.mallopt(_MMAP_THRESHOLD, _LARGEST_REUSED)
    libc.mallopt(_TRIM_THRESHOLD, 1024 * _MEGABYTE)
    try:
        yield
    finally:
        libc.mallopt(_TRIM_THRESHOLD, 64 * _MEGABYTE)  # both are now where glibc's own tuning ends up
