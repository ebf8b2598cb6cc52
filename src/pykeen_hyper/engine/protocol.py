"""The rules by which answers are ranked."""

from dataclasses import dataclass, replace
from typing import Any, Self

from torch import Tensor

from ..errors import require_among, require_positive
from ..graph.answers import ExactAnswers
from ..graph.nearby import on_topic, topics_of
from ..graph.queries import Examples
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

    def examples(self, statements: Statements) -> Examples:
        """The head queries, and then the tail queries."""
        return Examples.every(statements.cut(self.max_qualifiers))

    def known(self, facts: Statements, examples: Examples) -> ExactAnswers:
        """The filter for these examples."""
        near = facts.take(on_topic(facts, topics_of(examples.queries).to(facts.triples.device)))
        return ExactAnswers(self.examples(near), ordered=self.name == "paper")

    def excluded(self, facts: Statements, entities: int) -> Tensor | None:
        """The entities that are no candidates."""
        return None if self.all_candidates else all_but(facts.triples[:, ::2].flatten(), entities)


def all_but(ids: Tensor, entities: int) -> Tensor:
    return (ids.bincount(minlength=entities) == 0).nonzero()[:, 0]
