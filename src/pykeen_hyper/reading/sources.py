"""A reader for each file format. All give statements as rows of labels: ``[head, relation, tail, key, value, ...]``."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from ..errors import InputError, require_among
from . import literals as literal_values
from .delimited import read_delimited
from .frame import read_frame
from .json_lines import convert_objects, native, read_objects
from .rdf import read_rdf
from .text import MAX_QUALIFIERS, LineError, Row, read_lines
from .wikidata import is_wikidata, wikidata
from .wikipeople import is_wikipeople, wikipeople

Source: TypeAlias = str | os.PathLike[str] | pd.DataFrame | Iterable[Sequence[str]]

FORMATS = ("table", "json", "rdf")
_SUFFIXES = {
    ".json": "json",
    ".jsonl": "json",
    ".ndjson": "json",
    ".nt": "rdf",
    ".ttl": "rdf",
    ".nts": "rdf",
    ".ttls": "rdf",
}


def name_of(source: Source) -> str:
    return os.fspath(source) if isinstance(source, str | os.PathLike) else "the table"


def read_rows(source: Source, tally: Counter[str], *, literals: str = "bin", **options: Any) -> Iterator[list[str]]:
    """The checked rows of a source. Whatever is changed or left out is counted in ``tally``."""
    require_among(literal_values.POLICIES, literals=literals)
    found = False
    try:
        rows, typed = _open(source, tally, **options)
        for line, row in rows:
            if len(row) < 3 or not len(row) % 2 or not all(row) or len(row) > 3 + 2 * MAX_QUALIFIERS:
                raise LineError(line, _fault(row))
            if resolved := literal_values.resolve(row, literals, tally) if typed else row:
                found = True
                yield resolved
    except LineError as error:
        unit = "line" if isinstance(source, str | os.PathLike) else "row"
        raise InputError(f"{name_of(source)}{f', {unit} {error.line}' if error.line else ''}: {error}.") from error
    if not found:
        notes = "; ".join(f"{number:,} {what}" for what, number in (+tally).items())
        raise InputError(f"{name_of(source)}: holds no statements ({notes or 'it is empty'}).")


def _fault(row: list[str]) -> str:
    if len(row) < 3:
        return f"a statement needs a head, a relation and a tail, but the row has only {[cell[:60] for cell in row]}"
    if len(row) > 3 + 2 * MAX_QUALIFIERS:
        return f"the statement has more than the limit of {MAX_QUALIFIERS:,} qualifiers"
    place = [*row, ""].index("")
    if place < 3:
        return f"the {('head', 'relation', 'tail')[place]} is empty"
    if place % 2:
        return f"the qualifier in field {place + 1} has no key"
    return f"the qualifier key {row[place - 1][:60]!r} has no value"


def _open(
    source: Source, tally: Counter[str], *, format: str | None = None, encoding: str | None = None, **layout: Any
) -> tuple[Iterable[Row], bool]:
    """A source's rows, and whether they may hold literals."""
    layout = {name: value for name, value in layout.items() if value is not None}
    if len(layout.get("columns", "hrt")) != 3 or isinstance(layout.get("columns"), str):
        raise InputError(f"columns needs three names (head, relation, tail), not {layout['columns']!r}.")
    if len(layout.get("delimiter", ",")) != 1:
        raise InputError(f"The delimiter must be one character, not {layout['delimiter']!r}.")
    if isinstance(source, pd.DataFrame):
        return read_frame(source, tally, **layout), False
    if not isinstance(source, str | os.PathLike):
        return enumerate((list(map(str, row)) for row in source), start=1), False
    path = Path(source)
    format = format or _SUFFIXES.get(Path(path.name.lower().removesuffix(".gz")).suffix, "table")
    require_among(FORMATS, format=format)
    if format == "table":
        return read_delimited(read_lines(path, encoding), tally, **layout), False
    if layout:
        raise InputError(f"{path}: {', '.join(layout)} applies to tables, but this file is read as {format}.")
    if format == "rdf":
        return read_rdf(lambda: read_lines(path, encoding), path.name, tally), True
    records = read_objects(read_lines(path, encoding))
    first = list(islice(records, 1))
    record = first[0][1] if first else {}
    convert = wikidata if is_wikidata(record) else wikipeople if is_wikipeople(record) else native
    return convert_objects(chain(first, records), convert, tally), convert is not native
