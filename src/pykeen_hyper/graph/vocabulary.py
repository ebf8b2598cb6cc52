"""Labels and their ids."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from typing import Self

import numpy as np


def _labels(ids: Mapping[str, int]) -> np.ndarray:
    labels = np.full(max(ids.values(), default=-1) + 1, "", dtype=object)
    labels[list(ids.values())] = list(ids)
    return labels


def _extended(ids: Mapping[str, int], labels: Iterable[str]) -> Mapping[str, int]:
    new = sorted({label for label in labels if label not in ids})
    return {**ids, **dict(zip(new, count(max(ids.values(), default=-1) + 1)))} if new else ids


@dataclass(frozen=True)
class Vocabulary:
    """It only grows: a label keeps its id. Qualifier keys are relations, and their values are entities."""

    entities: Mapping[str, int]
    relations: Mapping[str, int]

    @cached_property
    def entity_labels(self) -> np.ndarray:
        return _labels(self.entities)

    @cached_property
    def relation_labels(self) -> np.ndarray:
        return _labels(self.relations)

    def extended(self, entities: Iterable[str], relations: Iterable[str]) -> Self:
        """With the next free ids for the labels that are new."""
        return type(self)(_extended(self.entities, entities), _extended(self.relations, relations))
