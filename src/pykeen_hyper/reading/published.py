"""Published layouts that have no header, and whose columns are not head, relation, tail. They are given a header."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain, islice

from .text import Row


def with_header(rows: Iterator[Row], sample: list[str], tally: Counter[str]) -> Iterator[Row]:
    """``sample`` has the first lines that hold anything."""
    if sample and all(re.match(r"/a/\[.*\]\t/r/[^\t]*\t[^\t]+\t", line) for line in sample):
        tally["columns of ConceptNet's layout left out: the edge's URI and its JSON"] += 2
        return chain([(0, ["relation", "head", "tail"])], ((line, cells[1:4]) for line, cells in rows))
    if (
        len(sample) > 1
        and sample[0].strip().isdigit()
        and all(re.fullmatch(r"(\d+\s*\b){3}\s*", line) for line in sample[1:])
    ):
        tally["first line skipped as OpenKE's count, and the columns read as head, tail, relation"] += 1
        filled = (row for row in rows if any(row[1]))
        return chain([(0, ["head", "tail", "relation"])], islice(filled, 1, None))
    return rows
