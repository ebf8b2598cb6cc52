"""The one way in which training, ranking and prediction get scores from a model."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Generic, NamedTuple, TypeVar

import torch
from torch import Tensor

from ..graph.graph import Graph
from ..graph.queries import Examples, Queries
from ..ops.dispatch import on_host
from ..ops.distinct import distinct
from ..ops.manhattan import Manhattan
from ..ops.rows import gather

Inputs = TypeVar("Inputs")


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
    def manhattan(self) -> Manhattan:
        return Manhattan(self.vectors)

    @cached_property
    def _sorted(self) -> tuple[Tensor, Tensor]:
        return self.ids.sort()

    def add(self, scores: Tensor, rows: Tensor, entities: Tensor, amounts: Tensor) -> Tensor:
        """Add each amount to the score of its row and entity, if that entity is a candidate."""
        ids, order = self._sorted
        found = torch.searchsorted(ids, entities).clamp_max_(len(ids) - 1)
        places, amounts = (rows, order[found]), (amounts * (ids[found] == entities)).to(scores.dtype)
        return (scores.clone() if scores.requires_grad else scores).index_put_(places, amounts, accumulate=True)


class Lookup(NamedTuple):
    """The vectors of some entities: entity e has ``table[places[e]]``."""

    table: Tensor
    places: Tensor

    def __call__(self, ids: Tensor) -> Tensor:
        return gather(self.table, self.places[ids])


#: From candidates to a (queries, candidates) matrix of scores, where higher is more plausible
ScoreFunction = Callable[[Candidates], Tensor]


class Bonuses(NamedTuple):
    """Query ``queries[i]`` scores ``entities[i]`` higher by ``amounts[i]`` than ``plain[i]``.

    A pair has at most one amount above 0.
    """

    queries: Tensor
    entities: Tensor
    amounts: Tensor
    plain: Tensor


class EncodedQueries(NamedTuple):
    """Scores for all candidates, plus a bonus for a few. A sampled softmax needs the two apart."""

    plain: ScoreFunction
    bonuses: Bonuses | None = None

    def scores(self, candidates: Candidates) -> Tensor:
        scores = self.plain(candidates)
        return scores if self.bonuses is None else candidates.add(scores, *self.bonuses[:3])


def with_loop_bias(plain: ScoreFunction, subjects: Tensor, amounts: Tensor) -> ScoreFunction:
    """Add an amount to each query's score for its own subject, which is most like itself and so often ranks first."""
    rows = torch.arange(len(subjects), device=subjects.device)
    return lambda candidates: candidates.add(plain(candidates), rows, subjects, amounts)


class Scorer(ABC, Generic[Inputs]):
    """Queries and a graph in, scores out. A scorer keeps no state between calls.

    Args:
        graph: The facts that the model may read.
        dtype: The format of matrix products.
        sparse: Give tables a gradient for the rows in use only.
    """

    #: How many products a query needs for each candidate
    width = 1
    #: Whether scoring some candidates costs less than scoring all
    takes_tiles = True
    #: Whether a step reads nothing back from the device and keeps nothing in Python, so that a GPU can replay it
    is_replayable = False
    #: How often training asks for each qualifier value, and the share of its queries that lose qualifiers
    qualifier_copies, qualifier_dropout = 0, 0.0

    def __init__(self, model: Any, graph: Graph, *, dtype: torch.dtype = torch.float32, sparse: bool = False) -> None:
        self.model, self.graph, self.dtype, self.sparse = model, graph, dtype, sparse

    @abstractmethod
    def entities(self, ids: Tensor) -> Tensor:
        """The vectors of some entities."""

    @abstractmethod
    def entity_tables(self) -> list[Tensor]:
        """The parameters that have a row for each entity."""

    @abstractmethod
    def inputs(self, queries: Queries) -> tuple[Inputs, Tensor]:
        """What `encode` reads of the queries and the graph, and the entities that it looks up."""

    @abstractmethod
    def encode(self, inputs: Inputs, lookup: Lookup) -> EncodedQueries: ...

    def candidates(self, ids: Tensor, vectors: Tensor) -> Candidates:
        return Candidates(ids, vectors)

    def sizes(self, queries: Queries) -> dict[str, Tensor]:
        """What each query adds to those sizes in `encode` that depend on the data. `Queries.totals` bounds them."""
        return {}

    def penalty(self, batch_size: int) -> Tensor:
        """The regularisation term of a step."""
        return self.model.collect_regularization_term()

    def examples(self) -> Examples:
        """What training asks: each statement of the graph, barred from its own queries."""
        statements = self.graph.statements.to(self.model.device)
        ids = torch.arange(len(statements), device=self.model.device)
        return Examples.every(statements, qualifier_copies=self.qualifier_copies, ids=ids)

    def prepare(self, queries: Queries, ids: Tensor) -> tuple[EncodedQueries, Tensor]:
        """Encode queries, and give the vectors of the distinct candidates ``ids``. Each entity has one vector."""
        inputs, others = self.inputs(queries)
        places = others.new_empty(self.model.num_entities)  # only the rows in use are ever touched
        read = torch.cat([ids, others])
        if on_host(ids):
            read = distinct(read)[0]
            places[read] = torch.arange(len(read))
        else:  # reading an entity twice costs less than waiting for the number of distinct ones; the first counts
            places.scatter_reduce_(0, read, torch.arange(len(read), device=ids.device), "amin", include_self=False)
        table = self.entities(read)
        return self.encode(inputs, Lookup(table, places)), table[: len(ids)]

    def scores(self, queries: Queries, ids: Tensor) -> Tensor:
        """The scores of the distinct candidates ``ids`` for each query."""
        encoded, vectors = self.prepare(queries, ids)
        return encoded.scores(self.candidates(ids, vectors))


class HasScorer(ABC):
    """What our own models declare. PyKEEN's models get a scorer from `stock.scorer_for`."""

    reads_qualifiers: ClassVar[bool] = False
    #: The JSON arguments that rebuild the model
    arguments: dict[str, Any]

    @abstractmethod
    def scorer(self, graph: Graph, **options: Any) -> Scorer: ...


def constructor_arguments(names: Mapping[str, Any], *, without: Collection[str] = ()) -> dict[str, Any]:
    """`HasScorer.arguments`, from the ``locals()`` at the start of a constructor."""
    left_out = {"self", "triples_factory", "kwargs", "__class__", *without}
    return {name: value for name, value in names.items() if name not in left_out}


def reads_qualifiers(model: Any) -> bool:
    """For a model or its class."""
    kind = model if isinstance(model, type) else type(model)
    return issubclass(kind, HasScorer) and kind.reads_qualifiers
