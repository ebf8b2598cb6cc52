"""64-bit hashes that stand for statements and queries, so that they can be sorted, grouped and looked up.

Among ten million distinct keys, the chance that any two collide is 3 in a million.
"""

import torch
from torch import Tensor

from .queries import HEAD, QUALIFIER, TAIL, Queries
from .statements import Statements

_MASKED = -1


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
    return combine(*triples.unbind(1))


def _qualifier_sums(statements: Statements, ordered: bool) -> Tensor:
    owners = statements.owners
    places = torch.arange(len(owners), device=owners.device) - statements.offsets[owners] if ordered else 0
    hashes = combine(_MASKED, *statements.qualifiers.unbind(1), places)
    return owners.new_zeros(len(statements)).index_add_(0, owners, hashes)


def statement_keys(statements: Statements) -> Tensor:
    """Equal for statements that differ at most in the order of their qualifiers."""
    return triple_keys(statements.triples) + _qualifier_sums(statements, ordered=False)


def query_keys(queries: Queries, *, ordered: bool = False) -> Tensor:
    """Equal for queries that ask the same. With ``ordered``, their qualifiers must also stand in the same order."""
    statements, slots = queries.statements, queries.slots
    heads, relations, tails = queries.triples.unbind(1)
    keys = combine(heads.masked_fill(slots == HEAD, _MASKED), relations, tails.masked_fill(slots == TAIL, _MASKED))
    if statements.has_qualifiers:
        keys += _qualifier_sums(statements, ordered)[queries.rows]
        masked = (slots >= QUALIFIER).nonzero()[:, 0]
        places = slots[masked] - QUALIFIER
        key, value = statements.qualifiers[statements.offsets[queries.rows[masked]] + places].unbind(1)
        places = places * ordered
        keys[masked] += combine(_MASKED, key, _MASKED, places) - combine(_MASKED, key, value, places)
    return keys


def group(keys: Tensor) -> tuple[Tensor, Tensor]:
    """The first row of each distinct key, in rising order, and for every row the number of its key among those."""
    distinct, numbers = keys.unique(return_inverse=True)
    rows = torch.arange(len(keys), device=keys.device)
    firsts, order = torch.empty_like(distinct).scatter_reduce_(0, numbers, rows, "amin", include_self=False).sort()
    return firsts, torch.empty_like(order).scatter_(0, order, rows[: len(order)])[numbers]
