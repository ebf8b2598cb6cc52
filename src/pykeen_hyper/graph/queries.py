"""A query is a statement with one entity left open. An example is a query together with its answer."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Self

import torch
from torch import Tensor

from .statements import Statements

#: The open place. ``QUALIFIER + i`` is the value of a statement's qualifier i.
HEAD, TAIL, QUALIFIER = 0, 1, 2
#: What stands in the open place
OPEN = -1


@dataclass(frozen=True, eq=False)
class Queries:
    """Query i is ``statements[i]``, which has `OPEN` in the place ``slots[i]``. No answer is kept."""

    statements: Statements
    slots: Tensor
    #: Whether the query reads as (tail, reciprocal relation, head). A head query always does, a tail query never.
    flipped: Tensor
    #: For each query, -1 or the id of a statement of the graph whose family counts as absent
    barred: Tensor | None = None
    #: The sums of `Scorer.sizes` over these queries, where they were counted ahead
    totals: Mapping[str, int] = field(default_factory=dict)

    @classmethod
    def of(
        cls, statements: Statements, slots: Tensor, flipped: Tensor | None = None, barred: Tensor | None = None
    ) -> Self:
        """One query for each statement, without whatever stood in its open place."""
        triples = statements.triples.masked_fill(torch.stack([slots == HEAD, slots < 0, slots == TAIL], dim=1), OPEN)
        qualifiers = statements.qualifiers.clone()
        if statements.has_qualifiers:
            qualifiers[:, 1].masked_fill_(statements.places == slots[statements.owners] - QUALIFIER, OPEN)
        flipped = slots == HEAD if flipped is None else flipped
        return cls(Statements(triples, statements.offsets, qualifiers), slots, flipped, barred)

    def __len__(self) -> int:
        return len(self.slots)

    def take(self, rows: Tensor | slice, totals: Mapping[str, int] | None = None) -> Self:
        totals, barred = totals or {}, None if self.barred is None else self.barred[rows]
        statements = self.statements.take(rows, totals.get("qualifiers"))
        return type(self)(statements, self.slots[rows], self.flipped[rows], barred, totals)

    def __getitem__(self, rows: Tensor | slice) -> Self:
        return self.take(rows)

    def keep_qualifiers(self, mask: Tensor) -> Self:
        """With only the qualifiers under the mask, and the open one."""
        statements = self.statements.keep_qualifiers(mask | (self.statements.qualifiers[:, 1] == OPEN))
        opened = statements.qualifiers[:, 1] == OPEN
        slots = self.slots.index_put((statements.owners[opened],), QUALIFIER + statements.places[opened])
        return replace(self, statements=statements, slots=slots)

    def to(self, device: torch.device) -> Self:
        barred = None if self.barred is None else self.barred.to(device)
        return type(self)(
            self.statements.to(device), self.slots.to(device), self.flipped.to(device), barred, self.totals
        )

    @property
    def triples(self) -> Tensor:
        return self.statements.triples

    @property
    def bars_any(self) -> bool:
        return self.barred is not None and bool((self.barred >= 0).any())

    def by_relation(self) -> Tensor:
        """An order in which a batch has few relations and directions, each of which costs work of its own."""
        return (2 * self.triples[:, 1] + self.flipped).argsort(stable=True)

    @property
    def subjects(self) -> Tensor:
        """The entity that each query starts from: the head, or the tail where it is flipped."""
        return self.triples[:, 2].where(self.flipped, self.triples[:, 0])


@dataclass(frozen=True, eq=False)
class Examples:
    """Example i asks for the place ``slots[i]`` of ``statements[rows[i]]``. Scorers get only its `queries`."""

    statements: Statements
    rows: Tensor
    slots: Tensor
    flipped: Tensor
    #: Each statement's id in the graph, or -1. A statement must not be evidence for itself.
    ids: Tensor | None = None

    @classmethod
    def every(cls, statements: Statements, *, qualifier_copies: int = 0, ids: Tensor | None = None) -> Self:
        """All heads, all tails, and each qualifier value: not at all, once, or in both readings."""
        each = torch.arange(len(statements), device=statements.triples.device)
        rows = [each, each, *[statements.owners] * qualifier_copies]
        slots = [torch.full_like(each, HEAD), torch.full_like(each, TAIL)]
        slots += [QUALIFIER + statements.places] * qualifier_copies
        flipped = [torch.full_like(part, i in (0, 3), dtype=torch.bool) for i, part in enumerate(rows)]
        return cls(statements, torch.cat(rows), torch.cat(slots), torch.cat(flipped), ids)

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: Tensor | slice) -> Self:
        return replace(self, rows=self.rows[index], slots=self.slots[index], flipped=self.flipped[index])

    @property
    def queries(self) -> Queries:
        barred = None if self.ids is None else self.ids[self.rows]
        return Queries.of(self.statements.take(self.rows), self.slots, self.flipped, barred)

    @property
    def answers(self) -> Tensor:
        answers = self.statements.triples[self.rows, 2 * (self.slots != HEAD)]
        if not self.statements.has_qualifiers:
            return answers
        is_value = self.slots >= QUALIFIER
        places = (self.statements.offsets[self.rows] + self.slots - QUALIFIER) * is_value
        return torch.where(is_value, self.statements.qualifiers[places, 1], answers)
