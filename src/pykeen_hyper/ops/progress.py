"""Progress bars."""

import sys
from typing import Any

from tqdm.auto import tqdm

from . import processes


def progress_bar(*, shown: bool = True, **options: Any) -> tqdm:
    """A bar on the first process only. In a log file it is redrawn rarely, as every state stays there."""
    pace = (
        {"mininterval": 0.1}
        if sys.stderr.isatty() or "ipykernel" in sys.modules
        else {"mininterval": 15, "maxinterval": 60}
    )
    return tqdm(**pace | options | ({} if shown and processes.rank() == 0 else {"disable": True}))
