"""Statements as ids: a main triple and any number of qualifiers each, without padding."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor
from torch.nn import functional

#: Relation r has the roles 3r (its head), 3r + 1 (its tail) and 3r + 2 (its value, where r is a qualifier key).
ROLES_PER_RELATION = 3


def offsets_of(counts: Tensor) -> Tensor:
    """Where each of several runs starts, followed by their total length."""
    return functional.pad(counts.cumsum(0), (1, 0))


def expand(starts: Tensor, counts: Tensor, total: int | None = None) -> tuple[Tensor, Tensor]:
    """For every position in the ranges ``starts[i] : starts[i] + counts[i]``: its i, and the position.

    Giving the ``total`` of the counts saves waiting for a GPU.
    """
    owners = torch.repeat_interleave(counts, output_size=total)
    return owners, torch.arange(len(owners), device=counts.device) + (starts - offsets_of(counts)[:-1])[owners]


@dataclass(frozen=True, eq=False)
class Statements:
    """Statement i is ``triples[i]`` with the (key, value) pairs ``qualifiers[offsets[i] : offsets[i + 1]]``."""

    triples: Tensor
    offsets: Tensor
    qualifiers: Tensor

    @classmethod
    def from_triples(cls, triples: Tensor) -> Self:
        return cls(triples, triples.new_zeros(len(triples) + 1), triples.new_zeros(0, 2))

    @classmethod
    def cat(cls, parts: Sequence["Statements"]) -> Self:
        counts = torch.cat([part.counts for part in parts])
        return cls(torch.cat([p.triples for p in parts]), offsets_of(counts), torch.cat([p.qualifiers for p in parts]))

    def __len__(self) -> int:
        return len(self.triples)

    @property
    def counts(self) -> Tensor:
        """Each statement's number of qualifiers."""
        return self.offsets.diff()

    @property
    def owners(self) -> Tensor:
        """Each qualifier's statement."""
        return torch.repeat_interleave(self.counts, output_size=len(self.qualifiers))

    @property
    def places(self) -> Tensor:
        """Each qualifier's position within its statement."""
        return torch.arange(len(self.qualifiers), device=self.offsets.device) - self.offsets[self.owners]

    @property
    def has_qualifiers(self) -> bool:
        return len(self.qualifiers) > 0

    @property
    def entities(self) -> Tensor:
        """Every mention of an entity: heads, then tails, then qualifier values."""
        return torch.cat([self.triples[:, 0], self.triples[:, 2], self.qualifiers[:, 1]])

    @property
    def entity_owners(self) -> Tensor:
        """The statement of each of `entities`."""
        each = torch.arange(len(self), device=self.offsets.device)
        return torch.cat([each, each, self.owners])

    @property
    def roles(self) -> Tensor:
        """The role of each of `entities`."""
        heads = ROLES_PER_RELATION * self.triples[:, 1]
        return torch.cat([heads, heads + 1, ROLES_PER_RELATION * self.qualifiers[:, 0] + 2])

    @property
    def relations(self) -> Tensor:
        """Every mention of a relation: main relations, then qualifier keys."""
        return torch.cat([self.triples[:, 1], self.qualifiers[:, 0]])

    def take(self, rows: Tensor | slice, qualifiers: int | None = None) -> Self:
        """The statements at some row numbers, or under a mask. ``qualifiers`` is how many they have, if known."""
        if not self.has_qualifiers:
            return self.from_triples(self.triples[rows])
        if isinstance(rows, slice) and self.offsets.is_cpu and (span := range(len(self))[rows]) and span.step == 1:
            offsets = self.offsets[span.start : span.stop + 1]
            return type(self)(self.triples[rows], offsets - offsets[0], self.qualifiers[offsets[0] : offsets[-1]])
        starts = self.offsets[:-1][rows]
        counts = self.offsets[1:][rows] - starts
        return type(self)(
            self.triples[rows], offsets_of(counts), self.qualifiers[expand(starts, counts, qualifiers)[1]]
        )

    def keep_qualifiers(self, mask: Tensor) -> Self:
        return type(self)(self.triples, offsets_of(mask)[self.offsets], self.qualifiers[mask])

    def cut(self, limit: int | None) -> Self:
        """Keep each statement's first ``limit`` qualifiers."""
        return self if limit is None else self.keep_qualifiers(self.places < limit)

    def renumber(self, entities: Tensor, relations: Tensor) -> Self:
        """Replace each entity id e by ``entities[e]``, and likewise the relations."""
        heads, main, tails = self.triples.unbind(1)
        qualifiers = torch.stack([relations[self.qualifiers[:, 0]], entities[self.qualifiers[:, 1]]], dim=1)
        return type(self)(torch.stack([entities[heads], relations[main], entities[tails]], 1), self.offsets, qualifiers)

    def to(self, device: torch.device) -> Self:
        return type(self)(self.triples.to(device), self.offsets.to(device), self.qualifiers.to(device))
