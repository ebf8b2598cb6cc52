"""A small network that turns a shortlist's features into probabilities."""

import copy
import math
from collections.abc import Mapping
from typing import NamedTuple, Self

import torch
from torch import Tensor, nn
from torch.nn import functional

from ..ops.rows import gather
from .features import Shortlists

_HIDDEN, _NARROW = 64, 32
_BATCH = 64


class Cases(NamedTuple):
    """Shortlists with the place of one answer each. Other true answers have the prior -inf."""

    shortlists: Shortlists
    answers: Tensor

    def take(self, rows: Tensor) -> Self:
        return type(self)(Shortlists(*(part[rows] for part in self.shortlists)), self.answers[rows])


class Combiner(nn.Module):
    """A role's own weights start at zero, so a role without examples is judged as all are."""

    def __init__(self, width: int, roles: int, generator: torch.Generator | None = None) -> None:
        super().__init__()

        def drawn(rows: int, columns: int) -> nn.Parameter:
            return nn.Parameter(torch.randn(rows, columns, generator=generator or torch.Generator()) / columns**0.5)

        self.first, self.second = drawn(_HIDDEN, width), drawn(_NARROW, _HIDDEN)
        self.first_bias, self.second_bias = nn.Parameter(torch.zeros(_HIDDEN)), nn.Parameter(torch.zeros(_NARROW))
        #: The weights of the last layer, and of the prior
        self.last, self.trust = nn.Parameter(torch.zeros(_NARROW)), nn.Parameter(torch.ones(1))
        #: What each role adds to the first bias, the last layer and the trust. The last row is for new roles.
        self.by_role = nn.Parameter(torch.zeros(roles + 1, _HIDDEN + _NARROW + 1))

    @classmethod
    def from_weights(cls, weights: Mapping[str, Tensor]) -> Self:
        combiner = cls(weights["first"].shape[1], len(weights["by_role"]) - 1)
        combiner.load_state_dict(weights)
        return combiner.requires_grad_(False)

    def forward(self, shortlists: Shortlists) -> Tensor:
        """The log-probability of each place."""
        own = gather(self.by_role, shortlists.roles.clamp_max(len(self.by_role) - 1))
        bias, last, trust = own.split([_HIDDEN, _NARROW, 1], dim=1)
        hidden = (shortlists.features.float() @ self.first.T).add_((self.first_bias + bias)[:, None]).relu_()
        hidden = functional.linear(hidden, self.second, self.second_bias).relu()
        is_open = shortlists.priors > -torch.inf
        scores = (hidden @ (self.last + last)[..., None])[..., 0] + (self.trust + trust) * shortlists.priors.clamp_min(
            -30
        )
        return scores.where(is_open, -1e9).log_softmax(1).where(is_open, -torch.inf)

    def loss(self, cases: Cases) -> Tensor:
        return functional.nll_loss(self(cases.shortlists), cases.answers)

    @torch.enable_grad()
    def fit(self, cases: Cases, generator: torch.Generator, *, epochs: float, rate: float, decay: float = 1.0) -> Self:
        """A copy that is trained on the cases, with a rate that falls to zero."""
        fitted, count = copy.deepcopy(self).requires_grad_(), len(cases.answers)
        shared = [values for values in fitted.parameters() if values is not fitted.by_role]
        groups = [{"params": shared, "weight_decay": 0.0}, {"params": [fitted.by_role], "weight_decay": decay}]
        optimizer = torch.optim.AdamW(groups, fused=True)
        orders = [torch.randperm(count, generator=generator) for _ in range(math.ceil(epochs))]
        batches = torch.cat(orders)[: round(epochs * count)].split(_BATCH) if count else ()
        for step, rows in enumerate(batches):
            for group in optimizer.param_groups:
                group["lr"] = rate * min((step + 1) / 10, 1 - step / len(batches))
            optimizer.zero_grad()
            fitted.loss(cases.take(rows)).backward()
            optimizer.step()
        return fitted.requires_grad_(False)
