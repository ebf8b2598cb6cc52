"""Tables with a header: three columns hold the triple, and every other is a qualifier named by its header."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from .text import LineError, Row

#: The usual names of the three columns, in lower case and without separators, the likeliest first
_USUAL = (
    ("head", "subject", "startid", "start", "source", "from", "node1", "entity1", "src", "subj", "sub", "h", "s", "e1"),
    ("relation", "predicate", "relationship", "property", "rel", "pred", "edge", "type", "label", "r", "p"),
    ("tail", "object", "endid", "end", "target", "to", "node2", "entity2", "dst", "destination", "obj", "t", "o", "e2"),
)
#: Names that belong together, which settles a header such as subject, predicate, object, source
_PAIRED = {"head": "tail", "subject": "object", "startid": "endid", "source": "target"}
_ENDINGS = ("", "id", "entity", "node", "name", "label", "type")


def _plain(name: str) -> str:
    """Neo4j writes :START_ID(Person), personId:START_ID or _start."""
    neo4j = re.search(r":(START_ID|END_ID|TYPE)\b", name, re.IGNORECASE)
    return re.sub(r"[\W_]", "", neo4j[1] if neo4j else name).lower()


def _matches(header: Sequence[str]) -> list[list[int]]:
    """For each of the three parts, the columns with the likeliest of its usual names."""
    plain = [_plain(name) for name in header]
    for marks in ((":START_ID", ":TYPE", ":END_ID"), ("_START", "_TYPE", "_END")):
        exact = [
            [i for i, name in enumerate(header) if mark == name.upper() or (":" in mark and mark in name.upper())]
            for mark in marks
        ]
        if all(exact):
            return exact
    paired = next(([head, tail] for head, tail in _PAIRED.items() if head in plain and tail in plain), None)
    usual = (paired[:1], _USUAL[1], paired[1:]) if paired else _USUAL
    found = []
    for names in usual:
        spellings = (name + ending for name in names for ending in (_ENDINGS if len(name) > 2 else ("",)))
        best = next((spelling for spelling in spellings if spelling in plain), None)
        found.append([i for i, name in enumerate(plain) if name == best])
    return found


def is_header(cells: Sequence[str], columns: Sequence[str] | None) -> bool:
    if columns:
        return {name.strip().casefold() for name in columns} <= {cell.strip().casefold() for cell in cells}
    return all(_matches(cells))


def resembles_header(cells: Sequence[str]) -> bool:
    """Two usual names are no accident, unless they are single letters."""
    return sum(any(len(cells[i].strip()) > 2 for i in found) for found in _matches(cells)) >= 2


def _triple_columns(line: int, header: Sequence[str], columns: Sequence[str] | None) -> list[int]:
    if columns:
        found = [[i for i, cell in enumerate(header) if cell.casefold() == name.strip().casefold()] for name in columns]
    else:
        found = _matches(header)
        if not any(found) and len(header) == 3:
            return [0, 1, 2]
    for part, wanted, places in zip(("head", "relation", "tail"), columns or [""] * 3, found, strict=True):
        if len(places) != 1:
            problem = (
                "several columns could be"
                if places
                else f"no column {wanted!r} for"
                if wanted
                else "no column is named as"
            )
            raise LineError(
                line,
                f"{problem} the {part} among {list(header)[:12]}. Name the three with --columns HEAD,RELATION,TAIL",
            )
    return [places[0] for places in found]


def read_table(
    line: int, header: Sequence[str], rows: Iterable[Row], columns: Sequence[str] | None, tally: Counter[str]
) -> Iterator[Row]:
    """The statements in the rows below a header, which is on ``line``."""
    header = [name.strip() for name in header]
    head, relation, tail = triple = _triple_columns(line, header, columns)
    others = [i for i in range(len(header)) if i not in triple]
    keys = {i: re.sub(r":(string|int|long|float|double|boolean|date|datetime)$", "", header[i]) for i in others}
    if header[head] == "_start":  # APOC's export lists nodes in the same table
        rows, keys = _relationships(rows, triple, tally), {i: key for i, key in keys.items() if key != "_id"}
    if others and others[0] == 0 and header[0] in ("", "Unnamed: 0"):
        del keys[0]
        tally["unnamed first column left out as an index"] += 1
    pairs = _key_value_columns(keys)
    named = [(i, key) for i, key in keys.items() if key and not any(i in pair for pair in pairs)]
    unnamed, width = [i for i, key in keys.items() if not key], len(header)
    for line, cells in rows:
        if len(cells) != width:
            if any(cells[width:]):
                raise LineError(line, f"the row has {len(cells)} fields, but the header has {width}")
            cells = [*cells, *[""] * width][:width]
        row = [cells[head], cells[relation], cells[tail]]
        if row[0] == header[head] and cells == header:
            tally["repeated headers skipped"] += 1
            continue
        for i, key in named:
            if cells[i]:
                row += (key, cells[i])
        for key_column, value_column in pairs:
            if cells[key_column] or cells[value_column]:
                row += (cells[key_column], cells[value_column])
        if unnamed and (filled := [i for i in unnamed if cells[i]]):
            raise LineError(line, f"column {filled[0] + 1} holds {cells[filled[0]]!r}, but has no name in the header")
        yield line, row


def _key_value_columns(keys: dict[int, str]) -> list[tuple[int, int]]:
    """Neighbours such as key1, value1 spell out a qualifier between them."""
    plain = {i: re.sub(r"\d|qualifier|qual", "", _plain(key)) for i, key in keys.items()}
    return [
        (i, i + 1)
        for i, name in plain.items()
        if name in ("key", "relation", "property", "qkey") and plain.get(i + 1) in ("value", "entity", "qvalue")
    ]


def _relationships(rows: Iterable[Row], triple: Sequence[int], tally: Counter[str]) -> Iterator[Row]:
    for line, cells in rows:
        if any(i < len(cells) and cells[i] for i in triple):
            yield line, cells
        else:
            tally["rows skipped that describe nodes"] += 1
