"""Neo4j's import files and APOC's exports."""

import re
from collections import Counter

import numpy as np

from .layout import Layout, Role
from .names import places_of
from .rows import Rows

_TYPED = re.compile(
    r"(.*?):(string|char|byte|short|int|long|float|double|boolean|point|duration|(?:local)?(?:date)?time|date|IGNORE)"
    r"(\[\])?(?:\{.*\})?",
    re.IGNORECASE,
)


def is_header(cells: list[str]) -> bool:
    return any(":START_ID" in cell.upper() for cell in cells)


def key_of(name: str) -> str:
    """A property's name without its type."""
    match = _TYPED.fullmatch(name)
    return match[1] if match else name


def declared_role(name: str) -> Role | None:
    match = _TYPED.fullmatch(name)
    return (
        {"ignore": Role.DROPPED, "float": Role.AMOUNT, "double": Role.AMOUNT}.get(match[2].lower()) if match else None
    )


def is_string(name: str) -> bool:
    return name.lower().removesuffix("[]").endswith(":string")


def is_array(name: str) -> bool:
    match = _TYPED.fullmatch(name)
    return bool(match and match[3])


def _spaces(layout: Layout) -> list[str]:
    found = (re.search(r":(?:START|END)_ID\((.+?)\)", name, re.I) for name in layout.named(Role.HEAD, Role.TAIL))
    return [match[1] if match else "" for match in found]


def id_prefixes(layout: Layout, first: Layout) -> dict[str, str]:
    """An id is unique only within its ID space, so that goes before it, unless the ``first`` file has no other."""
    only = set(_spaces(first)) if len(set(_spaces(first))) == 1 else set()
    spaces = zip(("head", "tail"), _spaces(layout), strict=False)
    return {role: f"{space}:" for role, space in spaces if space and space not in only}


def relationships(header: list[str], rows: Rows, tally: Counter[str]) -> Rows:
    """APOC's export lists the nodes in the same table."""
    if not (places := places_of(["_start", "_type", "_end"], header)):
        return rows
    kept = np.any([rows.column(place) for place in places], axis=0)
    tally["rows skipped that describe nodes"] += len(rows) - int(kept.sum())
    return rows[kept]
