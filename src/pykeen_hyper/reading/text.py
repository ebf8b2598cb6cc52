"""Opening files, and the limits on what they may hold."""

import io
import lzma
import re
import sys
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import chain
from pathlib import Path, PurePath
from typing import IO, Any

from xopen import xopen

from ..errors import InputError

#: Characters that are read at once
BLOCK = 2**17
#: Characters in a line. Wikidata's largest entities take about 5 million.
MAX_LINE = 2**25
#: Characters in a label of a table
MAX_LABEL = 2**17
#: The longest statement in WD50K has 65.
MAX_QUALIFIERS = 1000
#: Levels of RDF triples within each other
MAX_NESTING = 64

#: Labels or cells, after the number of their line
Row = tuple[int, list[str]]


class LineError(Exception):
    """A fault in a file. Whoever knows the file's name turns it into an `InputError`."""

    def __init__(self, line: int, cause: str) -> None:
        super().__init__(cause)
        self.line = line


class EncodingError(LineError):
    pass


@contextmanager
def opened(path: Path) -> Iterator[tuple[IO[bytes], PurePath]]:
    """A file's bytes, unpacked, and the name that tells their format. `-` is standard input."""
    try:
        with ExitStack() as stack:
            file: Any = sys.stdin.buffer if str(path) == "-" else stack.enter_context(path.open("rb"))
            name = PurePath(path.name)
            if name.suffix.lower() == ".zip":
                archive = stack.enter_context(zipfile.ZipFile(file))
                name = PurePath(member := _only_member(archive))
                file = stack.enter_context(archive.open(member))
            packed = name.suffix.lower() in (".gz", ".bz2", ".xz", ".zst")
            name = PurePath(name.stem if packed else name.name)
            if name.suffix.lower() in (".tar", ".tgz"):
                raise LineError(0, "tar archives are not read. Unpack it, and name a file in it")
            yield stack.enter_context(xopen(file, "rb", threads=0)), name
    except LineError:
        raise
    except Exception as error:
        # Each unpacker has an error class of its own.
        expected = (
            OSError,
            EOFError,
            UnicodeError,
            NotImplementedError,
            zlib.error,
            lzma.LZMAError,
            zipfile.BadZipFile,
        )
        if not isinstance(error, expected) and type(error).__name__ not in ("IsalError", "ZstdError", "error"):
            raise
        raise InputError(f"{path}: cannot be read: {getattr(error, 'strerror', None) or error}.") from error


def _only_member(archive: zipfile.ZipFile) -> str:
    """macOS adds hidden files to an archive."""
    files = [file for file in archive.infolist() if not file.is_dir() and PurePath(file.filename).name[0] != "."]
    if len(files) != 1:
        names = [file.filename for file in files[:5]]
        raise LineError(0, f"the archive holds {len(files)} files, {names}. Unpack it, and name one")
    if files[0].flag_bits & 1:
        raise LineError(0, "the archive needs a password. Unpack it first")
    return files[0].filename


def read_blocks(file: IO[bytes], encoding: str | None) -> Iterator[str]:
    """The text in blocks of whole lines, which are checked several times faster than single ones."""
    try:
        # Undecodable bytes become lone surrogates, so that the line they are in can be named.
        text = io.TextIOWrapper(file, encoding or "utf-8", errors="surrogateescape", newline="")
    except LookupError as error:
        raise LineError(0, f"cannot be read: {error}") from error
    before = 0
    for block in iter(partial(text.read, BLOCK), ""):
        block += text.readline(MAX_LINE + 1)
        if "\0" in block or not is_text(block):
            raise EncodingError(
                before + next(i for i, line in enumerate(lines_of([block]), 1) if "\0" in line or not is_text(line)),
                f"this is not {encoding or 'UTF-8'} text. If it is no binary file, save it as UTF-8 or name its "
                "encoding, as in --encoding utf-16 or --encoding cp1252",
            )
        before += block.count("\n") + (block.count("\r") - block.count("\r\n") if "\r" in block else 0)
        if len(block) - max(block.rfind("\n"), block.rfind("\r")) > MAX_LINE:
            raise LineError(before + 1, f"the line is longer than the limit of {MAX_LINE:,} characters")
        # Where exports were joined, each brings its byte-order mark.
        yield re.sub("(?<![^\r\n])\ufeff+", "", block) if "\ufeff" in block else block


def lines_of(blocks: Iterable[str]) -> Iterator[str]:
    return chain.from_iterable(io.StringIO(block, newline="") for block in blocks)


def is_text(line: str) -> bool:
    try:
        line.encode()
    except UnicodeEncodeError:
        return False
    return True
