"""Attention from a query to the neighbours of its entities.

This is not in the paper. It lets a birthplace speak for a citizenship, where the person's own vector has seen too few
facts to hold either.
"""

import torch
from torch import Tensor, nn

from ...ops.pairs import pair_sums
from ...ops.rows import add_rows
from ..scorer import Lookup
from .layer import Linear
from .links import RANK, BatchLinks

#: Logits stay within this, so that their exponentials need no shift.
_BOUND = 20


class Neighbourhood(nn.Module):
    """A link's weight depends on its kind and on the neighbour's degree. A query may also attend to none."""

    def __init__(self, dim: int, hidden_dim: int) -> None:
        super().__init__()
        self.query, self.gate = Linear(dim, RANK), Linear(dim, dim)
        self.expand, self.contract = Linear(2 * dim, hidden_dim), Linear(hidden_dim, dim)
        self.degree_weight = nn.Parameter(torch.empty(1))

    @torch.no_grad()
    def reset_parameters(self) -> None:
        for part in (self.query, self.expand, self.contract):
            part.reset_parameters()
        self.contract.weight *= 0.1
        for values in (self.contract.bias, self.degree_weight, *self.gate.parameters()):
            values.zero_()

    def forward(self, contexts: Tensor, masks: Tensor, links: BatchLinks, lookup: Lookup) -> Tensor:
        """What to add to each query's vector. ``masks`` are the encoder's vectors at the masks."""
        logits = links.match(self.query(contexts)) + self.degree_weight * links.neighbour_degrees
        weights = logits.clamp(-_BOUND, _BOUND).exp() * links.allowed
        totals = 1 + add_rows(weights, links.queries, len(masks))
        sums = pair_sums(
            lookup.table, lookup.places.index_select(0, links.neighbours), weights, links.queries, len(masks)
        )
        attended = (sums / totals[:, None]).to(masks.dtype)
        return self.contract(self.expand(torch.cat([masks, attended], dim=1)).relu()) + self.gate(masks) * attended
