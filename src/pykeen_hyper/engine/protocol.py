"""The rules by which answers are ranked."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import torch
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

    def known(self, facts: Sequence[Statements], examples: Examples, device: torch.device) -> ExactAnswers:
        """The filter for these examples. The facts stay in their parts, so that a large graph is not copied."""
        topics = topics_of(examples.queries)
        near = Statements.cat([part.take(on_topic(part, topics)) for part in facts])
        return ExactAnswers(self.examples(near.to(device)), ordered=self.name == "paper")

    def excluded(self, facts: Sequence[Statements], entities: int) -> Tensor | None:
        """The entities that are no candidates."""
        if self.all_candidates:
            return None
        return all_but(torch.cat([part.triples[:, ::2].flatten() for part in facts]), entities)


def all_but(ids: Tensor, entities: int) -> Tensor:
    return (ids.bincount(minlength=entities) == 0).nonzero()[:, 0]
