"""Scores that are a product for all candidates, plus a bonus for a few."""

from dataclasses import dataclass

import torch
from torch import Tensor

from ..ops.products import linear
from ..ops.rows import pair_dots
from .scorer import Candidates, Lookup


@dataclass(eq=False)
class BonusProbe:
    """Query ``queries[i]`` scores ``entities[i]`` higher by a positive ``amounts[i]``. The pairs are distinct."""

    vectors: Tensor
    lookup: Lookup
    queries: Tensor
    entities: Tensor
    amounts: Tensor

    def plain(self, candidates: Candidates) -> Tensor:
        return linear(self.vectors, candidates.vectors)

    def __call__(self, candidates: Candidates) -> Tensor:
        scores, columns = self.plain(candidates), candidates.columns(self.entities)
        scores = scores.clone() if scores.requires_grad else scores
        present = columns >= 0
        return scores.index_put_(
            (self.queries[present], columns[present]), self.amounts[present].to(scores.dtype), True
        )

    def surplus(self) -> Tensor:
        """For each query, the logarithm of what its bonuses add to the sum of exp(score) over all entities."""
        plain = pair_dots(self.vectors, self.queries, self.lookup.table, self.lookup.places[self.entities])
        terms = plain + self.amounts + torch.log(-torch.expm1(-self.amounts.clamp_min(1e-6)))
        zeros = terms.new_zeros(len(self.vectors))
        highest = zeros.scatter_reduce(0, self.queries, terms.detach(), "amax", include_self=False)
        sums = zeros.index_add(0, self.queries, (terms - highest[self.queries]).exp())
        return torch.where(sums > 0, highest + sums.clamp_min(0.5).log(), -torch.inf)
