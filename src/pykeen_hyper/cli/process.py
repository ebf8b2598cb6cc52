"""Tuning the whole process for speed. That cannot be undone, so only the command line does it."""

import ctypes
import gc
import os
import platform
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager

_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3  # from malloc.h


def keep_freed_memory() -> None:
    """Otherwise glibc returns each step's tensors to the system, and the next step faults them in again."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_MMAP_THRESHOLD, 32 * 2**20)  # the most that it allows
        libc.mallopt(_TRIM_THRESHOLD, 2**30)


@contextmanager
def lasting_objects() -> Iterator[None]:
    """For imports. Their objects never become garbage, and searching them for it slows a short command."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


@contextmanager
def compiling_evidence() -> Iterator[None]:
    """On the first run, let a second process compile the path kernels while the model trains."""
    from ..kernels.shortlist import is_compiled

    if is_compiled() or os.cpu_count() == 1 or os.environ.get("LOCAL_RANK", "0") != "0":
        yield
        return
    command = [sys.executable, "-P", "-m", "pykeen_hyper.evidence.compile"]
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as helper:
        try:
            yield
        finally:
            helper.kill()
