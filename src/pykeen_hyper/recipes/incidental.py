"""Whether qualifiers say anything about their facts, or are incidental, like a row's origin or time of entry."""

import torch
from torch import Tensor

from ..graph.keys import combine, group
from ..graph.statements import Statements

#: Values that recur this much more often than by chance, as a share, count as mostly informative.
_NOTICEABLE = 0.15
#: This many informative qualifiers are assumed, since a few show no excess whatever they mean.
_PRIOR = 100


def _distinct(cases: Tensor, keys: Tensor) -> Tensor:
    """For each key, how many different cases it has."""
    return keys[group(cases)[0]].bincount()


def incidental_share(statements: Statements) -> float:
    """The share of qualifiers whose key's values recur with a head or tail no more often than by chance.

    Chance is the same count once each key's values are shuffled. A key counts less as its excess over chance grows.
    """
    if not statements.has_qualifiers:
        return 0.0
    triples, (keys, values) = statements.triples[statements.owners], statements.qualifiers.unbind(1)
    order, shuffled = torch.randperm(len(keys), generator=torch.Generator().manual_seed(0)), torch.empty_like(values)
    shuffled[keys.argsort(stable=True)] = values[order[keys[order].argsort(stable=True)]]
    excess = torch.zeros(())
    for ends in triples[:, ::2].unbind(1):
        seen, by_chance = (_distinct(combine(keys, ends, column), keys) for column in (values, shuffled))
        # With many values the repeats are the rarer and more telling count, and with few values the distinct cases are.
        count = 1 + by_chance.minimum(keys.bincount() - seen)
        excess = excess.maximum((by_chance - seen - 2 * count.sqrt()) / count)  # less what noise can give
    return float((-((excess / _NOTICEABLE) ** 2)).exp()[keys].sum()) / (len(keys) + _PRIOR)
