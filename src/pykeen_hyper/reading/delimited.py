"""CSV and TSV, with a header or as rows of ``head, relation, tail, key, value, ...``."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice

from .table import is_header, read_table, resembles_header
from .text import MAX_LABEL, LineError, Row

_DELIMITERS = "\t,;|"
#: Lines in which the delimiter and a header are looked for
_SAMPLE = 50
#: How many lines above a header may look like rows
_TITLES = 2


def read_delimited(
    lines: Iterator[str],
    tally: Counter[str],
    *,
    delimiter: str | None = None,
    header: bool | None = None,
    columns: Sequence[str] | None = None,
) -> Iterator[Row]:
    sample: list[str] = []
    filled: list[str] = []
    for line in lines:
        sample.append(line)
        filled += [line[:MAX_LABEL]] * bool(line.strip())
        if len(filled) == _SAMPLE:
            break
    delimiter = delimiter or _find_delimiter(filled)
    rows = _split(chain(sample, lines), delimiter)
    first = list(islice(rows, _SAMPLE))
    if not first:
        return iter(())
    start = None if header is False else _find_header(first, columns, required=bool(header or columns))
    if start is not None:
        tally["lines skipped above the header"] += start
        return read_table(*first[start], chain(first[start + 1 :], rows), columns, tally)
    if header is None:
        _refuse_possible_header(first, columns)
    return _headless(chain(first, rows), tally, doubt=header is None and len(first) == _SAMPLE)


def _find_header(rows: list[Row], columns: Sequence[str] | None, *, required: bool) -> int | None:
    """The first full row, if its names are known. Unmistakable names may also stand below a title with commas in it."""
    full = next((i for i, (_, cells) in enumerate(rows) if sum(map(bool, cells)) >= 3), 0)
    for place, (_, cells) in enumerate(rows[: full + _TITLES + 1]):
        if is_header(cells, columns) and (place <= full or columns or resembles_header(cells)):
            return place
    return full if required else None


def _headless(rows: Iterator[Row], tally: Counter[str], *, doubt: bool) -> Iterator[Row]:
    first = None
    for line, cells in rows:
        while not cells[-1]:
            cells.pop()
        doubt = doubt and cells[1:2] != first
        first = first or cells[1:2]
        yield line, cells
    tally["first row read as a fact, though its relation never recurs (if it is a header, pass --columns)"] += doubt


def _refuse_possible_header(rows: list[Row], columns: Sequence[str] | None) -> None:
    for place, (line, cells) in enumerate(rows[:10]):
        below = {cell for _, others in rows[place + 1 :] for cell in others}
        if (is_header(cells, columns) or resembles_header(cells)) and not below.issuperset(filter(None, cells)):
            cause = "looks like a header, but has rows above it" if place else "may be a header or a fact"
            raise LineError(
                line,
                f"{cells[:6]} {cause}. If it is a header, put it first and name the columns with --columns "
                "HEAD,RELATION,TAIL. If it is a fact, pass --no-header",
            )


def _find_delimiter(lines: list[str]) -> str:
    """The delimiter that gives the most lines three fields. Tabs win a draw, as they hardly occur in labels."""
    hint = re.fullmatch(r"sep=(.)\s*", lines[0]) if lines else None
    if hint:
        return hint[1]
    unquoted = [re.sub(r'(?<![^\t,;| ])"(?:[^"]|"")*"(?![^\t,;|\s])', "", line) for line in lines]
    fits = {mark: sum(line.count(mark) >= 2 for line in unquoted) for mark in _DELIMITERS}
    best = [mark for mark in _DELIMITERS if fits[mark] == max(fits.values())]
    if not fits[best[0]]:
        return max(_DELIMITERS, key=lambda mark: sum(mark in line for line in unquoted))
    if len(best) > 1 and best[0] != "\t":
        raise LineError(1, f"both {best[0]!r} and {best[1]!r} could separate the fields. Name one with --delimiter")
    return best[0]


def _split(lines: Iterable[str], delimiter: str) -> Iterator[Row]:
    """The rows that hold anything, without the spaces around their fields."""
    numbered = enumerate(lines, start=1)
    for number, line in numbered:
        if len(line) > MAX_LABEL and max(map(len, line.split(delimiter))) > MAX_LABEL:
            raise LineError(number, f"a field is longer than the limit of {MAX_LABEL:,} characters")
        if '"' in line:
            cells = _split_tabs(line) if delimiter == "\t" else _split_quoted(number, line, numbered, delimiter)
        else:
            cells = line.split(delimiter)
        cells = list(map(str.strip, cells))
        if any(cells):
            yield number, cells


def _split_tabs(line: str) -> list[str]:
    """TSV has no quoting, so "Heroes" keeps its quotes. A spreadsheet's is undone where only it explains the field."""
    cells = [cell.strip() for cell in line.split("\t")]
    quoted = [re.fullmatch(r'"((?:[^"]|"")*)"', cell) for cell in cells]
    all_quoted = all(match or not cell for match, cell in zip(quoted, cells, strict=True))
    return [
        match[1].replace('""', '"') if match and (all_quoted or quoted[1:2] != [None] or '""' in match[1]) else cell
        for match, cell in zip(quoted, cells, strict=True)
    ]


def _split_quoted(number: int, line: str, rest: Iterator[tuple[int, str]], delimiter: str) -> list[str]:
    following = (more for _, more in rest)
    try:
        cells = next(
            csv.reader(chain([line.rstrip(" ")], following), delimiter=delimiter, skipinitialspace=True, strict=True)
        )
    except csv.Error as error:
        raise LineError(
            number, f'a quote is not closed, or text follows it ({error}). Within quotes, write " as ""'
        ) from error
    # Two stray quotes would otherwise swallow the statements between them.
    if any(line.count(delimiter) >= 2 for cell in cells for line in cell.split("\n")[1:]):
        raise LineError(number, "a quoted field runs over what looks like further rows. Check for a stray quote")
    return cells
