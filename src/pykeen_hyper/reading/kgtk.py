"""KGTK's edge files, in which an edge about an edge is a qualifier and a value's spelling gives its type."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator

import numpy as np

from .literals import Category, Number, Text, resolve, wikibase_time
from .names import folded
from .rows import Rows
from .text import Row

_QUANTITY = re.compile(r"([-+]?\d[\d.]*(?:[eE][-+]?\d+)?)(?:\[.*\])?(Q\d+|[a-zA-Z]{1,3})?")


def kgtk_places(header: list[str]) -> list[int] | None:
    """The places of node1, label and node2."""
    known = list(map(folded, header))
    label = next((name for name in ("relation", "predicate", "relationship", "label") if name in known), "label")
    wanted = ["node1", label, "node2"]
    return list(map(known.index, wanted)) if set(wanted) <= set(known) else None


def _value(text: str, *, tail: bool) -> str:
    if match := re.fullmatch(r"\^([-+]?\d+-.*?)(?:/(\d\d?))?", text):
        return wikibase_time(match[1], int(match[2] or 11))
    if re.fullmatch(r"""".*"|'.*'@[\w-]+|@-?[\d.]+/-?[\d.]+""", text):
        return Text(text)
    if text in ("True", "False"):
        return Category(text)
    match = _QUANTITY.fullmatch(text)
    # A bare number as a tail may well be a node's id.
    if match and (not tail or text[0] in "+-" or (match[2] or "").startswith("Q")) and not re.match(r"0\d", text):
        return Number(f"{match[1]} {match[2] or ''}".rstrip())
    return text


def fold_edges(
    header: list[str], rows: Rows, literals: str, tally: Counter[str], *, typed: bool
) -> tuple[list[str], Rows]:
    """The table without its edges about edges. They are in a last column, `qualifiers`, if there are any.

    A table without such edges has KGTK's literals only if it is ``typed``.
    """
    if not (places := kgtk_places(header)):
        return header, rows
    ids = next((place for place, name in enumerate(header) if folded(name) == "id"), None)
    described = [] if ids is None else np.intersect1d(rows.column(ids), rows.column(places[0])).tolist()
    # Plain numbers in an id column count rows, and may equal the ids of nodes.
    edges = {label for code in described if (label := rows.labels[code]) and not label.isdigit()}
    tails = (_value(rows.labels[code], tail=True) for code in np.flatnonzero(np.bincount(rows.column(places[2]))))
    if not edges and not (typed and any(isinstance(tail, Text) for tail in tails)):
        return header, rows
    qualifiers: dict[str, list[list[str]]] = defaultdict(list)
    mains: list[Row] = []
    for line, cells in rows:
        cells += [""] * (len(header) - len(cells))
        node1, label, node2 = (cells[place] for place in places)
        if node1 in edges:
            if pair := resolve(["", "", "-", label, _value(node2, tail=False)], literals, tally)[3:]:  # type: ignore[index]
                qualifiers[node1].append(pair)
        elif main := resolve([node1, label, _value(node2, tail=True)], literals, tally):
            cells[places[2]] = main[2]
            mains.append((line, cells))
    if ids is None or not qualifiers:
        return header, Rows.of(mains)

    def folded_rows() -> Iterator[Row]:
        for line, cells in mains:
            pairs = qualifiers.get(cells[ids])
            yield line, [*cells[: len(header)], json.dumps(pairs) if pairs else "", *cells[len(header) :]]

    attached = {cells[ids] for _, cells in mains}
    tally["edges left out that describe a qualifier or a dropped edge"] += sum(
        len(pairs) for edge, pairs in qualifiers.items() if edge not in attached
    )
    return [*header, "qualifiers"], Rows.of(folded_rows())
