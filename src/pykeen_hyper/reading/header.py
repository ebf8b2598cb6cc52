"""Finding a table's header. A first row that looks unlike the rest is a header or a question, and never a fact."""

import re
from collections import Counter
from collections.abc import Container, Sequence

import numpy as np

from . import names, neo4j, values
from .column import Column
from .rows import Rows
from .text import LineError

#: Rows in which a header is looked for
_TOP = 50
#: How many lines above a header may look like rows
_TITLES = 2
_WORDS = re.compile(r"[#?_]*[^\W\d_](?:[\w .()#%-]|/(?!\w*/))*|#|")
_IRI = re.compile(r"<?\w[\w+.-]*:\S+|/\S+/\S+")


def split_header(
    rows: Rows,
    tally: Counter[str],
    *,
    header: bool | None,
    wanted: Sequence[str] | None,
    relations: Container[str],
) -> tuple[list[str] | None, Rows]:
    """The header, if there is one, and the rows below it.

    A row with the ``wanted`` names is the header, and one that has one of the known ``relations`` is no oddity.
    """
    top = [cells for _, cells in rows[:_TOP]]
    widest = min(3, max(sum(map(bool, cells)) for cells in top))
    full = next(i for i, cells in enumerate(top) if sum(map(bool, cells)) >= widest)
    start = None if header is False else _named_header(top[: full + _TITLES + 1], full, wanted)
    if start is None and header:
        start = full
    if start is not None:
        tally["lines skipped above the header"] += start
        return top[start], rows[start + 1 :]
    comments = next((i for i, cells in enumerate(top) if not re.match(r"#[# ]|sep=", cells[0] + " ")), 0)
    if header is None:
        first = max(full, comments)
        if not any(cell in relations for cell in top[first]) and _is_header(rows[first:]):
            tally["lines skipped above the header"] += first
            return top[first], rows[first + 1 :]
        _refuse_lower_header(rows[comments:_TOP], relations)
    tally["comment lines skipped"] += comments
    return None, rows[comments:]


def _named_header(top: list[list[str]], full: int, wanted: Sequence[str] | None) -> int | None:
    """Unmistakable names may also stand below a title with commas in it."""
    for place, cells in enumerate(top):
        if wanted and names.places_of(wanted, cells):
            return place
        if (names.names_a_triple(cells) or neo4j.is_header(cells)) and (place <= full or names.usual_names(cells) >= 2):
            return place
    return None


def _is_header(rows: Rows) -> bool:
    """Whether the first row is a header, though it does not name all of a triple."""
    cells, below = rows.cells(0), rows[1:]
    if not len(below):
        return False
    if names.is_numbering(cells[not cells[0] :]):
        return not cells[0] or not all(re.fullmatch(r"\D{0,2}\d+", cell) for cell in below.cells(0))
    if not all(map(_WORDS.fullmatch, cells)):
        return False
    # Where exports were joined, the header recurs.
    below = below[(below.column(0) != rows[:1].column(0)) | (below.column(1) != rows[:1].column(1))]
    columns = [Column(name, below, place) for place, name in enumerate(cells)]
    new = [rows[:1].column(column.place)[0] not in column.distinct for column in columns]
    if any(names.as_relation(cell) == 2 and is_new for cell, is_new in zip(cells, new, strict=True)):
        return True
    if not all(new) or not len(below):
        return False
    unlike = [column for column in columns if _holds_no_words(column)]
    if len(unlike) >= 2 or any(column.place != 2 and len(cells) > 3 for column in unlike):
        return True
    usual, alone = names.usual_names(cells), _stands_alone(rows[:1], below)
    if (names.pairs(cells) and len(cells) != 3) or (usual >= 2 and alone):
        return True
    if (alone and not _coded_alike(columns) and not _styled_alike(columns)) or usual >= 2:
        raise _question(int(rows.lines[0]), cells, "may be a header or a fact")
    return False


def _styled_alike(columns: list[Column]) -> bool:
    """A header is written in one style. "Ada, born in, London" has capitals just where the rows below it do."""
    capitals = [column.name[:1].isupper() for column in columns]
    below = [2 * sum(value[0].isupper() for value in column.sample) > len(column.sample) for column in columns]
    return len(set(capitals)) == 2 and capitals == below


def _holds_no_words(column: Column) -> bool:
    """Whether a bare word stands above IRIs, numbers, dates or codes such as Q42."""

    def unlike(text: str) -> object:
        coded = re.fullmatch(r"[A-Z]+[-_]?\d+", text) and not re.search(r"\d", column.name)
        return (
            coded
            or _IRI.fullmatch(text)
            or re.fullmatch(r"\d+", text)
            or values.as_date(text)
            or values.as_amount(text)
        )

    return column.is_full and bool(column.name) and all(map(unlike, column.sample))


def _coded_alike(columns: list[Column]) -> bool:
    """Whether the first row has a numbered label, such as Q1 or "person 7", of a pattern that recurs below it."""
    patterns = ((re.sub(r"\d+", "0", column.name), column) for column in columns if re.search(r"\d", column.name))
    return any(pattern == re.sub(r"\d+", "0", value) for pattern, column in patterns for value in column.sample)


def _stands_alone(first: Rows, below: Rows) -> bool:
    """Whether none of the first row's labels recurs, while nearly all other rows have one that does."""
    codes = np.stack([below.column(place) for place in range(min(first.width, 8))])
    uses = np.bincount(codes.ravel(), minlength=len(below.labels))
    uses[0] = 0
    if len(below) < 5 or any(uses[first.column(place)[0]] for place in range(len(codes))):
        return False
    recurs = uses[codes] > 1
    return recurs.any(0).mean() >= 0.98 and recurs.mean(1).max() >= 0.6


def _refuse_lower_header(top: Rows, relations: Container[str]) -> None:
    rows = list(top)
    for place, (line, cells) in enumerate(rows[:10]):
        others = {cell for _, other in rows[:place] + rows[place + 1 :] for cell in other}
        named = names.names_a_triple(cells) or (names.usual_names(cells) >= 2 and others.isdisjoint(cells[1:2]))
        if named and not others.issuperset(filter(None, cells)) and not any(cell in relations for cell in cells):
            raise _question(
                line, cells, "looks like a header, but has rows above it" if place else "may be a header or a fact"
            )


def _question(line: int, cells: list[str], cause: str) -> LineError:
    return LineError(
        line,
        f"{cells[:6]} {cause}. If it is a header, put it first and pass --header, or name the columns with "
        "--columns HEAD,RELATION,TAIL. If it is a fact, pass --no-header",
    )


def without_repeats(header: list[str], rows: Rows, tally: Counter[str]) -> Rows:
    """Joined exports repeat their header."""
    known = set(map(names.folded, header)) - {""}
    place = next((i for i, name in enumerate(header) if name), 0)
    is_name = np.fromiter(map(known.__contains__, map(str.casefold, rows.labels)), bool)
    keep = np.ones(len(rows), bool)
    for row in np.flatnonzero(is_name[rows.column(place)]).tolist():
        cells = list(map(names.folded, rows.cells(row)))
        if set(cells) - {""} == known:
            if cells != list(map(names.folded, header[: len(cells)])):
                raise LineError(int(rows.lines[row]), "the header recurs in another order. Read each part by itself")
            keep[row] = False
    tally["repeated headers skipped"] += int((~keep).sum())
    return rows if keep.all() else rows[keep]
