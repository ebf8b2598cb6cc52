"""Opening files, and the limits on what they may hold."""

import gzip
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO, Any

from ..errors import InputError

#: Characters in a line. Wikidata's largest entities take about 5 million.
MAX_LINE = 2**25
#: Characters in a label of a table
MAX_LABEL = 2**17
#: The longest statement in WD50K has 65.
MAX_QUALIFIERS = 1000
#: Levels of RDF triples within each other
MAX_NESTING = 64

#: A statement as labels, ``[head, relation, tail, key, value, ...]``, after the number of its line
Row = tuple[int, list[str]]


class LineError(Exception):
    """A fault in a file. Whoever knows the file's name turns it into an `InputError`."""

    def __init__(self, line: int, cause: str) -> None:
        super().__init__(cause)
        self.line = line


@contextmanager
def _opened(path: Path, mode: str, **options: Any) -> Iterator[IO[Any]]:
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, mode, **options) as file:
            yield file
    except (OSError, EOFError, zlib.error, LookupError, UnicodeError) as error:
        raise InputError(f"{path}: cannot be read: {getattr(error, 'strerror', None) or error}.") from error


def read_lines(path: Path, encoding: str | None) -> Iterator[str]:
    # Undecodable bytes become lone surrogates, so that the line they are in can be named.
    with _opened(path, "rt", encoding=encoding or "utf-8-sig", errors="surrogateescape", newline="") as file:
        for number, line in enumerate(iter(partial(file.readline, MAX_LINE + 1), ""), start=1):
            if len(line) > MAX_LINE:
                raise LineError(number, f"the line is longer than the limit of {MAX_LINE:,} characters")
            if "\0" in line or not (line.isascii() or is_text(line)):
                raise LineError(
                    number,
                    f"this is not {encoding or 'UTF-8'} text. If it is no binary file, save it as UTF-8 or name its "
                    "encoding, as in --encoding utf-16 or --encoding cp1252",
                )
            yield line


def is_text(line: str) -> bool:
    try:
        line.encode()
    except UnicodeEncodeError:
        return False
    return True
