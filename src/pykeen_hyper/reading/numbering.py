"""From several sources to statements over one vocabulary."""

import logging
import unicodedata
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, count
from typing import Any, NamedTuple

import numpy as np

from ..errors import InputError
from .layout import Layout
from .roles import Earlier
from .sources import Read, Source, is_file, name_of, read, summarise
from .statements import Arrays, Labelled

logger = logging.getLogger(__name__)
#: Says at level INFO how each source was understood
layout_logger = logging.getLogger("pykeen_hyper.reading.layout")


class Part(NamedTuple):
    statements: Arrays
    metadata: dict[str, Any]


@dataclass(frozen=True)
class Together:
    parts: list[Part]
    entity_to_id: Mapping[str, int]
    relation_to_id: Mapping[str, int]

    def labelled(self, part: int = 0) -> Iterator[Labelled]:
        entities, relations = (
            {i: label for label, i in ids.items()} for ids in (self.entity_to_id, self.relation_to_id)
        )
        return self.parts[part].statements.labelled(entities, relations)


def normal(label: str) -> str:
    """One name may be written in two Unicode normal forms."""
    return unicodedata.normalize("NFC", label)


def read_together(
    sources: Sequence[Source],
    *,
    entity_to_id: Mapping[str, int] | None = None,
    relation_to_id: Mapping[str, int] | None = None,
    merge_duplicates: bool = True,
    metadata: Mapping[str, Any] | None = None,
    like: Mapping[str, Any] | None = None,
    **options: Any,
) -> Together:
    """Without given ids, labels are numbered in sorted order.

    A source that has the layout of the first, or the stored one in ``like``, is read as that one was.
    """
    tallies: list[Counter[str]] = [Counter() for _ in sources]
    found: list[Read] = []
    earlier = Earlier(Layout.from_json(like or {}), relation_to_id or frozenset())
    for source, tally in zip(sources, tallies, strict=True):
        found.append(read(source, tally, earlier, **options))
        _announce(source, found[-1], earlier)
        if len(found) == 1 and len(sources) > 1:
            earlier = Earlier(found[0].layout, set(_used(found[0], "relations")[1]))
    entity_to_id, entities = _ids(found, "entities", entity_to_id)
    relation_to_id, relations = _ids(found, "relations", relation_to_id)
    parts = []
    for source, tally in zip(sources, tallies, strict=True):
        statements, _, layout = found.pop(0)
        statements = statements.renumber(entities.pop(0), relations.pop(0))
        if merge_duplicates:
            statements = _distinct(statements, tally)
        name, notes = name_of(source), {what: int(number) for what, number in tally.items() if number}
        if notes:
            logger.warning("%s: %s", name, summarise(notes))
        parts.append(Part(statements, {"path": name, "notes": notes, "reading": layout.to_json(), **(metadata or {})}))
    return Together(parts, entity_to_id, relation_to_id)


def _announce(source: Source, found: Read, earlier: Earlier) -> None:
    if layout_logger.isEnabledFor(logging.INFO) and found.layout != earlier.layout and is_file(source):
        head, relation, tail, pairs = next(found.statements.labelled(found.labels, found.labels, batch=1))
        first = ", ".join(
            [*(f"{label!r:.100}" for label in (head, relation, tail)), *(f"{k:.60}={v!r:.60}" for k, v in pairs[:6])]
        )
        layout_logger.info(
            "%s: %s; first statement: %s", name_of(source), found.layout.describe(), first + ", ..." * (len(pairs) > 6)
        )


def _used(found: Read, kind: str) -> tuple[np.ndarray, list[str]]:
    """The codes that stand for entities or for relations, and their labels."""
    codes = np.flatnonzero(np.bincount(getattr(found.statements, kind)))
    return codes, [found.labels[code] for code in codes.tolist()]


def _ids(found: list[Read], kind: str, given: Mapping[str, int] | None) -> tuple[Mapping[str, int], list[np.ndarray]]:
    """The vocabulary, and for each source the id of each of its codes. A given label stays in the form that it has."""
    codes, labels = zip(*(_used(part, kind) for part in found), strict=True)
    if not found[0].layout.verbatim and not all("".join(part).isascii() for part in labels):
        labels = tuple([name if name in (given or ()) else normal(name) for name in part] for part in labels)
    ids = known = dict(zip(sorted(dict.fromkeys(chain(*labels))), count())) if given is None else given
    if given is not None and not all(label in given for part in labels for label in part):
        known = {normal(label): i for label, i in given.items()} | dict(given)
        if unknown := list(dict.fromkeys(label for part in labels for label in part if label not in known)):
            raise InputError(
                f"{len(unknown):,} {kind} are not in the given vocabulary, such as {str(unknown[:3])[1:-1]}. To "
                "give all splits one vocabulary, read them together with StatementFactory.from_paths."
            )
    tables = [np.zeros(len(part.labels), np.int64) for part in found]
    for table, places, names in zip(tables, codes, labels, strict=True):
        table[places] = np.fromiter(map(known.__getitem__, names), np.int64, len(names))
    return ids, tables


def _distinct(statements: Arrays, tally: Counter[str]) -> Arrays:
    merged = statements.distinct_qualifiers()
    tally["repeated qualifiers merged"] = len(statements.qualifiers) - len(merged.qualifiers)
    merged = merged.distinct()
    tally["duplicates merged"] = len(statements) - len(merged)
    return merged
