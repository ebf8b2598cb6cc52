"""Attention from a query to the training neighbours of its entities.

This is not in the paper. It lets a birthplace speak for a citizenship, where the person's own vector has seen too few
facts to hold either.
"""

import torch
from torch import Tensor, nn

from ...ops.pairs import pair_sums
from ..scorer import Lookup
from .encoder import Linear
from .links import RANK, Found

#: Logits stay within this, so that their exponentials need no shift.
_BOUND = 20


class Neighbourhood(nn.Module):
    """A link's weight depends on its kind and on the neighbour's degree. A query may also attend to none."""

    def __init__(self, dim: int, hidden_dim: int) -> None:
        super().__init__()
        self.ask, self.gate = Linear(dim, RANK), Linear(dim, dim)
        self.widen, self.narrow = Linear(2 * dim, hidden_dim), Linear(hidden_dim, dim)
        self.degree_weight = nn.Parameter(torch.empty(1))

    @torch.no_grad()
    def reset_parameters(self) -> None:
        for part in (self.ask, self.widen, self.narrow):
            part.reset_parameters()
        self.narrow.weight *= 0.1
        for values in (self.narrow.bias, self.degree_weight, *self.gate.parameters()):
            values.zero_()

    def forward(self, contexts: Tensor, masks: Tensor, found: Found, lookup: Lookup) -> Tensor:
        """What to add to each query's vector. ``masks`` are the encoder's vectors at the masks."""
        logits = found.match(self.ask(contexts)) + self.degree_weight * found.degrees
        masses = logits.clamp(-_BOUND, _BOUND).exp() * found.allowed
        totals = masses.new_ones(len(masks)).index_add(0, found.askers, masses)
        sums = pair_sums(
            lookup.table, lookup.places.index_select(0, found.neighbours), masses, found.askers, len(masks)
        )
        heard = (sums / totals[:, None]).to(masks.dtype)
        return self.narrow(self.widen(torch.cat([masks, heard], dim=1)).relu()) + self.gate(masks) * heard
