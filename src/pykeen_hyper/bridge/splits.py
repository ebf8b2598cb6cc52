"""A graph's training, validation and test statements, from whatever the user has."""

import logging
import os
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import torch
from pykeen.datasets import Dataset, dataset_resolver
from pykeen.triples import CoreTriplesFactory
from torch import Tensor

from ..errors import InputError
from ..graph.graph import Graph
from ..graph.mirrors import find_mirrors
from ..graph.splitting import held_out_share, split_rows
from ..graph.statements import Statements
from ..reading.layout import stored_layout
from .factory import StatementFactory
from .owners import graph_of, require_same_vocabulary, statements_of

logger = logging.getLogger(__name__)

HELD_OUT = ("validation", "testing")


@dataclass(frozen=True)
class Splits:
    """Factories over one vocabulary."""

    training: StatementFactory
    validation: StatementFactory | None = None
    testing: StatementFactory | None = None
    #: Statements marked as false, which classification benchmarks have
    false_validation: StatementFactory | None = None
    false_testing: StatementFactory | None = None
    #: Held-out facts that a whitelist keeps out of the metrics. They are still known to be true.
    unmeasured: StatementFactory | None = None
    #: The (relation, other relation, reversed) rows that the automatic split kept together
    mirrors: Tensor = field(default_factory=lambda: torch.zeros(0, 3, dtype=torch.long))

    @classmethod
    def of(cls, training: CoreTriplesFactory, *others: CoreTriplesFactory | None) -> Self:
        require_same_vocabulary(training, *others)
        first = StatementFactory.of(training)
        rest: Any = (
            None if other is None else first.with_statements(statements_of(other), other.metadata, False)
            for other in others
        )
        return cls(first, *rest)

    @classmethod
    def from_dataset(cls, dataset: Any, options: Mapping[str, Any]) -> Self:
        """Data sets are read from their files, as PyKEEN's cache of them changes labels such as 007 and NA."""
        options = dict(options)
        qualifiers = options.pop("qualifiers", True)
        if isinstance(dataset, Dataset) and options:
            raise InputError(f"{', '.join(options)} cannot be applied to a data set that is already built.")
        if isinstance(dataset, str) and dataset_resolver.normalize(dataset) not in dataset_resolver.options:
            raise InputError(
                f"There is no data set {dataset!r}. Known are: {', '.join(sorted(dataset_resolver.options))}."
            )
        dataset = dataset_resolver.make(dataset, options)
        splits = cls.of(
            dataset.training, dataset.validation, dataset.testing, *getattr(dataset, "false_statements", ())
        )
        return splits if qualifiers else splits.without_qualifiers()

    @classmethod
    def from_sources(
        cls, training: Any, validation: Any, testing: Any, options: Mapping[str, Any], earlier: Any = None
    ) -> Self:
        """Each is a factory, or something to read with the options of `StatementFactory.from_path`, or None.

        With the settings of an ``earlier`` run, files are read as its own were.
        """
        options, sources = dict(options), [training, validation, testing]
        qualifiers = options.pop("qualifiers", True)
        built = [source for source in sources if isinstance(source, CoreTriplesFactory)]
        if unread := [
            source for source in sources if source is not None and not isinstance(source, CoreTriplesFactory)
        ]:
            if built:
                known = StatementFactory.of(built[0])
                options |= {"entity_to_id": known.entity_to_id, "relation_to_id": known.relation_to_id}
            options |= {} if earlier is None else {"like": stored_layout(earlier)}
            read = iter(StatementFactory.from_paths(*unread, **options))
            sources = [next(read) if any(source is other for other in unread) else source for source in sources]
        elif options:
            raise InputError(f"{', '.join(options)} cannot be applied to factories that are already built.")
        splits = cls.of(*sources)
        return splits if qualifiers else splits.without_qualifiers()

    def named(self) -> dict[str, StatementFactory]:
        return {name: part for name, part in vars(self).items() if isinstance(part, StatementFactory)}

    @property
    def facts(self) -> list[Statements]:
        """All that is known to be true."""
        return [part.statements for name, part in self.named().items() if not name.startswith("false_")]

    @property
    def fitted_on(self) -> Statements:
        """The training and validation facts."""
        return Statements.cat([part.statements for part in (self.training, self.validation) if part])

    @cached_property
    def graph(self) -> Graph:
        """The training facts. Every run that has these splits shares its indexes."""
        graph = graph_of(self.training)
        return replace(graph, mirrors=self.mirrors) if len(self.mirrors) else graph

    @property
    def missing(self) -> list[str]:
        return [name for name in HELD_OUT if getattr(self, name) is None]

    def with_parts(self, **parts: Statements) -> Self:
        """With other statements in some parts. An empty part is None."""
        training = self.training
        changes: dict[str, Any] = {
            name: training.with_statements(part, {}, False) if len(part) else None for name, part in parts.items()
        }
        if "training" in parts:
            changes["training"] = training.with_statements(parts["training"])
        return replace(self, **changes)

    def without_qualifiers(self) -> Self:
        changes: dict[str, Any] = {name: part.without_qualifiers() for name, part in self.named().items()}
        return replace(self, **changes)

    def completed(
        self, seed: int, *, mirrors: Any = None, learned: Statements | None = None, share: float | None = None
    ) -> Self:
        """Hold out a ``share`` of the training statements, not yet ``learned``, for each missing part.

        The ``mirrors`` are found in the training statements unless they are given.
        """
        if not (missing := self.missing):
            return self
        whole, share = self.training.statements, share or held_out_share(self.training.num_triples)
        mirrors = find_mirrors(whole.triples.numpy()) if mirrors is None else mirrors
        shares = [1 - share * len(missing), *[share] * len(missing)]
        try:
            rows = split_rows(whole, shares, torch.Generator().manual_seed(seed), mirrors=mirrors, learned=learned)
        except InputError:
            if self.testing is None:
                raise
            return self  # too small to validate, which only means training for all epochs
        sizes = " and ".join(f"{len(part):,} for {name}" for name, part in zip(missing, rows[1:], strict=True))
        logger.warning("Held out of %s statements: %s.", f"{len(whole):,}", sizes)
        splits = self.with_parts(**dict(zip(["training", *missing], map(whole.take, rows), strict=True)))
        return replace(splits, mirrors=torch.as_tensor(mirrors, dtype=torch.long).view(-1, 3))

    def whitelisted(self, entities: Collection[str] | None, relations: Collection[str] | None) -> Self:
        """Measure only the facts whose head, tail and relation are listed. None lists all."""
        if entities is None and relations is None:
            return self
        entity_ids = _ids(entities, self.training.entity_to_id, "evaluation_entity_whitelist")
        relation_ids = _ids(relations, self.training.relation_to_id, "evaluation_relation_whitelist")
        parts = {name: part.statements for name, part in self.named().items() if name != "training"}
        listed = {name: within(part, entity_ids, relation_ids) for name, part in parts.items()}
        if not listed["testing"].any():
            raise InputError("No test statement is within the whitelist.")
        rest = Statements.cat([parts[name].take(~listed[name]) for name in HELD_OUT if name in parts])
        return self.with_parts(**{name: part.take(listed[name]) for name, part in parts.items()}, unmeasured=rest)

    def untested_relations(self) -> list[str]:
        """The main relations that no test statement has."""
        used = torch.cat([part.triples[:, 1] for part in self.facts]).unique()
        untested = used[~torch.isin(used, self.testing.mapped_triples[:, 1])] if self.testing else used
        return [self.training.relation_id_to_label[relation] for relation in untested.tolist()]


def _ids(labels: Collection[str] | None, ids: Mapping[str, int], name: str) -> Tensor | None:
    if unknown := [label for label in labels or () if label not in ids]:
        raise InputError(f"{name} has labels that the data lacks: {unknown[:5]}.")
    return None if labels is None else torch.tensor([ids[label] for label in labels], dtype=torch.long)


def within(statements: Statements, entities: Tensor | None, relations: Tensor | None) -> Tensor:
    """Whether each statement's head, tail and relation are among these ids. None allows all."""
    keep = torch.ones_like(statements.counts, dtype=torch.bool)
    if entities is not None:
        keep &= torch.isin(statements.triples[:, ::2], entities).all(1)
    if relations is not None:
        keep &= torch.isin(statements.triples[:, 1], relations)
    return keep


def is_file(dataset: Any) -> bool:
    named = isinstance(dataset, str) and dataset_resolver.normalize(dataset) in dataset_resolver.options
    return isinstance(dataset, str | os.PathLike) and not named and (os.sep in str(dataset) or "." in str(dataset))
