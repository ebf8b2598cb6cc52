"""Queries as one unpadded run of tokens (equation 2)."""

from typing import NamedTuple

import torch
from torch import Tensor

from ..data.queries import QUALIFIER, Queries
from ..data.statements import offsets_of

#: A token's position is only its role, so the order of qualifiers does not matter.
SUBJECT, RELATION, OBJECT, KEY, VALUE = ROLES = range(5)


class Tokens(NamedTuple):
    #: Each token's entity or relation, by its role. Relation r is 2r, and its reciprocal 2r + 1.
    ids: Tensor
    roles: Tensor
    #: Each query's number of tokens, and the position of its masked token, whose id is -1
    lengths: Tensor
    masks: Tensor

    @property
    def is_relation(self) -> Tensor:
        return (self.roles == RELATION) | (self.roles == KEY)

    @property
    def is_entity(self) -> Tensor:
        return ~self.is_relation & (self.ids >= 0)


def tokenise(queries: Queries) -> Tokens:
    statements, flipped = queries.statements.take(queries.rows), queries.flipped
    lengths = 3 + 2 * statements.counts
    starts = offsets_of(lengths)[:-1]
    heads, relations, tails = statements.triples.unbind(1)
    keys = 3 * (statements.owners + 1) + 2 * torch.arange(len(statements.qualifiers), device=starts.device)
    ids = starts.new_empty(3 * len(starts) + 2 * len(keys))
    roles = torch.empty_like(ids)
    for role, places, values in (
        (SUBJECT, starts, torch.where(flipped, tails, heads)),
        (RELATION, starts + 1, 2 * relations + flipped),
        (OBJECT, starts + 2, torch.where(flipped, heads, tails)),
        (KEY, keys, 2 * statements.qualifiers[:, 0]),
        (VALUE, keys + 1, statements.qualifiers[:, 1]),
    ):
        ids[places], roles[places] = values, role
    masks = starts + torch.where(queries.slots < QUALIFIER, 2, 4 + 2 * (queries.slots - QUALIFIER))
    ids[masks] = -1
    return Tokens(ids, roles, lengths, masks)
