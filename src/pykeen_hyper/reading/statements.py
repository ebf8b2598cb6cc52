"""Statements as numpy arrays, which need no torch."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from .rows import spread

#: Head, relation, tail and qualifiers, by label
Labelled = tuple[str, str, str, list[tuple[str, str]]]
Labels = Sequence[str] | Mapping[int, str]


@dataclass(frozen=True, eq=False)
class Arrays:
    """Statement i is ``triples[i]`` with the (key, value) pairs ``qualifiers[offsets[i] : offsets[i + 1]]``."""

    triples: np.ndarray
    offsets: np.ndarray
    qualifiers: np.ndarray

    @classmethod
    def of(cls, triples: np.ndarray, owners: np.ndarray, qualifiers: np.ndarray) -> Self:
        """``owners`` has each qualifier's statement, in any order."""
        offsets = np.r_[0, np.bincount(owners, minlength=len(triples)).cumsum()]
        return cls(triples, offsets, qualifiers[owners.argsort(kind="stable")])

    def __len__(self) -> int:
        return len(self.triples)

    @property
    def counts(self) -> np.ndarray:
        return np.diff(self.offsets)

    @property
    def entities(self) -> np.ndarray:
        return np.r_[self.triples[:, 0], self.triples[:, 2], self.qualifiers[:, 1]]

    @property
    def relations(self) -> np.ndarray:
        return np.r_[self.triples[:, 1], self.qualifiers[:, 0]]

    def renumber(self, entities: np.ndarray, relations: np.ndarray) -> Self:
        triples, qualifiers = entities.take(self.triples, mode="clip"), entities.take(self.qualifiers, mode="clip")
        triples[:, 1], qualifiers[:, 0] = relations[self.triples[:, 1]], relations[self.qualifiers[:, 0]]
        return type(self)(triples, self.offsets, qualifiers)

    def keys(self, *, qualifiers: bool = True) -> np.ndarray:
        """64-bit hashes, equal for statements that differ at most in the order of their qualifiers."""
        keys = hash_rows(*self.triples.T)
        if qualifiers and len(self.qualifiers):
            keys += np.diff(np.r_[np.uint64(0), hash_rows(*self.qualifiers.T).cumsum()][self.offsets])
        return keys

    def distinct_qualifiers(self) -> Self:
        owners = spread(self.offsets[:-1], self.counts)[0]
        kept = firsts(hash_rows(owners, *self.qualifiers.T))
        return self if len(kept) == len(owners) else self.of(self.triples, owners[kept], self.qualifiers[kept])

    def distinct(self) -> Self:
        if len(kept := firsts(self.keys())) == len(self):
            return self
        counts = self.counts[kept]
        qualifiers = self.qualifiers[spread(self.offsets[kept], counts)[1]]
        return type(self)(self.triples.take(kept, axis=0), np.r_[0, counts.cumsum()], qualifiers)

    def labelled(self, entities: Labels, relations: Labels, batch: int = 4096) -> Iterator[Labelled]:
        for start in range(0, len(self), batch):
            bounds = self.offsets[start : start + batch + 1]
            pairs = [(relations[k], entities[v]) for k, v in self.qualifiers[bounds[0] : bounds[-1]].tolist()]
            offsets = (bounds - bounds[0]).tolist()
            for i, (head, relation, tail) in enumerate(self.triples[start : start + batch].tolist()):
                yield entities[head], relations[relation], entities[tail], pairs[offsets[i] : offsets[i + 1]]


def hash_rows(*columns: np.ndarray) -> np.ndarray:
    keys = np.full(len(columns[0]), len(columns), np.uint64)
    for column in columns:
        keys *= np.uint64(0x9E3779B97F4A7C15)
        np.add(keys, column, out=keys, dtype=np.uint64, casting="unsafe")
        for multiplier in (0xBF58476D1CE4E5B9, 0x94D049BB133111EB):
            keys *= np.uint64(multiplier)
            keys ^= keys >> np.uint64(31)
    return keys


def count_distinct(keys: np.ndarray) -> int:
    """Several times faster than ``np.unique``."""
    return int(np.count_nonzero(np.diff(np.sort(keys)))) + bool(len(keys))


def firsts(keys: np.ndarray) -> np.ndarray:
    """The first row of each distinct hash, in rising order."""
    ordered = np.sort(keys)
    # Only the rows that share their top bits with a repeated hash need the slower sort that keeps their places.
    shift = np.uint64(64 - min(len(keys).bit_length() + 1, 22))
    repeated = np.zeros(2 ** (64 - int(shift)), bool)
    repeated[ordered[1:][ordered[1:] == ordered[:-1]] >> shift] = True
    suspects = np.flatnonzero(repeated[(keys >> shift).view(np.int64)])
    kept = np.ones(len(keys), bool)
    kept[suspects] = False
    kept[suspects[np.unique(keys[suspects], return_index=True)[1]]] = True
    return np.flatnonzero(kept)
