"""Answering a few queries about a large graph without indexing all of it."""

from collections.abc import Callable
from typing import Generic, TypeVar

import numpy as np
import torch
from torch import Tensor

from ..ops.dispatch import on_host
from .queries import Queries
from .statements import Statements

T = TypeVar("T")

#: Finding some statements costs about as much as indexing this share of all, and this many more.
_SCAN_SHARE, _SCAN_FIXED = 1 / 32, 50_000
_TOPICS, _CHUNK = 2**22, 2**16


def mentioning(statements: Statements, entities: Tensor) -> Tensor:
    """The ids of the statements that have any of the entities, in rising order."""
    triples, offsets, qualifiers = (part.numpy() for part in vars(statements).values())
    wanted = np.zeros(int(entities.max()) + 2, bool)
    wanted[entities.numpy()] = True
    found = wanted.take(triples[:, 0], mode="clip") | wanted.take(triples[:, 2], mode="clip")
    found[offsets.searchsorted(wanted.take(qualifiers[:, 1], mode="clip").nonzero()[0], side="right") - 1] = True
    return torch.from_numpy(found.nonzero()[0])


def _topics(relations: Tensor, entities: Tensor) -> Tensor:
    return (entities * 1_000_003).add_(relations).bitwise_and_(_TOPICS - 1)


def topics_of(queries: Queries) -> Tensor:
    """A hash of each query's relation and subject."""
    return _topics(queries.triples[:, 1], queries.subjects)


def on_topic(statements: Statements, topics: Tensor) -> Tensor:
    """The ids of the statements that can answer a query with one of the topics, and of a few more, in rising order."""
    wanted = torch.zeros(_TOPICS, dtype=torch.bool, device=topics.device).index_fill_(0, topics, True)
    parts = (
        wanted.index_select(0, _topics(part[:, 1:2], part[:, ::2]).flatten()).view(-1, 2)
        for part in statements.triples.split(_CHUNK)
    )
    return torch.cat([part[:, 0] | part[:, 1] for part in parts]).nonzero()[:, 0]


class LazyIndex(Generic[T]):
    """Indexes only the statements that a lookup could find, until that has cost as much as indexing all would.

    ``find`` gives the ids of the statements that some keys need. ``build`` takes statements and their ids, which are
    None for all.
    """

    def __init__(
        self,
        statements: Statements,
        find: Callable[[Statements, Tensor], Tensor],
        build: Callable[[Statements, Tensor | None], T],
    ) -> None:
        self._statements, self._find, self._build, self._budget = statements, find, build, float(len(statements))
        #: The last index, with the keys that it is complete for, or None for all
        self._last: tuple[T, Tensor | None] | None = None

    def covering(self, keys: Tensor) -> T:
        if (last := self._last) and (last[1] is None or torch.isin(keys, last[1]).all()):
            return last[0]
        self._budget -= _SCAN_SHARE * len(self._statements) + _SCAN_FIXED
        if self._budget > 0 and on_host(keys):
            ids = self._find(self._statements, keys) if len(keys) else keys
            self._budget -= len(ids)
            if self._budget > 0:
                self._last = last = self._build(self._statements.take(ids), ids), keys
                return last[0]
        self._last = last = self._build(self._statements, None), None
        return last[0]
