"""Giving each column of a table its role, from the user's options, an earlier layout, or its own merits."""

import re
from collections import Counter
from collections.abc import Container, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise

import numpy as np

from . import names, neo4j, values
from .column import ENOUGH, Column
from .layout import LEFT_OUT, TRIPLE, Layout, Options, Role
from .rows import Rows
from .text import LineError
from .triple import choose_triple, describes, is_direction

#: Columns that this package's commands print beside a statement
_PRINTED = re.compile(
    r"score|probability|reason|known|verdict|error|instead(_of)?|ignored|rank|query|(head|relation|tail|entity|instead)_name"
)


@dataclass(frozen=True)
class Earlier:
    """What is known from the files that were read before."""

    layout: Layout = field(default_factory=Layout)
    relations: Container[str] = field(default_factory=frozenset)
    #: Whether the rows are put to a trained run, whose labels are settled
    asking: bool = False

    def triple_names(self) -> list[str] | None:
        return self.layout.named(*TRIPLE) if self.layout.header else None


def resolve_layout(line: int, header: list[str] | None, rows: Rows, options: Options, earlier: Earlier) -> Layout:
    if header is None:
        return _without_header(rows, options, earlier)
    uses = Counter(map(names.folded, header))
    columns = [Column(name, rows, i, is_namesake=uses[names.folded(name)] > 1) for i, name in enumerate(header)]
    like = _same_layout(header, earlier)
    relation = options.relation or (like.relation if like and not options.columns else None)
    if options.columns:
        triple = _given(line, options.columns, columns)
    elif like and relation == like.relation:
        triple = _given(line, like.named(*TRIPLE), columns)
    else:
        triple = choose_triple(line, columns, has_relation=relation is None)
    roles = _remembered(columns, like, earlier) | _chosen(line, columns, options)
    return Layout(header=True, names=header, roles=_roles(columns, triple, roles, options), relation=relation)


def _same_layout(header: list[str], earlier: Earlier) -> Layout | None:
    like, wanted = earlier.layout, earlier.triple_names()
    if not (wanted and names.places_of(wanted, header)):
        return None
    new = [name for name in header if not names.places_of([name], like.names)]
    return None if like.relation and any(map(names.as_relation, new)) else like


def _given(line: int, wanted: Sequence[str], columns: list[Column]) -> list[Column]:
    """Columns by name, or by position from 1."""
    header, found = [column.name for column in columns], []
    by_name = names.places_of(wanted, header) is not None
    for name in wanted:
        matches = [c for c in columns if names.folded(name) in map(names.folded, (c.name, neo4j.key_of(c.name)))]
        if name.strip().isdecimal() and not by_name:
            matches = columns[int(name) - 1 : int(name)]
        if len(matches) != 1 or matches[0] in found:
            problem = "several columns are, or would be, named" if matches else "there is no column"
            raise LineError(line, f"{problem} {name!r} among {header[:12]}. Give names, or positions from 1")
        found += matches
    return found


def _chosen(line: int, columns: list[Column], options: Options) -> dict[Column, Role]:
    """The roles that follow from ``keep_columns`` and ``drop_columns``."""
    roles = dict.fromkeys(_given(line, options.drop_columns or (), columns), Role.DROPPED)
    if options.keep_columns is not None:
        kept, spelled = _given(line, options.keep_columns, columns), _spelled_out(columns)
        roles = {c: spelled.get(c) or c.kind() if c in kept else Role.DROPPED for c in columns} | roles
    return roles


def _remembered(columns: list[Column], like: Layout | None, earlier: Earlier) -> dict[Column, Role]:
    """A name keeps its role. A run also takes its own keys as they are, and skips what it printed itself."""
    header = [column.name for column in columns]
    known = dict(zip(map(names.folded, like.names), like.roles, strict=True)) if like else {}
    roles = {c: role for c in columns if (role := known.get(names.folded(c.name))) and role not in TRIPLE}
    if earlier.layout.verbatim:
        further = [column for column in columns if column.name not in ("", "Unnamed: 0")]
        roles = dict.fromkeys(further, Role.LABEL) | _spelled_out(further) | roles
    if not earlier.asking:
        return roles
    roles = {c: Role.LABEL for c in columns if neo4j.key_of(c.name) in earlier.relations} | roles
    printed = [column for column in columns if _PRINTED.fullmatch(column.name)]
    foreign = [c for c in printed if names.folded(c.name) not in known and c.name not in earlier.relations]
    # A run may have a qualifier named score. In a printed table, that name has others beside it.
    return roles | dict.fromkeys(printed if foreign and header[:3] == list(TRIPLE) else foreign, Role.DROPPED)


def _roles(columns: list[Column], triple: list[Column], settled: dict[Column, Role], options: Options) -> list[Role]:
    main = dict(zip(triple, TRIPLE if len(triple) == 3 else TRIPLE[::2], strict=True))
    roles = _spelled_out([column for column in columns if column not in main]) | settled | main
    return [roles.get(column) or _own_role(column, triple, columns, options.literals) for column in columns]


def _spelled_out(columns: list[Column]) -> dict[Column, Role]:
    """Neighbours such as key1, value1 hold a qualifier between them, and the native form has a list of pairs."""
    plain = {column.place: re.sub(r"\d|qualifier|qual", "", names.plain(column.name)) for column in columns}
    roles: dict[Column, Role] = {}
    for column, following in pairwise(columns):
        is_key = plain[column.place] in ("key", "relation", "property", "qkey")
        if is_key and plain.get(column.place + 1) in ("value", "entity", "qvalue"):
            roles |= {column: Role.KEY, following: Role.VALUE}
    lists = (c for c in columns if names.plain(c.name) == "qualifiers" and all(v[0] in "[{" for v in c.sample))
    return roles | dict.fromkeys(lists, Role.PAIRS)


