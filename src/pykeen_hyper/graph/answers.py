"""The known answers to queries."""

from typing import Protocol

import torch
from torch import Tensor

from .keys import combine, group, statement_keys, triple_keys
from .nearby import LazyIndex, on_topic, topics_of
from .queries import HEAD, OPEN, QUALIFIER, TAIL, Examples, Queries
from .statements import Statements, expand

#: Examples that are turned into queries at once, which bounds the memory for their copied qualifiers
_CHUNK = 2**20


class Answers(Protocol):
    def lookup(self, queries: Queries) -> tuple[Tensor, Tensor]:
        """Distinct pairs of a query's number and one of its answers, ordered by query."""


def example_keys(examples: Examples, *, ordered: bool = False) -> Tensor:
    """Equal for examples that ask the same."""
    parts = (examples[start : start + _CHUNK] for start in range(0, max(len(examples), 1), _CHUNK))
    return torch.cat([statement_keys(part.queries.statements, ordered=ordered) for part in parts])


def matches(sorted_keys: Tensor, keys: Tensor) -> tuple[Tensor, Tensor]:
    """All pairs of a position in ``keys`` and a position in ``sorted_keys`` that hold the same key."""
    starts = torch.searchsorted(sorted_keys, keys)
    return expand(starts, torch.searchsorted(sorted_keys, keys, right=True) - starts)


def _distinct(rows: Tensor, answers: Tensor) -> tuple[Tensor, Tensor]:
    firsts = group(rows << 32 | answers)[0]
    return rows[firsts], answers[firsts]


class ExactAnswers:
    """The answers of examples with the very same qualifiers, and with ``ordered`` also in the same order."""

    def __init__(self, examples: Examples, *, ordered: bool = False) -> None:
        self._keys, order = example_keys(examples, ordered=ordered).sort()
        self._answers, self._ordered = examples.answers[order], ordered

    def lookup(self, queries: Queries) -> tuple[Tensor, Tensor]:
        rows, places = matches(self._keys, statement_keys(queries.statements, ordered=self._ordered))
        return _distinct(rows, self._answers[places])


class _Implied:
    def __init__(self, statements: Statements) -> None:
        self._statements, mains = statements, Statements.from_triples(statements.triples)
        # Each statement is listed under its head query, its tail query and, for queries of values, its main triple.
        keys = [example_keys(Examples.every(mains)), *[triple_keys(statements.triples)] * statements.has_qualifiers]
        self._keys, order = torch.cat(keys).sort(stable=True)
        self._ids = order.remainder_(len(statements) or 1)
        self._pairs = combine(statements.owners, *statements.qualifiers.unbind(1)).sort().values

    def lookup(self, queries: Queries) -> tuple[Tensor, Tensor]:
        stored, asked = self._statements, queries.statements
        rows, places = matches(self._keys, triple_keys(asked.triples))
        ids = self._ids[places]
        numbers, places = expand(asked.offsets[rows], asked.counts[rows])
        keys, values = asked.qualifiers[places].unbind(1)
        met = torch.zeros_like(numbers, dtype=torch.bool)
        met[matches(self._pairs, combine(ids[numbers], keys, values))[0]] = True
        fits = numbers[~met & (values != OPEN)].bincount(minlength=len(rows)) == 0
        rows, ids = rows[fits], ids[fits]

        is_main = queries.slots[rows] < QUALIFIER
        mains = stored.triples[ids[is_main], 2 * (queries.slots[rows[is_main]] != HEAD)]
        holders, others = stored.take(ids[~is_main]), rows[~is_main]
        open_keys = asked.qualifiers[asked.offsets[others] + queries.slots[others] - QUALIFIER, 0]
        found = holders.qualifiers[:, 0] == open_keys[holders.owners]
        rows, order = torch.cat([rows[is_main], others[holders.owners[found]]]).sort(stable=True)
        return _distinct(rows, torch.cat([mains, holders.qualifiers[found, 1]])[order])


class ImpliedAnswers:
    """The answers of statements that have all of a query's qualifiers, and perhaps more."""

    def __init__(self, statements: Statements) -> None:
        self._index = LazyIndex(statements, on_topic, lambda some, _: _Implied(some))

    def lookup(self, queries: Queries) -> tuple[Tensor, Tensor]:
        return self._index.covering(topics_of(queries)).lookup(queries)

    def holds(self, queries: Queries, entities: Tensor) -> Tensor:
        """Whether each of ``entities[i]`` is an answer to query i."""
        return among(self.lookup(queries), entities)

    def has(self, statements: Statements) -> Tensor:
        """Whether each statement is one of these, or one of these with fewer qualifiers."""
        return self.holds(Queries.of(statements, torch.full_like(statements.counts, TAIL)), statements.triples[:, 2:])[
            :, 0
        ]


def among(pairs: tuple[Tensor, Tensor], entities: Tensor) -> Tensor:
    """Whether each (i, ``entities[i, j]``) is one of the pairs."""
    return torch.isin(
        torch.arange(len(entities), device=entities.device)[:, None] << 32 | entities, pairs[0] << 32 | pairs[1]
    )
