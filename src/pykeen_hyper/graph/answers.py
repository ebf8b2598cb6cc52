"""The known answers to queries."""

import torch
from torch import Tensor

from .keys import group, query_keys
from .queries import Queries
from .statements import expand


class AnswerIndex:
    """Finds the answers that some known queries have to the same question as another query."""

    def __init__(self, known: Queries, *, ordered: bool = False) -> None:
        self.ordered = ordered
        self._keys, order = query_keys(known, ordered=ordered).sort()
        self._answers = known.answers[order]

    def keys(self, queries: Queries) -> Tensor:
        return query_keys(queries, ordered=self.ordered)

    def lookup(self, keys: Tensor) -> tuple[Tensor, Tensor]:
        """Distinct pairs of a position in ``keys`` and one of its answers, ordered by position."""
        starts = torch.searchsorted(self._keys, keys)
        rows, places = expand(starts, torch.searchsorted(self._keys, keys, right=True) - starts)
        answers = self._answers[places]
        distinct = group(rows << 32 | answers)[0]
        return rows[distinct], answers[distinct]
