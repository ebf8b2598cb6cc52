"""From rows of labels to statements over one vocabulary."""

import logging
from array import array
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import count
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..errors import InputError
from ..graph.keys import combine, group, statement_keys
from ..graph.statements import Statements, offsets_of
from . import sources as formats
from .sources import Source

logger = logging.getLogger(__name__)


class Part(NamedTuple):
    statements: Statements
    metadata: dict[str, Any]


def read_together(
    sources: Sequence[Source],
    *,
    entity_to_id: Mapping[str, int] | None = None,
    relation_to_id: Mapping[str, int] | None = None,
    merge_duplicates: bool = True,
    metadata: Mapping[str, Any] | None = None,
    **options: Any,
) -> tuple[list[Part], Mapping[str, int], Mapping[str, int]]:
    """Each source's statements, and the entity and relation ids. Without given ids, labels are numbered in order."""
    entities: dict[str, int] = defaultdict(count().__next__)
    relations: dict[str, int] = defaultdict(count().__next__)
    tallies: list[Counter[str]] = [Counter() for _ in sources]
    parts = [
        _number(formats.read_rows(source, tally, **options), entities, relations)
        for source, tally in zip(sources, tallies, strict=True)
    ]
    entity_to_id, new_entities = _final_ids(entities, entity_to_id, "entities")
    relation_to_id, new_relations = _final_ids(relations, relation_to_id, "relations")
    results = []
    for source, tally in zip(sources, tallies, strict=True):
        statements = parts.pop(0).renumber(new_entities, new_relations)
        if merge_duplicates:
            statements = _distinct(statements, tally)
        name, notes = formats.name_of(source), dict(+tally)
        if notes:
            logger.warning("%s: %s", name, "; ".join(f"{number:,} {what}" for what, number in notes.items()))
        results.append(Part(statements, {"path": name, "notes": notes, **(metadata or {})}))
    return results, entity_to_id, relation_to_id


def _number(rows: Iterable[Sequence[str]], entities: dict[str, int], relations: dict[str, int]) -> Statements:
    triples, qualifiers, counts = array("q"), array("q"), array("q")
    for row in rows:
        triples.extend((entities[row[0]], relations[row[1]], entities[row[2]]))
        counts.append((len(row) - 3) // 2)
        if len(row) > 3:
            for place in range(3, len(row), 2):
                qualifiers.extend((relations[row[place]], entities[row[place + 1]]))
    tensors = [torch.from_numpy(np.frombuffer(values, dtype=np.int64)) for values in (triples, counts, qualifiers)]
    return Statements(tensors[0].view(-1, 3), offsets_of(tensors[1]), tensors[2].view(-1, 2))


def _final_ids(seen: dict[str, int], given: Mapping[str, int] | None, kind: str) -> tuple[Mapping[str, int], Tensor]:
    ids = dict(zip(sorted(seen), count())) if given is None else given
    if given is not None and (unknown := [label for label in seen if label not in given]):
        raise InputError(
            f"{len(unknown):,} {kind} are not in the given vocabulary, such as {', '.join(map(repr, unknown[:3]))}. To "
            "give all splits one vocabulary, read them together with StatementFactory.from_paths."
        )
    return ids, torch.from_numpy(np.fromiter(map(ids.__getitem__, seen), dtype=np.int64, count=len(seen)))


def _distinct(statements: Statements, tally: Counter[str]) -> Statements:
    first_pairs = group(combine(statements.owners, *statements.qualifiers.unbind(1)))[0]
    tally["repeated qualifiers merged"] = len(statements.qualifiers) - len(first_pairs)
    if tally["repeated qualifiers merged"]:
        keep = torch.zeros(len(statements.qualifiers), dtype=torch.bool).index_fill_(0, first_pairs, True)
        statements = statements.keep_qualifiers(keep)
    firsts = group(statement_keys(statements))[0]
    tally["duplicates merged"] = len(statements) - len(firsts)
    return statements.take(firsts) if tally["duplicates merged"] else statements
