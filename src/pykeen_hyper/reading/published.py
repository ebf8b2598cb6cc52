"""Published layouts that have no header, and whose columns are not head, relation, tail. They are given a header."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain, islice


def known_header(
    blocks: Iterator[str], sample: list[str], tally: Counter[str]
) -> tuple[list[str] | None, Iterator[str]]:
    """The columns' names, if the ``sample`` of first lines shows such a layout, and the text of those columns."""
    if sample and all(re.match(r"/a/\[.*\]\t/r/[^\t]*\t[^\t]+\t", line) for line in sample):
        tally["columns of ConceptNet's layout left out: the edge's URI and its JSON"] += 2
        middle = re.compile(r"(?<![^\r\n])[^\t\r\n]*((?:\t[^\t\r\n]*){3})[^\r\n]*")
        return ["relation", "head", "tail"], (middle.sub(lambda match: match[1][1:], block) for block in blocks)
    numbers = [line.split() for line in sample if re.fullmatch(r"[\d\s]+", line)]
    if len(sample) > 1 and list(map(len, numbers)) == [1] + [3] * (len(sample) - 1):
        tally["first line skipped as OpenKE's count, and the columns read as head, tail, relation"] += 1
        first = [re.sub(r"\d+", "", block, count=1) for block in islice(blocks, 1)]
        return ["head", "tail", "relation"], chain(first, blocks)
    return None, blocks
