"""Python's values as rows of cells: DataFrames, lists of rows, and records such as JSON's."""

import json
import sys
from collections.abc import Iterable, Iterator, Mapping
from numbers import Integral, Real
from typing import Any

import numpy as np

from .rows import Rows, numbering
from .text import LineError, Row, is_text

_LISTS = (list, tuple, np.ndarray)
_encode = json.JSONEncoder(ensure_ascii=False).encode


def cell(value: Any) -> str:
    """None and NaN are empty, 101.0 is 101, and a list or dictionary becomes its JSON."""
    if isinstance(value, str):
        return str(value)
    if isinstance(value, (*_LISTS, Mapping)):
        return _encode(_plain(value)) if len(value) else ""
    pandas = sys.modules.get("pandas")
    if value is None or (pandas and value is pandas.NA) or value != value:
        return ""
    # One missing value turns a column of whole numbers into floats.
    whole = isinstance(value, Real) and not isinstance(value, Integral) and float(value).is_integer()
    return str(int(value) if whole else value)


def _plain(value: Any) -> Any:
    if isinstance(value, _LISTS):
        return [item if type(item) is str else _plain(item) for item in value]
    if isinstance(value, Mapping):
        return {cell(key): _plain(item) for key, item in value.items()}
    return str(value).lower() if isinstance(value, bool) else cell(value)


def value_rows(rows: Iterable[Any]) -> Iterator[Row]:
    for number, row in enumerate(rows, start=1):
        if isinstance(row, str | Mapping) or not isinstance(row, Iterable):
            raise LineError(number, f"each row must be a list of labels, not {row!r:.60}")
        yield number, [value if type(value) is str else cell(value) for value in row]


def column_rows(columns: Iterable[tuple[np.ndarray, Iterable[Any]]], length: int) -> Rows:
    """Each column is its values and, before them, each row's place among those."""
    index = numbering("")
    codes = [
        np.fromiter((index[cell(value).strip()] for value in values), np.int64)[places] for places, values in columns
    ]
    cells = np.array(codes, np.int64).T.ravel()
    return Rows.counted(list(index), cells, np.full(length, len(codes)), np.arange(1, length + 1))


def frame_rows(frame: Any) -> Rows:
    # A column of objects may hold lists, and True beside 1.
    columns = (column.map(cell) if column.dtype == object else column for _, column in frame.items())
    factors = (column.factorize(use_na_sentinel=False) for column in columns)
    return column_rows(((places, values.tolist()) for places, values in factors), len(frame))


def record_rows(records: Iterable[tuple[int, Any]]) -> tuple[list[str], Rows]:
    """The keys that any record has, and a row for each record."""
    places = numbering()

    def rows() -> Iterator[Row]:
        keys: list[Any] = []
        for number, record in records:
            if type(record) is not dict and not isinstance(record, Mapping):
                raise LineError(number, f"each row must be a dictionary, as the first is, not {record!r:.60}")
            cells = [value if type(value) is str else _field(value) for value in record.values()]
            if list(record) != keys:
                by_place = dict(zip(map(places.__getitem__, record), cells, strict=True))
                keys, cells = list(places), [by_place.get(place, "") for place in range(len(places))]
            yield number, cells

    table = Rows.of(rows())
    if not is_text("".join(table.labels)):
        line = next(line for line, cells in table if not is_text("".join(cells)))
        raise LineError(line, "a label must be text, but one holds half of a surrogate pair")
    return list(map(str, places)), table


def _field(value: Any) -> str:
    if isinstance(value, list):
        return _encode(_plain(value)) if value else ""
    return cell(_plain(value))
