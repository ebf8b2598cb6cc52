"""From a user's labels to a run's ids."""

from collections.abc import Iterable, Mapping, Sequence
from difflib import get_close_matches
from itertools import islice
from typing import NamedTuple

import torch
from torch import Tensor

from ..bridge.factory import StatementFactory
from ..errors import InputError
from ..graph.statements import Statements, offsets_of

#: Looking for close matches reads the whole vocabulary, so only a file's first unknown labels get them.
_SUGGESTED = 3


def unknown_label(label: str, known: Mapping[str, int], kind: str, *, suggest: bool = True) -> str:
    message, folded = f"Unknown {kind} {label!r}.", str(label).casefold()
    if not suggest:
        return message
    containing = sorted(islice((name for name in known if folded and folded in name.casefold()), 100), key=len)[:2]
    matches = list(dict.fromkeys([*get_close_matches(str(label), known, n=3), *containing]))
    return f"{message} Close matches: {', '.join(map(repr, matches))}." if matches else message


def id_of(label: str, known: Mapping[str, int], kind: str) -> int:
    if label not in known:
        raise InputError(unknown_label(label, known, kind))
    return known[label]


class Encoded(NamedTuple):
    """The rows that a run can take, and why it cannot take the others."""

    statements: Statements
    #: Each statement's place among the given rows
    rows: Tensor
    #: In each statement, which entity is asked for: 0 the head, 1 the tail, 2 + i qualifier i's value
    slots: Tensor
    errors: dict[int, str]


def encode(
    rows: Iterable[Sequence[str | None]], factory: StatementFactory, *, queries: bool, qualifiers: bool
) -> Encoded:
    """Rows are ``[head, relation, tail, key, value, ...]``. In ``queries``, one entity is None."""
    vocabularies = (factory.entity_to_id, factory.relation_to_id)
    triples, pairs, counts, numbers, slots, errors = [], [], [], [], [], {}
    for number, row in enumerate(rows):
        ids = [0 if label is None else vocabularies[place % 2].get(label, -1) for place, label in enumerate(row)]
        if row.count(None) != queries or None in row[1::2]:
            errors[number] = "Ask for exactly one entity: the head, the tail or a qualifier's value."
        elif len(row) > 3 and not qualifiers:
            errors[number] = "This model cannot read qualifiers. Leave them out, or train HyTransformer."
        elif -1 in ids:
            place, suggest = ids.index(-1), len(errors) < _SUGGESTED
            errors[number] = unknown_label(
                str(row[place]), vocabularies[place % 2], ("entity", "relation")[place % 2], suggest=suggest
            )
        else:
            triples += ids[:3]
            pairs += ids[3:]
            counts.append(len(ids) // 2 - 1)
            numbers.append(number)
            slots.append(row.index(None) // 2 if queries else 0)
    main, rest, sizes, places, asked = (
        torch.tensor(part, dtype=torch.long) for part in (triples, pairs, counts, numbers, slots)
    )
    return Encoded(Statements(main.view(-1, 3), offsets_of(sizes), rest.view(-1, 2)), places, asked, errors)
