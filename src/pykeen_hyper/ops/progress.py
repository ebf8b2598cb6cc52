"""Progress bars."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from tqdm.auto import tqdm

from . import processes

_quiet = ContextVar("quiet", default=False)


@contextmanager
def quiet(hidden: bool = True) -> Iterator[None]:
    """Hide all our bars within the block."""
    token = _quiet.set(hidden or _quiet.get())
    try:
        yield
    finally:
        _quiet.reset(token)


def progress_bar(*, shown: bool = True, **options: Any) -> tqdm:
    """A bar on the first process only. In a log file it is redrawn rarely, as every state stays there."""
    pace = (
        {"mininterval": 0.1}
        if sys.stderr.isatty() or "ipykernel" in sys.modules
        else {"mininterval": 15, "maxinterval": 60}
    )
    return tqdm(**pace | options | ({} if shown and not _quiet.get() and processes.rank() == 0 else {"disable": True}))
