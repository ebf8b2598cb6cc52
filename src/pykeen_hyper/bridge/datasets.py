"""The benchmark data sets. Each has one vocabulary over all its splits, and keeps every published row."""

import json
from collections import Counter
from importlib import resources
from pathlib import Path

import torch
from pykeen.datasets.base import LazyDataset

from ..graph.splitting import held_out_share
from ..graph.synthetic import campus_rows
from ..reading.downloads import ensure_file
from ..reading.sources import read_rows
from .factory import StatementFactory

HOST = "https://raw.githubusercontent.com/"


def sources() -> dict[str, dict[str, dict[str, str]]]:
    """For each data set and split, the path below `HOST` and the checksum."""
    return json.loads(resources.files(__package__).joinpath("sources.json").read_text())


class StatementDataset(LazyDataset):
    """Statements in `<PyKEEN home>/datasets/<name>/{train,valid,test}.txt`, downloaded if missing.

    Args:
        create_inverse_triples: Whether the training factory has reciprocal relations.
        qualifiers: False keeps the distinct main triples only.
        cache_root: A folder to use in place of `<PyKEEN home>/datasets`.
    """

    triples_factory_cls = StatementFactory

    def __init__(
        self, create_inverse_triples: bool = False, qualifiers: bool = True, cache_root: str | Path | None = None
    ) -> None:
        self._inverse, self._qualifiers, self._root = create_inverse_triples, qualifiers, cache_root
        self._false: list[StatementFactory] = []

    @property
    def false_statements(self) -> list[StatementFactory]:
        """The validation and test rows that are marked as false, if the data set has any."""
        if not self._loaded:
            self._load()
        return self._false

    def _files(self) -> list[Path]:
        self.cache_root = self._help_cache(self._root)
        splits = sources()[type(self).__name__.lower()].items()
        return [
            ensure_file(self.cache_root / f"{split}.txt", HOST + file["path"], file["sha256"]) for split, file in splits
        ]

    def _read(self) -> list[StatementFactory]:
        """Training, validation and test statements, and then any false ones."""
        return StatementFactory.from_paths(*self._files(), merge_duplicates=False, header=False)

    def _load(self) -> None:
        parts = [part if self._qualifiers else part.without_qualifiers() for part in self._read()]
        training, self._validation, self._testing, *self._false = parts
        self._training = training.with_statements(training.statements, inverse=self._inverse)


class WD50K(StatementDataset):
    """Wikidata statements, 14% with qualifiers (Galkin et al., 2020; CC BY 4.0)."""


class WD50K33(StatementDataset):
    """The part of WD50K in which a third of the statements have qualifiers."""


class WD50K66(StatementDataset):
    """The part of WD50K in which two thirds of the statements have qualifiers."""


class WD50K100(StatementDataset):
    """The part of WD50K in which every statement has qualifiers."""


class WikiPeople(StatementDataset):
    """Wikidata statements about people, without literals (Guan et al., 2019; Apache-2.0)."""


class JF17K(StatementDataset):
    """N-ary Freebase facts (Wen et al., 2016). It has no validation split, so a seeded tenth of train stands in."""

    def _read(self) -> list[StatementFactory]:
        whole, testing = super()._read()
        # By row and not by main triple, which is how its test set was drawn.
        draws = torch.randperm(whole.num_triples, generator=torch.Generator().manual_seed(0))
        held_out = draws < held_out_share(whole.num_triples) * whole.num_triples
        return [whole.take(~held_out), whole.take(held_out), testing]


class _Classification(StatementDataset):
    def _read(self) -> list[StatementFactory]:
        training, *others = self._files()
        marked = [[line.split("\t") for line in path.read_text(encoding="utf-8").splitlines()] for path in others]
        parts = [[row[:3] for row in rows if row[3] == mark] for mark in ("1", "-1") for rows in marked]
        return StatementFactory.from_paths(read_rows(training, Counter(), header=False), *parts, merge_duplicates=False)


class WN11(_Classification):
    """WordNet triples with false ones for classification (Socher et al., 2013)."""


class FB13(_Classification):
    """Freebase triples with false ones for classification (Socher et al., 2013)."""


class SyntheticStatements(StatementDataset):
    """About 2,000 generated statements on numbered people and universities. It needs no download."""

    def _read(self) -> list[StatementFactory]:
        return StatementFactory.from_labeled_triples(campus_rows()).split([0.8, 0.1, 0.1])
