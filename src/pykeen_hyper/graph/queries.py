"""A query is a statement with one entity masked."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Self

import torch
from torch import Tensor

from .statements import Statements

#: The masked place. ``QUALIFIER + i`` is the value of a statement's qualifier i.
HEAD, TAIL, QUALIFIER = 0, 1, 2


@dataclass(frozen=True, eq=False)
class Queries:
    """Query i is ``statements[rows[i]]`` with ``slots[i]`` masked."""

    statements: Statements
    rows: Tensor
    slots: Tensor
    #: Whether the query reads as (tail, reciprocal relation, head). A head query always does, a tail query never.
    flipped: Tensor
    #: The sums of `Scorer.sizes` over these queries, where they were counted ahead
    totals: Mapping[str, int] = field(default_factory=dict)

    @classmethod
    def of(cls, statements: Statements, slots: Tensor) -> Self:
        """One query for each statement."""
        return cls(statements, torch.arange(len(statements), device=slots.device), slots, slots == HEAD)

    @classmethod
    def every(cls, statements: Statements, *, qualifier_copies: int = 0) -> Self:
        """All head queries, all tail queries, and each qualifier value: not at all, once, or in both readings."""
        each = torch.arange(len(statements), device=statements.triples.device)
        rows, slots = [each, each], [torch.full_like(each, HEAD), torch.full_like(each, TAIL)]
        owners = statements.owners
        rows += [owners] * qualifier_copies
        slots += [
            QUALIFIER + torch.arange(len(owners), device=each.device) - statements.offsets[owners]
        ] * qualifier_copies
        flipped = [torch.full_like(part, i in (0, 3), dtype=torch.bool) for i, part in enumerate(rows)]
        return cls(statements, torch.cat(rows), torch.cat(slots), torch.cat(flipped))

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: Tensor | slice) -> Self:
        return replace(self, rows=self.rows[index], slots=self.slots[index], flipped=self.flipped[index], totals={})

    @property
    def triples(self) -> Tensor:
        return self.statements.triples[self.rows]

    @property
    def subjects(self) -> Tensor:
        """The entity that each query starts from: the head, or the tail where it is flipped."""
        return self.statements.triples[self.rows, 2 * self.flipped]

    @property
    def answers(self) -> Tensor:
        """The masked entities. No model reads them."""
        answers = self.statements.triples[self.rows, 2 * (self.slots != HEAD)]
        if not self.statements.has_qualifiers:
            return answers
        masked = self.slots >= QUALIFIER
        places = (self.statements.offsets[self.rows] + self.slots - QUALIFIER) * masked
        return torch.where(masked, self.statements.qualifiers[places, 1], answers)
