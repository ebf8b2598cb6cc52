"""Compiling a kernel, and keeping the result for later processes."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numba

_OPTIONS = {"nogil": True, "error_model": "numpy"}


def kernel(function: Callable[..., Any], **options: Any) -> Any:
    """numba caches beside the source or in the user's home. Where both are read-only, PyKEEN's folder takes over."""
    with suppress(RuntimeError):
        return numba.njit(function, cache=True, **_OPTIONS, **options)
    from pykeen.constants import PYKEEN_HOME

    usual, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(PYKEEN_HOME / "hyper" / "kernels")
    try:
        return numba.njit(function, cache=True, **_OPTIONS, **options)
    except RuntimeError:
        return numba.njit(function, **_OPTIONS, **options)
    finally:
        numba.config.CACHE_DIR = usual
