"""A small network that turns a shortlist's features into probabilities."""

import copy
from collections.abc import Iterable, Mapping
from typing import NamedTuple, Self

import torch
from torch import Tensor, nn
from torch.nn import functional

from ..ops.rows import gather
from .features import Shortlists

_HIDDEN, _NARROW = 64, 32
_EPOCHS, _BATCH, _RATE = 5, 128, 0.006
#: After this many steps, a step reads only so many places of each shortlist.
_WHOLE_STEPS, _DRAWN = 60, 24


class Cases(NamedTuple):
    """Shortlists with the place of one answer each. Other true answers have the prior -inf."""

    shortlists: Shortlists
    answers: Tensor

    def take(self, rows: Tensor | slice) -> Self:
        return type(self)(Shortlists(*(part[rows] for part in self.shortlists)), self.answers[rows])


class CaseStore:
    """Batches are copied in as they come, as joining them later takes twice the memory. Unused room takes none."""

    def __init__(self, most: int) -> None:
        self._most, self._size = most, 0
        self._columns: list[Tensor] = []

    def add(self, batches: Iterable[Cases]) -> Self:
        for lists, answers in batches:
            parts, start = (*lists, answers), self._size
            self._columns = self._columns or [part.new_empty(self._most, *part.shape[1:]) for part in parts]
            self._size += len(answers)
            for column, part in zip(self._columns, parts, strict=True):
                column.narrow(0, start, len(answers)).copy_(part)
        return self

    @property
    def cases(self) -> Cases:
        *lists, answers = (column[: self._size] for column in self._columns)
        return Cases(Shortlists(*lists), answers)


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
        hidden = functional.linear(hidden, self.second, self.second_bias).relu_()
        priors, is_open = shortlists.priors.clamp_min(-30), shortlists.priors > -torch.inf
        scores = ((self.last + last)[:, None] @ hidden.mT)[:, 0] + (self.trust + trust) * priors
        return scores.where(is_open, -1e9).log_softmax(1).where(is_open, -torch.inf)

    def sampled_loss(self, cases: Cases, rows: Tensor, odds: Tensor, generator: torch.Generator) -> Tensor:
        """The cross-entropy of some cases, from a few places of each, which are drawn by their ``odds``.

        This is priority sampling: a place that was unlikely to be drawn also stands for those that were not.
        """
        priorities = odds / torch.empty_like(odds).uniform_(1e-9, 1, generator=generator)
        priorities, places = priorities.scatter_(1, cases.answers[rows, None], torch.inf).topk(_DRAWN + 1)
        places, lists = places[:, :-1], cases.shortlists
        weights = (priorities[:, -1:] / odds.gather(1, places)).nan_to_num(1).clamp_min(1)
        weights[:, 0] = 1
        flat = (rows[:, None] * odds.shape[1] + places).flatten()
        features = lists.features.flatten(0, 1).index_select(0, flat).unflatten(0, places.shape)
        drawn = Shortlists(places, features, lists.priors[rows].gather(1, places), lists.roles[rows])
        return -(self(drawn) + weights.log()).log_softmax(1)[:, 0].mean()

    @torch.no_grad()
    def _odds(self, cases: Cases) -> Tensor:
        """Flatter than its probabilities, which will still change."""
        parts = (cases.take(slice(start, start + _BATCH)) for start in range(0, len(cases.answers), _BATCH))
        return torch.cat([self(part.shortlists) for part in parts]).mul_(0.7).exp_()

    @torch.enable_grad()
    def fit(self, cases: Cases, generator: torch.Generator) -> Self:
        """A copy that is trained on the cases, with a rate that falls to zero.

        Its first steps read whole shortlists, and show which few places matter.
        """
        fitted, count = copy.deepcopy(self).requires_grad_(), len(cases.answers)
        shared = [values for values in fitted.parameters() if values is not fitted.by_role]
        groups = [{"params": shared, "weight_decay": 0.0}, {"params": [fitted.by_role], "weight_decay": 1.0}]
        optimizer, odds = torch.optim.AdamW(groups, fused=True), None
        orders = [torch.randperm(count, generator=generator) for _ in range(_EPOCHS)]
        batches = torch.cat(orders).split(min(_BATCH, max(32, count // 100))) if count else ()
        for step, rows in enumerate(batches):
            for group in optimizer.param_groups:
                group["lr"] = _RATE * min((step + 1) / 10, 1 - step / len(batches))
            if step == _WHOLE_STEPS and cases.shortlists.priors.shape[1] > _DRAWN:
                odds = fitted._odds(cases)
            if odds is None:
                loss = functional.nll_loss(fitted(cases.take(rows).shortlists), cases.answers[rows])
            else:
                loss = fitted.sampled_loss(cases, rows, odds[rows], generator)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
        return fitted.requires_grad_(False)
