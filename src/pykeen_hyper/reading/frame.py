"""pandas DataFrames."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd

from .table import read_table
from .text import Row


def _label(value: Any) -> str:
    # One missing value turns a column of whole numbers into floats.
    return str(int(value)) if isinstance(value, float) and value.is_integer() else str(value).strip()


def _rows(frame: pd.DataFrame) -> Iterator[Row]:
    for start in range(0, len(frame), 65_536):
        part = frame.iloc[start : start + 65_536].astype(object)
        for number, values in enumerate(part.where(part.notna(), "").to_numpy().tolist(), start=start + 1):
            if any(cells := list(map(_label, values))):
                yield number, cells


def read_frame(frame: pd.DataFrame, tally: Counter[str], *, columns: Sequence[Any] | None = None) -> Iterator[Row]:
    if columns is None and all(isinstance(name, int) for name in frame.columns):
        return ((number, cells[: max(i for i, cell in enumerate(cells) if cell) + 1]) for number, cells in _rows(frame))
    names = None if columns is None else list(map(str, columns))
    return read_table(0, list(map(str, frame.columns)), _rows(frame), names, tally)
