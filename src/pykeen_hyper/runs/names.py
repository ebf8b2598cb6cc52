"""Readable names for labels that are ids."""

import logging
from collections import defaultdict
from collections.abc import Mapping
from functools import cached_property
from os import PathLike
from typing import Any

import pandas as pd

from ..errors import InputError
from ..graph.vocabulary import Vocabulary
from ..reading.lists import read_names
from ..reading.numbering import normal
from ..reading.objects import cell

logger = logging.getLogger(__name__)

NameSource = str | PathLike[str] | Mapping[Any, Any]
#: The columns of tables that hold a label
_LABELLED = ("entity", "head", "relation", "tail", "instead", "example_head", "example_tail")


def names_in(source: NameSource, vocabulary: Vocabulary) -> dict[str, str]:
    """The names of the vocabulary's labels. Of several for one label, the first counts."""
    pairs = [(cell(k), cell(v)) for k, v in source.items()] if isinstance(source, Mapping) else read_names(source)
    labels = {normal(label): label for ids in (vocabulary.relations, vocabulary.entities) for label in ids}
    names = {labels[key]: normal(name) for raw, name in reversed(pairs) if name and (key := normal(raw)) in labels}
    if not names:
        raise InputError(
            f"None of the {len(pairs):,} ids is an entity or a relation of the run. Give each id before its name."
        )
    return names


class Names:
    def __init__(self, names: Mapping[str, str], vocabulary: Vocabulary) -> None:
        self.names, self._ids = names, (vocabulary.entities, vocabulary.relations)

    def __call__(self, label: str) -> str:
        return self.names.get(label, label)

    @cached_property
    def _labels(self) -> dict[str, list[str]]:
        labels = defaultdict(list)
        for label, name in self.names.items():
            labels[name].append(label)
        return labels

    def label(self, text: Any, *, relation: bool = False) -> Any:
        """The label that a name stands for. A label, or anything else, stays as it is."""
        if not (self.names and isinstance(text, str)) or text in self._ids[relation]:
            return text
        labels = [label for label in self._labels.get(normal(text), ()) if label in self._ids[relation]]
        if len(labels) > 1:
            raise InputError(f"{text!r} is the name of {len(labels):,} ids. Give one: {', '.join(sorted(labels)[:5])}.")
        return labels[0] if labels else text

    def beside(self, table: pd.DataFrame) -> pd.DataFrame:
        """With a last column of names for each column of labels that has any."""
        columns = {
            f"{name}_name": table[name].map(self.names.get) for name in _LABELLED if self.names and name in table
        }
        return table.assign(**{name: column for name, column in columns.items() if column.notna().any()})
