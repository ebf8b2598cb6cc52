"""Each entity's neighbours: the entities that share a statement with it."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from .. import kernels
from ..errors import InputError
from ..ops.dispatch import as_array
from ..ops.sorting import sort_rows
from .statements import ROLES_PER_RELATION, Statements


class Edges(NamedTuple):
    """Entity e has the edges ``offsets[e] : offsets[e + 1]``, ordered by kind and then by neighbour."""

    offsets: Tensor
    #: For each edge, as int32: where it leads, its row in ``roles``, and the id of its statement
    neighbours: Tensor
    kinds: Tensor
    statements: Tensor
    #: Where all entities have their edges: the run of one entity's edges of one kind that holds each edge's reverse
    backs: Tensor
    #: For each kind, in rising order: the role of the entity and that of its neighbour
    roles: Tensor


def find_edges(statements: Statements, starts: Tensor, *, between_values: bool) -> Edges:
    """An edge for each ordered pair of places in a statement whose first entity is in the mask ``starts``.

    Pairs of two qualifier values are listed only with ``between_values``, as their number is quadratic.
    """
    triples, offsets, qualifiers = map(as_array, vars(statements).values())
    if max(ids.max(initial=-1) for ids in (triples[:, 0], triples[:, 2], qualifiers[:, 1])) >= len(starts):
        raise InputError("A statement has an id that is not in the vocabulary.")  # the kernels check no bounds
    kernel, arguments = kernels.edges, (triples, offsets, qualifiers, as_array(starts), between_values)
    count = kernel.list_edges(*arguments, np.empty((0, 5), np.int32))
    rows, spare = np.empty((count, 5), np.int32), np.empty((count, 5), np.int32)
    kernel.list_edges(*arguments, rows)

    def sort_by(column: int, values: int) -> np.ndarray:
        nonlocal rows, spare
        offsets = sort_rows(rows, column, values, spare)
        rows, spare = spare, rows
        return offsets

    # First in the order of the reverse edges, whose runs can then be counted off. Searching for them is far slower.
    values = ROLES_PER_RELATION * (1 + max(ids.max(initial=0) for ids in (triples[:, 1], qualifiers[:, 0])))
    sort_by(kernel.ROLE, values)
    sort_by(kernel.NEIGHBOUR_ROLE, values)
    roles = spare[: kernel.number_pairs(rows, kernel.ROLE, kernel.NEIGHBOUR_ROLE, kernel.KIND, spare), :2]
    order = np.lexsort(roles.T[::-1])
    roles = roles[order].astype(np.int64)
    kernel.renumber(rows, kernel.KIND, order.argsort())
    sort_by(kernel.NEIGHBOUR, len(starts))
    kernel.number_pairs(rows, kernel.NEIGHBOUR, kernel.KIND, kernel.BACK, spare)

    sort_by(kernel.KIND, len(roles))
    firsts = sort_by(kernel.SOURCE, len(starts)).astype(np.int64)
    spare = rows  # frees the other before the columns are copied
    columns = (rows[:, column].copy() for column in (kernel.NEIGHBOUR, kernel.KIND, kernel.STATEMENT, kernel.BACK))
    return Edges(*map(torch.from_numpy, (firsts, *columns, roles)))
