"""Choosing the columns that hold head, relation and tail. Where two readings remain, the user is asked."""

import re
import shlex
from itertools import combinations, islice, product

import numpy as np

from . import names, values
from .column import ENOUGH, Column
from .statements import count_distinct, hash_rows
from .text import LineError

#: A head's column and a tail's
Ends = tuple[Column, Column]
#: The relation's column in Neo4j's import files and APOC's exports
_MARKED = re.compile(r":TYPE\b|^_type$")


def is_direction(column: Column) -> bool:
    """Gephi's column Type."""
    return {value.lower() for value in column.sample} <= {"directed", "undirected", "mixed", "mutual"}


def choose_triple(line: int, columns: list[Column], *, has_relation: bool) -> list[Column]:
    """The columns of head, relation and tail, or of head and tail if the user gave one relation for all rows."""
    header = [column.name for column in columns]
    ends = _named_ends(columns)
    relations = _named_relations(columns, ends) if has_relation else []
    if not ends:
        ends = _unnamed_ends(
            [column for column in columns if column not in relations], len(relations) + (not has_relation)
        )
    readings = _with_relations(columns, ends, relations) if has_relation else list(map(list, ends))
    if len(readings) == 1:
        return readings[0]
    if readings:
        choices = ", or ".join(map(_option, readings[:6]))
        raise LineError(line, f"several columns could hold the triple among {header[:12]}. Choose with {choices}")
    way_out = "Name the three with --columns HEAD,RELATION,TAIL"
    if len(ends) == 1 or len(columns) == 2:
        way_out += ", or give all rows one with --relation NAME"
        raise LineError(line, f"no column is named as the relation among {header[:12]}. {way_out}")
    if not has_relation:
        way_out = "Name the two with --columns HEAD,TAIL"
    raise LineError(line, f"the names {header[:12]} do not tell which columns hold the triple. {way_out}")


def _option(reading: list[Column]) -> str:
    """By position where the names would not do."""
    given = [column.name for column in reading]
    if any("," in column.name or not column.name or column.is_namesake for column in reading):
        given = [str(column.place + 1) for column in reading]
    return f"--columns {shlex.quote(','.join(given))}"


def _named_ends(columns: list[Column]) -> list[Ends]:
    """The pairs whose names belong together and whose values agree, or else any head's name with any tail's."""
    marked = [[c for c in columns if mark in c.name.upper()] for mark in (":START_ID", ":END_ID")]
    if all(marked):
        return list(product(marked[0], marked[1]))
    pairs = [pair for pair in names.pairs([column.name for column in columns]) if _agree(columns, *pair[:3])]
    pairs = [pair for pair in pairs if pair[2].family.weak <= min(other[2].family.weak for other in pairs)]
    pairs = [pair for pair in pairs if pair[2].ending == pair[3].ending] or pairs
    ends = []
    for family in dict.fromkeys(pair[2].family for pair in pairs):
        ranked = [
            (names.ENDINGS.index(a.ending), (columns[i], columns[j])) for i, j, a, _ in pairs if a.family == family
        ]
        # An id that goes with several names is unique only within a type, as in PrimeKG.
        sound = [
            (rank, pair) for rank, pair in ranked if all(_identifies(pair, other) for _, other in ranked)
        ] or ranked
        found = [pair for rank, pair in sound if rank == min(rank for rank, _ in sound)]
        ends += found + [rival for pair in found if family.weak for rival in _rivals(columns, pair)]
    return list(dict.fromkeys(ends))


def _agree(columns: list[Column], head: int, tail: int, name: names.Name) -> bool:
    """start and end, or from and to, may be a span of time or of amounts."""
    pair = columns[head], columns[tail]
    if not name.family.weak or (name.ending and not any(column.has_dates for column in pair)):
        return True
    if all(column.may_hold_entities for column in pair):
        return True
    others = [column for column in columns if column not in pair and column.may_hold_entities]
    return (
        sum(not names.as_relation(column.name) for column in others) < 2
        and all(c.is_full or not c.has_times for c in pair)
        and not all(c.has_dates for c in pair)
    )


def _identifies(pair: Ends, other: Ends) -> bool:
    ours, theirs = (np.r_[head.codes, tail.codes] for head, tail in (pair, other))
    return pair == other or determines(ours, theirs)


def _rivals(columns: list[Column], pair: Ends) -> list[Ends]:
    """In plant, relation, target, source, the source may be a book and the head the plant."""
    head, tail = pair
    free = [
        column
        for column in columns
        if column not in pair
        and not names.as_relation(column.name)
        and column.may_hold_entities
        and not column.identifies_rows([head, tail])
        and not any(describes(column, end, columns) for end in pair)
    ]
    fewest = min(pair, key=lambda column: len(column.distinct))
    varied = [column for column in free if len(column.distinct) > len(fewest.distinct)]
    earlier = [column for column in free if column.place < min(head.place, tail.place)]
    if first := next((column for column in earlier if column in varied), None):
        seconds = [tail] if tail.place < head.place else [c for c in earlier if c is not first and len(c.distinct) > 1]
        if seconds:
            return [(first, seconds[0])]
    # Where the two share no entity, a column that does share some, or that stands between them, may be the partner.
    other = tail if fewest is head else head
    if np.isin(head.distinct, tail.distinct).any():
        return []
    named = any(names.as_relation(column.name) for column in columns)
    between = [column for column in varied if named and head.place < column.place < tail.place]
    rivals = [column for column in varied if np.isin(column.distinct, other.distinct).mean() > 0.3] or between
    return [(column, tail) if fewest is head else (head, column) for column in rivals]


