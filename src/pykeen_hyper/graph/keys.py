"""64-bit hashes that stand for statements and queries, so that they can be sorted, grouped and looked up.

Among ten million distinct keys, the chance that any two collide is 3 in a million.
"""

import torch
from torch import Tensor

from ..ops.dispatch import on_host
from ..ops.distinct import distinct
from .statements import Statements

#: Triples that a CPU hashes at once, so that the many passes over them stay in its cache
_CHUNK = 2**16


def combine(*columns: Tensor | int) -> Tensor:
    """Hash the columns in order, with SplitMix64's mixing."""
    state = torch.tensor(0, device="cpu")  # a scalar there combines with tensors on any device
    for column in columns:
        state = state + column + 0x1E3779B97F4A7C15
        for shift, multiplier in ((30, -0x40A7B892E31B1A47), (27, -0x6B2FB644ECCEEE15), (31, 1)):
            state ^= (state >> shift).bitwise_and_((1 << 64 - shift) - 1)
            state *= multiplier
    return state


def triple_keys(triples: Tensor) -> Tensor:
    return torch.cat([combine(*part.unbind(1)) for part in (triples.split(_CHUNK) if triples.is_cpu else [triples])])


def statement_keys(statements: Statements, *, ordered: bool = False) -> Tensor:
    """Equal for statements that differ at most in the order of their qualifiers, or with ``ordered`` not at all."""
    keys = triple_keys(statements.triples)
    if statements.has_qualifiers:
        pairs = combine(-1, *statements.qualifiers.unbind(1), statements.places if ordered else 0)
        keys.index_add_(0, statements.owners, pairs)
    return keys


def group(keys: Tensor) -> tuple[Tensor, Tensor]:
    """The first row of each distinct key, in rising order, and for every row the number of its key among those."""
    values, numbers = distinct(keys) if on_host(keys) else keys.unique(return_inverse=True)
    rows = torch.arange(len(keys), device=keys.device)
    firsts = torch.empty_like(values).scatter_reduce_(0, numbers, rows, "amin", include_self=False)
    if on_host(keys):  # where the keys are already numbered as they first appear
        return firsts, numbers
    firsts, order = firsts.sort()
    return firsts, torch.empty_like(order).scatter_(0, order, rows[: len(order)])[numbers]


def first_rows(keys: Tensor) -> Tensor:
    """For every row, the first that has its key."""
    firsts, numbers = group(keys)
    return firsts.index_select(0, numbers)


def is_among(keys: Tensor, others: Tensor) -> Tensor:
    """As ``torch.isin``, but of many others, only those that match are sorted."""
    if len(keys) < len(others):
        others = others[is_among(others, keys)]
    ordered = others.sort().values
    if not len(ordered):
        return torch.zeros_like(keys, dtype=torch.bool)
    return ordered[torch.searchsorted(ordered[:-1], keys)] == keys
