"""Tables as TSV that is safe in a terminal and in a spreadsheet."""

import json
from typing import IO, Any

import pandas as pd

from ..escapes import printable


def cell(value: Any) -> str:
    """A field without tabs or line breaks. An apostrophe keeps a spreadsheet from running it as a formula."""
    text = printable(json.dumps(value, ensure_ascii=False) if isinstance(value, list) else str(value))
    if isinstance(value, str) and text.startswith(("=", "+", "-", "@")):
        text = f"'{text}"
    return '"' + text.replace('"', '""') + '"' if '"' in text else text


def write_frame(file: IO[str], frame: pd.DataFrame) -> None:
    columns = []
    for name, column in frame.items():
        values = (column.astype(float).round(6) if column.dtype.kind == "f" else column).astype(object)
        values = values.where(column.notna(), "").tolist()
        columns.append([cell(name), *map(str if column.dtype.kind in "biuf" else cell, values)])
    file.writelines("\t".join(row) + "\n" for row in zip(*columns, strict=True))
