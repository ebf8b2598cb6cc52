"""Answering a few queries about a large graph without indexing all of it."""

from collections.abc import Callable
from typing import Generic, TypeVar

import numpy as np
import torch
from torch import Tensor

from ..ops.dispatch import on_host
from .statements import Statements

T = TypeVar("T")

#: Finding some statements costs about as much as indexing this share of all, and this many more.
_SCAN_SHARE, _SCAN_FIXED = 1 / 32, 50_000


def mentioning(statements: Statements, entities: Tensor) -> Tensor:
    """The ids of the statements that have any of the entities, in rising order."""
    triples, offsets, qualifiers = (part.numpy() for part in vars(statements).values())
    wanted = np.zeros(int(entities.max()) + 2, bool)
    wanted[entities.numpy()] = True
    found = wanted.take(triples[:, 0], mode="clip") | wanted.take(triples[:, 2], mode="clip")
    found[offsets.searchsorted(wanted.take(qualifiers[:, 1], mode="clip").nonzero()[0], side="right") - 1] = True
    return torch.from_numpy(found.nonzero()[0])


class LazyIndex(Generic[T]):
    """Indexes only the statements that a lookup could find, until that has cost as much as indexing all would.

    ``build`` takes the statements and their ids, or None for all.
    """

    def __init__(self, statements: Statements, build: Callable[[Statements, Tensor | None], T]) -> None:
        self._statements, self._build, self._budget = statements, build, float(len(statements))
        #: The last index, with the entities that it is complete for, or None for all
        self._last: tuple[T, Tensor | None] | None = None

    def about(self, entities: Tensor) -> T:
        """An index that has at least the statements with any of these entities."""
        if (last := self._last) and (last[1] is None or torch.isin(entities, last[1]).all()):
            return last[0]
        self._budget -= _SCAN_SHARE * len(self._statements) + _SCAN_FIXED
        if self._budget > 0 and on_host(entities):
            ids = mentioning(self._statements, entities) if len(entities) else entities
            self._budget -= len(ids)
            if self._budget > 0:
                self._last = last = self._build(self._statements.take(ids), ids), entities
                return last[0]
        self._last = last = self._build(self._statements, None), None
        return last[0]
