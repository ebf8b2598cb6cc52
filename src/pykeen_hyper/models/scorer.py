"""The one way in which training, ranking and prediction get scores from a model."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import torch
from pykeen.models import Model
from torch import Tensor

from ..graph.queries import Queries
from ..ops.dispatch import on_host
from ..ops.distinct import distinct
from ..ops.manhattan import Manhattan
from ..ops.rows import gather


@dataclass(eq=False)
class Candidates:
    """Entities to score, with what can be worked out once for all queries."""

    ids: Tensor
    vectors: Tensor
    #: What else the scorer keeps for each candidate
    extra: Tensor | None = None

    @cached_property
    def squared_lengths(self) -> Tensor:
        return torch.linalg.vecdot(self.vectors, self.vectors)

    @cached_property
    def _sorted(self) -> tuple[Tensor, Tensor]:
        return self.ids.sort()

    def columns(self, entities: Tensor) -> Tensor:
        """Each entity's position among the candidates, or -1."""
        ids, order = self._sorted
        found = torch.searchsorted(ids, entities).clamp_max_(len(ids) - 1)
        return torch.where(ids[found] == entities, order[found], -1)

    @cached_property
    def manhattan(self) -> Manhattan:
        return Manhattan(self.vectors)


class Lookup(NamedTuple):
    """The vectors of some entities: entity e has ``table[places[e]]``."""

    table: Tensor
    places: Tensor

    def __call__(self, ids: Tensor) -> Tensor:
        return gather(self.table, self.places[ids])


#: Encoded queries: from candidates to a (queries, candidates) matrix of scores, where higher is more plausible
Probe = Callable[[Candidates], Tensor]


class Scorer(ABC):
    """A model as query vectors and entity vectors."""

    #: How many products a query needs for each candidate
    width = 1

    def __init__(self, model: Model, *, dtype: torch.dtype = torch.float32, sparse: bool = False) -> None:
        """``dtype`` is the format of the products. With ``sparse``, tables get gradients for the rows in use only."""
        self.model, self.dtype, self.sparse = model, dtype, sparse

    @abstractmethod
    def entities(self, ids: Tensor) -> Tensor:
        """The vectors of some entities."""

    @abstractmethod
    def encode(self, queries: Queries, lookup: Lookup) -> Probe:
        """Encode queries, without reading their answers."""

    def candidates(self, ids: Tensor, vectors: Tensor) -> Candidates:
        return Candidates(ids, vectors)

    @abstractmethod
    def inputs(self, queries: Queries) -> Tensor:
        """The entities that `encode` may look up."""

    def sizes(self, queries: Queries) -> dict[str, Tensor]:
        """What each query adds to those sizes in `encode` that depend on the data."""
        return {}

    def prepare(self, queries: Queries, ids: Tensor) -> tuple[Probe, Tensor]:
        """Encode queries, and give the vectors of the distinct candidates ``ids``. Each entity has one vector."""
        others = self.inputs(queries)
        places = others.new_empty(self.model.num_entities)  # only the rows in use are ever touched
        if on_host(ids):  # elsewhere, reading an entity twice costs less than waiting for the number of distinct ones
            others = distinct(torch.cat([ids, others]))[0][len(ids) :]
        numbers = torch.arange(len(ids) + len(others), device=ids.device)
        places[others], places[ids] = numbers[len(ids) :], numbers[: len(ids)]
        table = self.entities(torch.cat([ids, others]))
        return self.encode(queries, Lookup(table, places)), table[: len(ids)]

    def scores(self, queries: Queries, ids: Tensor) -> Tensor:
        """The scores of the distinct candidates ``ids`` for each query."""
        probe, vectors = self.prepare(queries, ids)
        return probe(self.candidates(ids, vectors))
