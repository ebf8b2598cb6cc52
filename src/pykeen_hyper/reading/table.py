"""From a table and its layout to statements."""

import json
from collections import Counter
from collections.abc import Callable, Iterator
from operator import methodcaller
from typing import Any

import numpy as np

from . import names, neo4j
from .layout import BINNED, LEFT_OUT, NAMED, TRIPLE, Layout, Role, value_label
from .rows import Rows, spread
from .statements import Arrays
from .text import MAX_QUALIFIERS, LineError

#: Each qualifier's row, and its key and value
Pairs = tuple[np.ndarray, np.ndarray]
_decode = json.JSONDecoder(parse_int=str, parse_float=str).decode


def read_table(rows: Rows, layout: Layout, tally: Counter[str]) -> Arrays:
    """The statements, as codes of ``rows.labels``, to which the labels that arise here are added."""
    if layout.header and rows.width > len(layout.names):
        row = int(np.argmax(rows.widths > len(layout.names)))
        cause = f"the row has {rows.widths[row]} fields, but the header has {len(layout.names)}"
        raise LineError(int(rows.lines[row]), cause)
    triples = np.stack([_main_column(rows, layout, role) for role in TRIPLE], axis=1)
    if layout.format not in ("table", "rows") and Role.PAIRS not in layout.roles:
        _refuse_nested(triples, rows)
    parts = [(np.zeros(0, np.int64), np.zeros((0, 2), np.int64)), *_qualifiers(rows, layout, tally)]
    statements = Arrays.of(triples, *map(np.concatenate, zip(*parts, strict=True)))
    _check(statements, rows, layout)
    return statements


def _refuse_nested(triples: np.ndarray, rows: Rows) -> None:
    """A list or a record has become its JSON, which is no label."""
    nested = np.fromiter(map(methodcaller("startswith", ('{"', '["')), rows.labels), bool)
    if nested.any() and len(found := np.argwhere(nested[triples])):
        row, place = found[0]
        raise LineError(
            int(rows.lines[row]),
            f"the {TRIPLE[place]} must be one label, not {rows.labels[triples[row, place]]:.60}. Give each statement "
            'a record of its own, as pandas does with orient="records"',
        )


def _added(rows: Rows, labels: list[str]) -> np.ndarray:
    rows.labels.extend(labels)
    return np.arange(len(rows.labels) - len(labels), len(rows.labels)) * np.fromiter(map(bool, labels), bool)


def _main_column(rows: Rows, layout: Layout, role: Role) -> np.ndarray:
    if role not in layout.roles:
        return _added(rows, [layout.relation or ""]).repeat(len(rows))
    place = layout.roles.index(role)
    if not (prefix := layout.prefixes.get(role)):
        return rows.column(place)
    distinct, inverse = np.unique(rows.column(place), return_inverse=True)
    labels = [rows.labels[code] for code in distinct.tolist()]
    return _added(rows, [label if label in ("", "?") else prefix + label for label in labels])[inverse]


