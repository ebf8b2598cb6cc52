"""The rules by which answers are ranked."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from torch import Tensor

from ..errors import require_among, require_positive
from ..graph.answers import AnswerIndex
from ..graph.queries import Queries
from ..graph.statements import Statements


@dataclass(frozen=True)
class Protocol:
    """`default` filters by the set of qualifiers and cuts nothing. `paper` is that of the Hy-Transformer paper."""

    name: str = "default"
    #: Statements are cut to this many qualifiers.
    max_qualifiers: int | None = None
    #: Whether entities that occur only in qualifiers are candidates
    all_candidates: bool = True

    def __post_init__(self) -> None:
        require_among(("default", "paper"), protocol=self.name)
        require_positive(max_qualifiers=self.max_qualifiers)

    @classmethod
    def named(cls, name: str, **changes: Any) -> Self:
        return replace(cls(name, 6, all_candidates=False) if name == "paper" else cls(name), **changes)

    def rules(self, facts: Statements) -> tuple[AnswerIndex, Tensor | None]:
        """The known answers to head and tail queries, and the candidates unless all entities are."""
        index = AnswerIndex(Queries.every(facts.cut(self.max_qualifiers)), ordered=self.name == "paper")
        return index, None if self.all_candidates else facts.triples[:, ::2].unique()

    def task(self, evaluated: Statements, others: Sequence[Statements]) -> tuple[Queries, AnswerIndex, Tensor | None]:
        """The head queries and then the tail queries, with the `rules` for them."""
        return Queries.every(evaluated.cut(self.max_qualifiers)), *self.rules(Statements.cat([evaluated, *others]))