def _unnamed_ends(columns: list[Column], relations: int) -> list[Ends]:
    """Without a named pair, any columns that hold entities may be the head and the tail."""
    usable = (
        columns if len(columns) == 3 - bool(relations) else [column for column in columns if column.may_hold_entities]
    )
    heads, tails = ([c for c in usable if any(end.side == side for end in names.as_end(c.name))] for side in (0, 1))
    if heads and tails:
        return [(head, tail) for head, tail in product(heads, tails) if head is not tail]
    if not relations and len(usable) == 3:
        # The relation is in the middle, unless another column has fewer values by far.
        fewest = min(usable, key=lambda column: len(column.distinct))
        middles = [usable[1], fewest][: 1 + (2 * len(fewest.distinct) < len(usable[1].distinct))]
        return [(rest[0], rest[1]) for rest in ([c for c in usable if c is not middle] for middle in middles)]
    numbered = [(a, b) for a, b in combinations(usable, 2) if _are_numbered(a.name, b.name)]
    found = numbered or list(islice(combinations(usable, 2), 6))
    # A tail before an unnamed column, or a head after one, may mean that its partner is missing.
    return found + [(b, a) for a, b in found if len(usable) == 2 and (a in tails or b in heads)]


def _are_numbered(first: str, second: str) -> bool:
    """As gene_a and gene_b, or protein1 and protein2."""
    return any(
        [{one: two}.get(word, word) for word in names.words(first)] == names.words(second) != names.words(first)
        for one, two in ("12", "ab")
    )


def _named_relations(columns: list[Column], ends: list[Ends]) -> list[Column]:
    taken = [column for pair in ends for column in pair]
    if marked := [column for column in columns if _MARKED.search(column.name)]:
        return marked
    named = [column for column in columns if column not in taken and _may_be_relation(column)]
    named = [column for column in named if names.as_relation(column.name) == 2] or named
    mates = {name for head, _ in ends for end in names.as_end(head.name)[:1] for name in end.family.relations.split()}
    named = [column for column in named if names.relation_stem(column.name)[0] in mates] or named
    # Of relation_id and relation_name, one will do.
    stems = [names.relation_stem(column.name) for column in named]
    named = [c for c, stem in zip(named, stems, strict=True) if stem == min(s for s in stems if s[0] == stem[0])]
    return [column for column in named if len(column.distinct) > 1] or named


def _may_be_relation(column: Column) -> bool:
    strength = names.as_relation(column.name)
    if not strength or (column.name.lower().endswith("id") and len(column.distinct) == column.filled >= ENOUGH):
        return False
    return strength == 2 or (column.filled > len(column.rows) / 2 and _holds_relations(column)) or not len(column.rows)


def _holds_relations(column: Column) -> bool:
    return not (
        is_direction(column)
        or column.has_dates
        or column.has_fractions
        or len(column.distinct) == column.filled >= ENOUGH
    )


def _with_relations(columns: list[Column], ends: list[Ends], relations: list[Column]) -> list[list[Column]]:
    """A column between head and tail may be the relation, whatever its name."""
    readings = []
    for head, tail in ends:
        others = [column for column in columns if column not in (head, tail)]
        between = [column for column in others if head.place < column.place < tail.place]
        named = any(names.as_end(column.name) for column in (head, tail))
        unnamed = between if named else [column for column in others if len(others) == 1 or column.may_hold_entities]
        unnamed = [
            c
            for c in unnamed
            if _holds_relations(c) and not describes(c, head, columns) and not (named and c.holds(values.as_amount))
        ]
        sure = any(names.as_relation(c.name) == 2 or c in between or _MARKED.search(c.name) for c in relations)
        rivals = unnamed if not relations or (named and not sure and tail.place - head.place == 2) else []
        readings += [[head, relation, tail] for relation in (*relations, *rivals)]
    return readings


def determines(ours: np.ndarray, theirs: np.ndarray) -> bool:
    """Whether each of our codes goes with one of theirs, nearly always."""
    return count_distinct(hash_rows(ours, theirs)) <= 1.02 * count_distinct(ours)


def describes(column: Column, main: Column, columns: list[Column]) -> bool:
    """Whether it says more of a main column's value, as tail_name does of tail_id. That would give answers away."""
    if column.name.startswith(f"{main.name};"):  # as KGTK writes it
        return True
    ours, theirs = names.words(column.name), names.words(main.name)
    stem = theirs[:-1] if len(theirs) > 1 and theirs[-1] in names.ENDINGS else theirs
    if column is main or not stem or main.name.startswith(":") or ours[: len(stem)] != stem:
        return False
    ending = "".join(ours[len(stem) :])
    # source_url is a qualifier, unless there is a target_url too.
    others = (names.plain(other.name) for other in columns if other is not column)
    paired = any(name.endswith(ending) and names.as_end(name.removesuffix(ending) + "id") for name in others)
    return (ending in names.ENDINGS[1:] or paired) and determines(main.codes, column.codes)
