"""Each entity's neighbours: the entities that share a statement with it."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from .. import kernels
from ..errors import InputError
from ..ops.dispatch import as_array, launch
from .statements import ROLES_PER_RELATION, Statements

#: The fewest statements that are worth a thread of their own
_PART = 50_000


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
    triples, offsets, qualifiers = map(as_array, vars(statements).values())
    if max(ids.max(initial=-1) for ids in (triples[:, 0], triples[:, 2], qualifiers[:, 1])) >= len(starts):
        raise InputError("A statement has an id that is not in the vocabulary.")  # the kernels check no bounds
    # Each thread takes a range of entities, with about as many mentions as the others.
    count = max(1, min(torch.get_num_threads(), len(triples) // _PART))
    sample = np.sort(triples[:: 1 + len(triples) // 1000, ::2], axis=None)
    owners = np.searchsorted(sample[len(sample) * np.arange(1, count) // count], np.arange(len(starts)))
    roles = ROLES_PER_RELATION * (1 + max(ids.max(initial=0) for ids in (triples[:, 1], qualifiers[:, 0])))
    parts: dict[int, _Part] = {}

    def work(first: int, stop: int) -> None:
        for i in range(first, stop):
            parts[i] = _part(triples, offsets, qualifiers, starts.numpy() & (owners == i), between_values, roles)

    launch(work, count, size=4 * len(triples))
    return _joined([parts[i] for i in range(count)])


class _Part(NamedTuple):
    """The edges of some entities: the offsets, the rows of `kernels.edges`, and each kind's roles as one number"""

    offsets: np.ndarray
    rows: np.ndarray
    codes: np.ndarray


def _part(
    triples: np.ndarray, offsets: np.ndarray, qualifiers: np.ndarray, starts: np.ndarray, between: bool, roles: int
) -> _Part:
    kernel, arguments = kernels.edges, (triples, offsets, qualifiers, starts, between)
    count = kernel.list_edges(*arguments, np.empty((0, 5), np.int32))
    rows, spare = np.empty((count, 5), np.int32), np.empty((count, 5), np.int32)
    kernel.list_edges(*arguments, rows)

    def sort_by(column: int, values: int) -> np.ndarray:
        nonlocal rows, spare
        kernel.sort_rows(rows, column, offsets := np.zeros(values + 1, np.int32), spare)
        rows, spare = spare, rows
        return offsets

    sort_by(kernel.NEIGHBOUR, len(starts))
    sort_by(kernel.NEIGHBOUR_ROLE, roles)
    sort_by(kernel.ROLE, roles)
    own, other = spare[: kernel.number_kinds(rows, spare), :2].astype(np.int64).T
    firsts = sort_by(kernel.SOURCE, len(starts))
    return _Part(firsts, rows, own << 32 | other)


def _joined(parts: list[_Part]) -> Edges:
    kernel, codes = kernels.edges, np.unique(np.concatenate([part.codes for part in parts]))
    kinds = [codes.searchsorted(part.codes).astype(np.int32)[part.rows[:, kernel.ROLE]] for part in parts]
    columns = (
        np.sum([part.offsets for part in parts], axis=0, dtype=np.int64),
        np.concatenate([part.rows[:, kernel.NEIGHBOUR] for part in parts]),
        np.concatenate(kinds),
        np.concatenate([part.rows[:, kernel.STATEMENT] for part in parts]),
        np.stack([codes >> 32, codes & 0xFFFFFFFF], axis=1),
    )
    return Edges(*map(torch.from_numpy, columns))
