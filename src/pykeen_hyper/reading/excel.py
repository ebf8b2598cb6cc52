"""Spreadsheets."""

import io
from collections import Counter
from typing import IO

from .names import names_a_triple
from .objects import value_rows
from .text import LineError, Row


def read_excel(file: IO[bytes], sheet: str | None, earlier: str | None, tally: Counter[str]) -> tuple[str, list[Row]]:
    """The name and rows of the named sheet, of the only one, or of the only one whose header names a triple."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(file.read()))
        names = [name for name in book.sheet_names if sheet in (None, name)]
        sheets = {
            name: list(value_rows(book.get_sheet_by_name(name, load_merged_cells=False).to_python())) for name in names
        }
    except CalamineError as error:
        raise LineError(0, f"cannot be read as a spreadsheet: {error}") from error
    filled = [name for name, rows in sheets.items() if rows] or names[:1]
    chosen = [
        name for name in filled if len(filled) == 1 or any(names_a_triple(cells) for _, cells in sheets[name][:10])
    ]
    if len(chosen) != 1:
        if earlier not in filled:
            raise LineError(0, f"the sheets are {book.sheet_names}. Name one of them with --sheet")
        chosen = [earlier]
    tally["other sheets left out"] += len(filled) - 1
    return chosen[0], sheets[chosen[0]]
