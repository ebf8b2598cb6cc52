"""The rules by which answers are ranked."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

from torch import Tensor

from ..data.answers import AnswerIndex
from ..data.queries import Queries
from ..data.statements import Statements
from ..errors import require_among, require_positive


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
        return cls(name, **({"max_qualifiers": 6, "all_candidates": False} if name == "paper" else {}) | changes)

    def task(self, evaluated: Statements, others: Sequence[Statements]) -> tuple[Queries, AnswerIndex, Tensor | None]:
        """The head queries and then the tail queries, their known answers, and the candidates unless all entities are."""
        known = Statements.cat([evaluated, *others]).cut(self.max_qualifiers)
        index = AnswerIndex(Queries.every(known), ordered=self.name == "paper")
        candidates = None if self.all_candidates else known.triples[:, ::2].unique()
        return Queries.every(evaluated.cut(self.max_qualifiers)), index, candidates