def _own_role(column: Column, triple: list[Column], columns: list[Column], literals: str) -> Role:
    if declared := neo4j.declared_role(column.name):
        return declared
    if column.place == 0 and column.name in ("", "Unnamed: 0"):
        return Role.ROW_ID
    if not column.name and column.filled:
        row = int(np.flatnonzero(column.codes)[0])
        cause = (
            f"column {column.place + 1} holds {column.rows.cells(row)[column.place]!r}, but has no name in the header"
        )
        raise LineError(int(column.rows.lines[row]), cause)
    if not column.filled:
        return Role.LABEL
    if names.plain(column.name) == "type" and is_direction(column):
        return Role.DROPPED
    if any(describes(column, main, columns) for main in triple):
        return Role.DESCRIPTION
    role = column.role(triple)
    if role == Role.TEXT and literals == "keep":
        return Role.LABEL
    return Role.LABEL if neo4j.is_string(column.name) and role not in LEFT_OUT else role


def _without_header(rows: Rows, options: Options, earlier: Earlier) -> Layout:
    """Further fields are times, or columns if the options name any by position, or else keys and values."""
    like, line = earlier.layout, int(rows.lines[0])
    by_position = bool(options.columns or options.keep_columns is not None or options.drop_columns)
    if not (by_position or options.relation) and _fits(rows, like, earlier.relations):
        return replace(like)
    wanted = options.columns or ["1", "2", "3"][: 3 - bool(options.relation)]
    if not all(name.strip().isdecimal() for name in wanted):
        raise LineError(line, f"no row names the columns {list(wanted)}; the first has {rows.cells(0)[:12]}")
    width = max(min(rows.width, 2 * ENOUGH if not by_position else rows.width), len(wanted))
    columns = [Column(f"column {place + 1}", rows, place) for place in range(width)]
    triple = _given(line, wanted, columns)
    others = [column for column in columns if column not in triple]
    unguided = not (by_position or options.relation or options.header is False or like.verbatim)
    if unguided and not earlier.asking:
        _check_order(line, triple)
    settled = _chosen(line, columns, options)
    timed = len(others) in (1, 2) and all(map(_holds_times, others))
    if timed and not like.verbatim:
        for column, key in zip(others, ("time",) if len(others) == 1 else ("start", "end"), strict=True):
            column.name = key
        settled = {column: column.kind() for column in others} | settled
    elif options.relation is None and not by_position:
        if unguided and others and not any(key in earlier.relations for key in others[0].sample):
            _check_further(line, triple, others)
        return Layout(names=[column.name for column in triple], roles=list(TRIPLE), ragged=rows.width > 3)
    roles = _roles(columns, triple, settled, options)
    return Layout(names=[column.name for column in columns], roles=roles, relation=options.relation)


def _fits(rows: Rows, like: Layout, relations: Container[str]) -> bool:
    """Whether rows without a header have an earlier file's columns. Those of qualifiers may be missing at the end."""
    if like.header or like.ragged or not like.names:
        return False
    last = max(place for place, role in enumerate(like.roles) if role in TRIPLE)
    keyed = (
        rows.width == 5
        and like.roles[3:4] != [Role.RELATION]
        and all(map(relations.__contains__, Column("", rows, 3).sample))
    )
    return last < rows.width <= len(like.names) and not keyed


def _check_order(line: int, triple: list[Column]) -> None:
    """Some benchmarks are stored as head, tail, relation."""
    head, second, third = (column.distinct for column in triple)
    if len(second) >= max(ENOUGH, len(head) / 2, 4 * len(third)) and np.isin(second, head).mean() > 0.5:
        raise LineError(
            line,
            f"the second field holds {len(second):,} labels, most of them heads, and the third only {len(third):,}. "
            "If the relation comes last, pass --columns 1,3,2, and otherwise --no-header",
        )


def _holds_times(column: Column) -> bool:
    """Years may go back before 1000."""
    early = column.has_integers and all(len(value) <= 5 for value in column.sample)
    years = sum(bool(values.as_year(value)) for value in column.sample)
    return not column.filled or column.has_times or (early and 2 * years > len(column.sample))


def _check_further(line: int, triple: list[Column], others: list[Column]) -> None:
    """Whether the fields after the third can be key, value, key, value."""
    first, key = triple[0], others[0]
    if any(value.startswith("/a/[") for value in first.sample):
        raise LineError(line, "this looks like ConceptNet's layout. Pass --columns 3,2,4 --drop-columns 1,5")
    if key.is_full and first.has_integers and first.is_serial and len(first.distinct) == first.filled > 3:
        raise LineError(line, "field 1 numbers the rows. Pass --columns 2,3,4, or --no-header if it is the head")
    # In a file of ids the keys are numbers too, but their values are entities.
    steps = len(others) == 2 and key.is_full and key.has_integers and others[1].has_integers
    steps = steps and (not triple[1].has_integers or len(others[1].distinct) == 1 < len(key.distinct))
    for column in others[:4:2]:
        if steps or column.has_dates or column.has_fractions:
            raise LineError(
                int(column.rows.lines[np.flatnonzero(column.codes)[0]]),
                f"field {column.place + 1} holds values such as {column.sample[0]!r}, where a qualifier's key belongs. "
                "To read each further field as a column, add a header or pass --columns 1,2,3. If it is a key, pass "
                "--no-header",
            )
