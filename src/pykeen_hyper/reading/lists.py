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


def _delimiter(lines: list[str]) -> str:
    filled = [line for line in lines[:100] if line.strip()]
    return next((mark for mark in "\t;,|" if all(mark in line for line in filled)), "\t")


def _fields(line: str, delimiter: str) -> list[str]:
    """Each line stands alone, so that a stray quote cannot swallow the next."""
    return [field.strip() for field in next(csv.reader([line.strip()], delimiter=delimiter, skipinitialspace=True))]


def read_labels(path: str | PathLike[str], known: Container[str]) -> list[str]:
    """A label on each line: the whole line if that is a known one, and otherwise its first field."""
    with _lines(path) as lines:
        delimiter, texts = _delimiter(lines), filter(None, map(str.strip, lines))
        return [text if text in known else _fields(text, delimiter)[0] for text in texts]


def read_names(path: str | PathLike[str]) -> list[tuple[str, str]]:
    """The first two fields of each row."""
    with _lines(path) as lines:
        delimiter = _delimiter(lines)
        rows = [(number, row) for number, line in enumerate(lines, 1) if len(row := _fields(line, delimiter)) > 1]
        if not rows:
            raise LineError(1, "each line needs an id and its name, with a tab or a comma between them")
        if longer := [number for number, row in rows if len(row) > len(rows[0][1])]:
            raise LineError(longer[0], "there are more fields than in the first line. Put the name in quotes")
        return [(row[0], row[1]) for _, row in rows]
