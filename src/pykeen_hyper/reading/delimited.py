"""CSV and TSV, as rows of cells."""

import csv
import re
from collections import deque
from collections.abc import Iterator
from itertools import chain, islice

import numpy as np

from .rows import Rows
from .text import MAX_LABEL, LineError, Row, lines_of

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


def read_cells(blocks: Iterator[str], delimiter: str) -> Rows:
    """Arrow numbers the distinct cells, so that Python handles only those."""
    import pyarrow as pa

    chunks, widths, lines = [], [np.zeros(0, np.int64)], [np.zeros(0, np.int64)]
    for cells, sizes, numbers in _split(blocks, delimiter):
        offsets = np.r_[0, np.flatnonzero(np.frombuffer(cells, np.uint8) == 0) + 1]
        buffers = [None, pa.py_buffer(offsets), pa.py_buffer(cells)]
        chunks.append(pa.Array.from_buffers(pa.large_binary(), len(offsets) - 1, buffers))
        widths.append(sizes)
        lines.append(numbers)
    empty = pa.Array.from_buffers(pa.large_binary(), 1, [None, pa.py_buffer(np.arange(2)), pa.py_buffer(b"\0")])
    chunks = pa.chunked_array([empty, *chunks]).dictionary_encode().chunks
    labels = chunks[0].dictionary.buffers()[2].to_pybytes().decode().split("\0")[: len(chunks[0].dictionary)]
    codes = np.concatenate([np.from_dlpack(chunk.indices) for chunk in chunks])[1:]
    rows = Rows.counted(labels, codes, np.concatenate(widths), np.concatenate(lines))
    if len(longest := max(labels, key=len)) > MAX_LABEL:
        row = rows.starts.searchsorted(np.argmax(codes == labels.index(longest)), "right") - 1
        raise LineError(int(rows.lines[row]), f"a field is longer than the limit of {MAX_LABEL:,} characters")
    return rows


def _split(blocks: Iterator[str], delimiter: str) -> Iterator[tuple[bytes, np.ndarray, np.ndarray]]:
    """For each block: its cells, each ended by a zero byte, which no text has, and each row's width and line."""
    mark, before = re.escape(delimiter), 0
    needless = re.compile(rf'"(?<![^{mark}\r\n]")[^"{mark}\r\n]*"(?![^{mark}\r\n])')
    for block in blocks:
        if '"' in block and (delimiter == "\t" or 2 * len(needless.findall(block)) != block.count('"')):
            rows, before = _split_lines(block, blocks, delimiter, before)
            cells = "".join("\0".join(row) + "\0" for _, row in rows).encode()
            yield cells, np.array([len(row) for _, row in rows]), np.array([line for line, _ in rows])
        else:
            text = (block.replace("\r\n", "\n").replace("\r", "\n") if "\r" in block else block).replace('"', "")
            cells = (text if text.endswith("\n") else text + "\n").replace(delimiter, "\0").encode()
            data = np.frombuffer(cells, np.uint8)
            ends = np.flatnonzero(data[np.flatnonzero((data == 0) | (data == ord("\n")))])
            yield cells.replace(b"\n", b"\0"), np.diff(ends, prepend=-1), np.arange(len(ends)) + before + 1
            before += len(ends)


def _split_lines(block: str, blocks: Iterator[str], delimiter: str, before: int) -> tuple[list[Row], int]:
    """The rows of a block that has quotes, and the number of the last line that was read."""
    pending, rows, number = deque(lines_of([block])), [], before

    def following() -> Iterator[str]:
        nonlocal number
        while True:
            # A quoted field may run into the next block.
            pending.extend(() if pending else lines_of(islice(blocks, 1)))
            if not pending:
                return
            number += 1
            yield pending.popleft()

    lines = following()
    while pending:
        line = next(lines)
        if '"' not in line:
            rows.append((number, line.rstrip().split(delimiter)))
        else:
            rows.append(
                (number, _split_tabs(line) if delimiter == "\t" else _split_quoted(number, line, lines, delimiter))
            )
    return rows, number


def _split_tabs(line: str) -> list[str]:
    """TSV has no quoting, so "Heroes" keeps its quotes. A spreadsheet's is undone where only it explains the field."""
    cells = [cell.strip() for cell in line.split("\t")]
    quoted = [re.fullmatch(r'"((?:[^"]|"")*)"', cell) for cell in cells]
    all_quoted = all(match or not cell for match, cell in zip(quoted, cells, strict=True))
    return [
        match[1].replace('""', '"') if match and (all_quoted or quoted[1:2] != [None] or '""' in match[1]) else cell
        for match, cell in zip(quoted, cells, strict=True)
    ]


def _split_quoted(number: int, line: str, following: Iterator[str], delimiter: str) -> list[str]:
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
