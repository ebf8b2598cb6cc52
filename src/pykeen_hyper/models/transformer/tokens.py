"""Queries as one unpadded run of tokens (equation 2)."""

from typing import NamedTuple

import torch
from torch import Tensor

from ...graph.queries import QUALIFIER, Queries
from ...graph.statements import offsets_of

#: A token's position is only its role (subject, relation, object, key or value), so qualifiers have no order.
ROLES = range(5)


class Tokens(NamedTuple):
    roles: Tensor
    #: Each query's number of tokens, and the place of its masked token
    lengths: Tensor
    masks: Tensor
    #: The entities that are not masked, their places, and the query of each
    entities: Tensor
    entity_places: Tensor
    owners: Tensor
    #: Relation r is 2r, and its reciprocal 2r + 1.
    relations: Tensor
    relation_places: Tensor


def tokenise(queries: Queries) -> Tokens:
    statements, flipped = queries.statements, queries.flipped
    lengths, owners = 3 + 2 * statements.counts, statements.owners
    starts = offsets_of(lengths)[:-1]
    keys = 3 * (owners + 1) + 2 * torch.arange(len(owners), device=starts.device)
    roles = starts.new_empty(3 * len(starts) + 2 * len(keys))
    for role, places in zip(ROLES, (starts, starts + 1, starts + 2, keys, keys + 1), strict=True):
        roles.index_fill_(0, places, role)
    masks = starts + torch.where(queries.slots < QUALIFIER, 2, 4 + 2 * (queries.slots - QUALIFIER))
    heads, relations, tails = statements.triples.unbind(1)
    # Where a qualifier's value is masked the object is not, so it is listed in that value's stead.
    masked, objects = keys + 1 == masks[owners], torch.where(flipped, heads, tails)[owners]
    return Tokens(
        roles,
        lengths,
        masks,
        entities=torch.cat([torch.where(flipped, tails, heads), objects.where(masked, statements.qualifiers[:, 1])]),
        entity_places=torch.cat([starts, torch.where(masked, starts[owners] + 2, keys + 1)]),
        owners=torch.cat([torch.arange(len(starts), device=starts.device), owners]),
        relations=torch.cat([2 * relations + flipped, 2 * statements.qualifiers[:, 0]]),
        relation_places=torch.cat([starts + 1, keys]),
    )
