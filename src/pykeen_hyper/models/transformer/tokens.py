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
    #: For each of `entities`: False if it only fills up a batch. Such tokens follow the last query's.
    is_real: Tensor


def tokenise(queries: Queries) -> Tokens:
    statements, flipped = queries.statements, queries.flipped
    lengths, numbers = 3 + 2 * statements.counts, torch.arange(len(statements.qualifiers), device=flipped.device)
    owners = torch.searchsorted(statements.offsets[1:-1], numbers, right=True)
    starts, is_real = offsets_of(lengths)[:-1], numbers < statements.offsets[-1]
    keys = 3 * (owners + 1) + 2 * numbers
    roles = starts.new_empty(3 * len(starts) + 2 * len(keys))
    for role, places in zip(ROLES, (starts, starts + 1, starts + 2, keys, keys + 1), strict=True):
        roles.index_fill_(0, places, role)
    masks = starts + torch.where(queries.slots < QUALIFIER, 2, 4 + 2 * (queries.slots - QUALIFIER))
    heads, relations, tails = statements.triples.unbind(1)
    # Where a qualifier's value is masked the object is not, so it is listed in that value's stead.
    masked, objects = keys + 1 == masks[owners], torch.where(flipped, heads, tails)[owners]
    subjects, values = torch.where(flipped, tails, heads), objects.where(masked, statements.qualifiers[:, 1])
    return Tokens(
        roles,
        lengths,
        masks,
        entities=torch.cat([subjects, values.where(is_real, subjects[owners])]),
        entity_places=torch.cat([starts, torch.where(masked, starts[owners] + 2, keys + 1)]),
        owners=torch.cat([torch.arange(len(starts), device=starts.device), owners]),
        relations=torch.cat([2 * relations + flipped, 2 * statements.qualifiers[:, 0]]),
        relation_places=torch.cat([starts + 1, keys]),
        is_real=torch.cat([torch.ones_like(flipped), is_real]),
    )
