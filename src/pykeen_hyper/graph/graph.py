"""Statements with stable ids, and the indexes over them."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self, TypeVar

import torch
from torch import Tensor

from .answers import matches
from .edges import Edges, find_edges
from .keys import first_rows, statement_keys, triple_keys
from .statements import Statements

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Graph:
    """A statement's id is its row. Each index is built when it is first used, on the CPU."""

    statements: Statements
    num_entities: int
    num_relations: int
    #: The relations whose mirrored facts the split kept together, as `mirrors.find_mirrors` gives them
    mirrors: Tensor = field(default_factory=lambda: torch.zeros(0, 3, dtype=torch.long))
    _indexes: dict[Hashable, Any] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def empty(cls, num_entities: int, num_relations: int) -> Self:
        return cls(Statements.from_triples(torch.zeros(0, 3, dtype=torch.long)), num_entities, num_relations)

    def __len__(self) -> int:
        return len(self.statements)

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy builds its own indexes."""
        return type(self), (self.statements, self.num_entities, self.num_relations, self.mirrors)

    def index(self, build: Callable[..., T], *arguments: Hashable) -> T:
        """``build(graph, *arguments)``, which is called once and kept for as long as the graph is."""
        if (build, arguments) not in self._indexes:
            self._indexes[build, arguments] = build(self, *arguments)
        return self._indexes[build, arguments]

    @cached_property
    def mentions(self) -> Tensor:
        """How often each entity occurs."""
        return self.statements.entities.bincount(minlength=self.num_entities)

    @cached_property
    def edges(self) -> Edges:
        """From each head and tail to all else in its statement, and from each qualifier value to both of them."""
        return find_edges(self.statements, torch.ones(self.num_entities, dtype=torch.bool), between_values=False)

    @cached_property
    def families(self) -> Tensor:
        """For each statement, the id of the first with its main triple or a mirror of it. They are barred together."""
        if len(self.mirrors):
            from .mirrors import families  # scipy is slow to import

            return torch.from_numpy(families(self.statements.triples, self.mirrors))
        return first_rows(triple_keys(self.statements.triples))

    @cached_property
    def _keys(self) -> tuple[Tensor, Tensor]:
        return statement_keys(self.statements).sort(stable=True)

    @cached_property
    def _triple_keys(self) -> tuple[Tensor, Tensor]:
        return triple_keys(self.statements.triples).sort(stable=True) if self.statements.has_qualifiers else self._keys

    def find(self, statements: Statements) -> Tensor:
        """The id of each statement, or -1 where the graph lacks it."""
        return _look_up(*self._keys, statement_keys(statements).cpu())

    def find_relatives(self, statements: Statements) -> Tensor:
        """For each statement, the id of one with its main triple or else with a mirror of that, or -1."""
        ids = _look_up(*self._triple_keys, triple_keys(statements.triples))
        mirrors = torch.cat([self.mirrors, self.mirrors[:, [1, 0, 2]]]).unique(dim=0)
        rows, places = matches(mirrors[:, 0].contiguous(), statements.triples[:, 1].contiguous())
        triples = statements.triples[rows].index_copy_(1, torch.tensor(1), mirrors[places, 1:2])
        found = _look_up(*self._triple_keys, triple_keys(triples.where(mirrors[places, 2:] == 0, triples.flip(1))))
        return ids.where(ids >= 0, ids.scatter_reduce(0, rows, found, "amax"))


def _look_up(keys: Tensor, ids: Tensor, wanted: Tensor) -> Tensor:
    places = torch.searchsorted(keys, wanted).clamp_max_(len(keys) - 1)
    return ids[places].where(keys[places] == wanted, -1)
