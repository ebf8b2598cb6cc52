"""Tables that a spreadsheet may open."""

import csv
from collections.abc import Iterable
from typing import IO, Any

import pandas as pd

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def as_text(value: Any) -> Any:
    """A spreadsheet would run a label that starts like a formula, unless an apostrophe stands before it."""
    return f"'{value}" if isinstance(value, str) and value.startswith(_FORMULA_STARTS) else value


def write_rows(file: IO[str], header: Iterable[str], rows: Iterable[Iterable[Any]]) -> None:
    writer = csv.writer(file, delimiter="\t", lineterminator="\n")
    writer.writerow(header)
    writer.writerows(rows)


def write_frame(file: IO[str], frame: pd.DataFrame) -> None:
    columns = []
    for _, column in frame.items():
        values = (column.astype(float).round(6) if column.dtype.kind == "f" else column).astype(object)
        values = values.where(column.notna(), None).tolist()
        columns.append(values if column.dtype.kind in "biuf" else list(map(as_text, values)))
    write_rows(file, frame.columns, zip(*columns, strict=True))
