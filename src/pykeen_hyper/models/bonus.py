"""Scores that are a product for all candidates, plus a bonus for a few."""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from ..ops.pairs import pair_dots
from .scorer import Candidates, Lookup, Probe


class Loops(NamedTuple):
    """What each query adds to the score of its own subject.

    Vectors that make two entities alike make each most like itself, so without this it would often rank first.
    """

    subjects: Tensor
    amounts: Tensor

    def around(self, probe: Probe) -> Probe:
        def with_loops(candidates: Candidates) -> Tensor:
            rows = torch.arange(len(self.subjects), device=self.subjects.device)
            return _added(probe(candidates), rows, candidates.columns(self.subjects), self.amounts)

        return with_loops


class Bonuses(NamedTuple):
    """Query ``queries[i]`` scores ``entities[i]`` higher by ``amounts[i]``. A pair has at most one amount above 0."""

    queries: Tensor
    entities: Tensor
    amounts: Tensor


def _added(scores: Tensor, rows: Tensor, columns: Tensor, amounts: Tensor) -> Tensor:
    """Add each amount at its place, unless its column is -1."""
    places, amounts = (rows, columns.clamp_min(0)), (amounts * (columns >= 0)).to(scores.dtype)
    return (scores.clone() if scores.requires_grad else scores).index_put_(places, amounts, accumulate=True)


@dataclass(eq=False)
class BonusProbe:
    """``plain`` scores by the product of ``vectors`` with an entity's, and by ``loops``."""

    plain: Probe
    vectors: Tensor
    loops: Loops | None
    lookup: Lookup
    bonuses: Bonuses

    def __call__(self, candidates: Candidates) -> Tensor:
        queries, entities, amounts = self.bonuses
        return _added(self.plain(candidates), queries, candidates.columns(entities), amounts)

    def surplus(self) -> Tensor:
        """For each query, the logarithm of what its bonuses add to the sum of exp(score) over all entities."""
        queries, entities, amounts = self.bonuses
        plain = pair_dots(self.vectors, queries, self.lookup.table, self.lookup.places.index_select(0, entities))
        if self.loops is not None:
            subjects, loops = (part.index_select(0, queries) for part in self.loops)
            plain = plain + loops * (entities == subjects)
        terms = plain + amounts + torch.log(-torch.expm1(-amounts.clamp_min(1e-20)))
        zeros = terms.new_zeros(len(self.vectors))
        highest = zeros.scatter_reduce(0, queries, terms.detach(), "amax", include_self=False)
        sums = zeros.index_add(0, queries, (terms - highest.index_select(0, queries)).exp())
        return torch.where(sums > 0, highest + sums.clamp_min(0.5).log(), -torch.inf)
