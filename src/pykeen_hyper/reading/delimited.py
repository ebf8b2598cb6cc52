"""CSV and TSV, as rows of cells."""

import csv
import re
from collections.abc import Iterable, Iterator
from itertools import chain

from .text import MAX_LABEL, LineError, Row

_DELIMITERS = "\t,;|"


def find_delimiter(sample: list[str], earlier: str | None) -> str:
    """The delimiter that gives the most lines three fields. Tabs win a draw, as they hardly occur in labels."""
    if hint := sample and re.fullmatch(r"sep=(.)\s*", sample[0]):
        return hint[1]
    lines = [line for line in sample if not line.startswith("# ")] or sample
    unquoted = [re.sub(r'(?<![^\t,;| ])"(?:[^"]|"")*"(?![^\t,;|\s])', "", line) for line in lines]
    if all("\t" in line for line in unquoted):
        return "\t"
    fits = {mark: sum(line.count(mark) >= 2 for line in unquoted) for mark in _DELIMITERS}
    best = [mark for mark in _DELIMITERS if fits[mark] == max(fits.values())]
    if not fits[best[0]]:
        mark = max(_DELIMITERS, key=lambda mark: sum(mark in line for line in unquoted))
        spaced = len({line.strip().count(" ") for line in unquoted[1:]}) <= 1
        return " " if spaced and not any(mark in line for line in unquoted) else mark
    if len(best) > 1 and best[0] != "\t":
        if earlier in best:
            return earlier
        raise LineError(1, f"both {best[0]!r} and {best[1]!r} could separate the fields. Name one with --delimiter")
    return best[0]


def split(lines: Iterable[str], delimiter: str) -> Iterator[Row]:
    numbered = enumerate(lines, start=1)
    for number, line in numbered:
        if len(line) > MAX_LABEL and max(map(len, line.split(delimiter))) > MAX_LABEL:
            raise LineError(number, f"a field is longer than the limit of {MAX_LABEL:,} characters")
        if '"' not in line:
            yield number, line.rstrip().split(delimiter)
        elif delimiter == "\t":
            yield number, _split_tabs(line)
        else:
            yield number, _split_quoted(number, line, numbered, delimiter)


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
