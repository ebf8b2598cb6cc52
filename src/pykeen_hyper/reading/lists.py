"""Lists of labels, and tables of their names."""

import csv
from collections.abc import Container, Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path

from ..errors import InputError
from .text import LineError, lines_of, opened, read_blocks


@contextmanager
def _lines(path: str | PathLike[str]) -> Iterator[list[str]]:
    try:
        with opened(Path(path)) as (file, _):
            yield list(lines_of(read_blocks(file, None)))
    except csv.Error as error:
        raise InputError(f"{path}: {error}.") from error
    except LineError as error:
        raise InputError(f"{path}, line {error.line}: {str(error).partition(' or name its')[0]}.") from error


def _rows(lines: list[str]) -> list[tuple[int, list[str]]]:
    """The delimiter is the first that most lines have."""
    filled = [line for line in lines[:100] if line.strip()]
    mark = next((mark for mark in "\t;,|" if 2 * sum(mark in line for line in filled) > len(filled)), "\t")
    reader = csv.reader(lines, delimiter=mark, skipinitialspace=True)
    rows = [(reader.line_num, [field.strip() for field in row]) for row in reader]
    if mark == "\t" and len(rows) < len(lines):  # a quote in a plain list is part of its label
        rows = [(number, [field.strip() for field in line.split(mark)]) for number, line in enumerate(lines, 1)]
    return [(number, row) for number, row in rows if any(row)]


def read_labels(path: str | PathLike[str], known: Container[str]) -> list[str]:
    """A label on each line: the whole line if that is a known one, and otherwise its first field."""
    with _lines(path) as lines:
        return [whole if (whole := lines[number - 1].strip()) in known else row[0] for number, row in _rows(lines)]


def read_names(path: str | PathLike[str]) -> list[tuple[str, str]]:
    """The first two fields of each row."""
    with _lines(path) as lines:
        rows = [(number, row) for number, row in _rows(lines) if len(row) > 1]
        if not rows:
            raise LineError(1, "each line needs an id and its name, with a tab or a comma between them")
        if longer := [number for number, row in rows if len(row) > len(rows[0][1])]:
            raise LineError(longer[0], "there are more fields than in the first line. Put the name in quotes")
        return [(row[0], row[1]) for _, row in rows]