def _qualifiers(rows: Rows, layout: Layout, tally: Counter[str]) -> Iterator[Pairs]:
    for place, (name, role) in enumerate(zip(layout.names, layout.roles, strict=True)):
        if role in LEFT_OUT:
            tally[f"values left out of the column {name!r} ({role})"] += int(np.count_nonzero(rows.column(place)))
        elif role == Role.KEY:
            pairs = np.stack([rows.column(place), rows.column(place + 1)], axis=1)
            yield np.flatnonzero(pairs.any(1)), pairs[pairs.any(1)]
        elif role == Role.PAIRS:
            yield _expanded(rows, place, _listed_pairs)
        elif role in NAMED:
            yield _named_pairs(rows, place, layout, tally)
    if layout.ragged:
        owners, places = spread(rows.starts + 3, np.maximum(rows.widths - 2, 0) // 2, step=2)
        has_value = places + 1 < (rows.starts + rows.widths)[owners]
        yield owners, np.stack([rows.codes[places], rows.codes.take(places + 1, mode="clip") * has_value], axis=1)


def _named_pairs(rows: Rows, place: int, layout: Layout, tally: Counter[str]) -> Pairs:
    name, role = layout.names[place], layout.roles[place]
    key = neo4j.key_of(name)
    # KGX and KGTK separate the values of a list by bars.
    barred = any(names.places_of(marks, layout.names) for marks in (["id", "subject", "object"], ["node1", "node2"]))
    separator = None if layout.verbatim else ";" if neo4j.is_array(name) else "|" if barred else None

    def pairs(cell: str) -> list[str]:
        labels = _items(cell, separator)
        if role != Role.LABEL:
            labels = [value_label(item, role, layout.literals) or "" for item in labels]
        return [part for label in labels if label for part in (key, label)]

    owners, codes = _expanded(rows, place, pairs)
    if role in BINNED and layout.literals != "keep":
        filled, kept = int(np.count_nonzero(rows.column(place))), len(np.unique(owners))
        tally["qualifiers dropped for a literal value"] += filled - kept
        tally["dates and numbers binned"] += len(owners) * (layout.literals == "bin")
    return owners, codes


def _items(cell: str, separator: str | None) -> list[str]:
    if cell.startswith('["'):
        try:
            items = json.loads(cell)
        except (ValueError, RecursionError):
            return [cell]
        return items if all(isinstance(item, str) for item in items) else [cell]
    return [item.strip() for item in cell.split(separator)] if separator else [cell]


def _listed_pairs(cell: str) -> list[str]:
    """The native form: a list of [key, value], or a dictionary. A list of values gives a qualifier for each."""
    listed: Any = _decode(cell)
    row: list[Any] = []
    for pair in map(list, listed.items()) if isinstance(listed, dict) else listed:
        if not isinstance(pair, list) or len(pair) != 2:
            raise ValueError
        for value in pair[1] if isinstance(pair[1], list) and pair[1] else pair[1:]:
            row += (pair[0], value)
    if not all(isinstance(label, str) for label in row):
        raise ValueError
    return row


def _expanded(rows: Rows, place: int, pairs: Callable[[str], list[str]]) -> Pairs:
    """``pairs`` gives the keys and values in a cell. It is called once for each distinct one."""
    distinct, inverse = np.unique(rows.column(place), return_inverse=True)
    labels, counts = [], np.zeros(len(distinct), np.int64)
    for i, code in enumerate(distinct.tolist()):
        try:
            found = pairs(rows.labels[code]) if code else []
        except (ValueError, TypeError, RecursionError) as error:
            cause = f'each qualifier must be a pair of labels, as in [["key", "value"]], not {rows.labels[code]:.60}'
            raise LineError(int(rows.lines[np.argmax(inverse == i)]), cause) from error
        labels += found
        counts[i] = len(found) // 2
    owners, places = spread((counts.cumsum() - counts)[inverse], counts[inverse])
    return owners, _added(rows, labels).reshape(-1, 2)[places]


def _check(statements: Arrays, rows: Rows, layout: Layout) -> None:
    if statements.triples.all() and statements.qualifiers.all() and statements.counts.max(initial=0) <= MAX_QUALIFIERS:
        return
    empty = np.diff(np.r_[0, (statements.qualifiers == 0).any(1).cumsum()][statements.offsets])
    row = int(np.argmax(~statements.triples.all(1) | (empty > 0) | (statements.counts > MAX_QUALIFIERS)))
    codes = np.r_[statements.triples[row], statements.qualifiers[slice(*statements.offsets[row : row + 2])].ravel()]
    raise LineError(int(rows.lines[row]), _fault([rows.labels[code] for code in codes], rows.cells(row), layout))


def _fault(row: list[str], cells: list[str], layout: Layout) -> str:
    if len(cells) < 3 and not layout.header and layout.relation is None:
        advice = ". To give all rows one relation, pass --relation NAME" * (len(cells) == 2)
        found = [cell[:60] for cell in cells]
        return f"a statement needs a head, a relation and a tail, but the row has only {found}{advice}"
    if all(row):
        return f"the statement has more than the limit of {MAX_QUALIFIERS:,} qualifiers"
    place = row.index("")
    if place < 3:
        return f"the {TRIPLE[place]} is empty"
    if place % 2:
        return f"the qualifier in field {place + 1} has no key"
    advice = (
        f". If field {place} is a column of values, pass --columns 1,2,3, or leave it out with --drop-columns {place}"
    )
    return (
        f"the qualifier key {row[place - 1][:60]!r} has no value{advice * (layout.ragged and len(cells) == place == 4)}"
    )
