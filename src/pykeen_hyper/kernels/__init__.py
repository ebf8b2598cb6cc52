"""CPU kernels: arrays in, arrays out. Each is a shortcut for a torch definition, and tests hold it to that.

A kernel takes ``(start, stop, ...)`` and writes only its own rows, so its result does not depend on the number of
threads. Matrices are C-contiguous float32, or bfloat16 viewed as uint16. Submodules load on first use, as they import
numba.
"""

from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from . import (
        adam,
        attention,
        distinct,
        dropout,
        edges,
        losses,
        manhattan,
        margin,
        mining,
        norm,
        ranks,
        rows,
        selection,
        shortlist,
        walks,
    )

__all__ = [
    "adam",
    "attention",
    "distinct",
    "dropout",
    "edges",
    "losses",
    "manhattan",
    "margin",
    "mining",
    "norm",
    "ranks",
    "rows",
    "selection",
    "shortlist",
    "walks",
]


def __getattr__(name: str) -> ModuleType:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return import_module(f"{__name__}.{name}")
