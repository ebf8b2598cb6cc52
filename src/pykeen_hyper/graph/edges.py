"""Each entity's neighbours: the entities that share a statement with it."""

from typing import NamedTuple

import torch
from torch import Tensor

from .statements import Statements, expand, offsets_of


class Edges(NamedTuple):
    """Entity e has the edges ``offsets[e] : offsets[e + 1]``, ordered by kind and then by neighbour."""

    offsets: Tensor
    #: For each edge, as int32: where it leads, its row in ``roles``, and the id of its statement
    neighbours: Tensor
    kinds: Tensor
    statements: Tensor
    #: For each kind, in rising order: the role of the entity and that of its neighbour
    roles: Tensor


def find_edges(statements: Statements, starts: Tensor, *, between_values: bool) -> Edges:
    """An edge for each ordered pair of places in a statement whose first entity is in the mask ``starts``.

    Pairs of two qualifier values are listed only with ``between_values``, as their number is quadratic.
    """
    owners, order = statements.entity_owners.sort(stable=True)
    entities, roles, sizes = statements.entities[order], statements.roles[order], statements.counts + 2
    firsts = starts[entities].nonzero()[:, 0]
    reach = sizes[owners[firsts]].where((roles[firsts] % 3 < 2) | between_values, 2)
    numbers, seconds = expand(offsets_of(sizes)[owners[firsts]], reach)
    firsts = firsts[numbers]
    firsts, seconds = firsts[firsts != seconds], seconds[firsts != seconds]

    codes, kinds = (roles[firsts] << 32 | roles[seconds]).unique(return_inverse=True)
    order = (kinds << 32 | entities[seconds]).argsort(stable=True)
    order = order[entities[firsts[order]].argsort(stable=True)]
    neighbours, kinds, sources = (column.int()[order] for column in (entities[seconds], kinds, owners[firsts]))
    offsets = offsets_of(entities[firsts].bincount(minlength=len(starts)))
    return Edges(offsets, neighbours, kinds, sources, torch.stack([codes >> 32, codes & 0xFFFFFFFF], dim=1))
