"""A graph's training, validation and test statements, from whatever the user has."""

import logging
import os
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Any, Self

import torch
from pykeen.datasets import Dataset, dataset_resolver
from pykeen.triples import CoreTriplesFactory

from ..errors import InputError
from ..graph.keys import statement_keys, triple_keys
from ..graph.splitting import held_out_share, split_rows
from ..graph.statements import Statements
from .factory import StatementFactory
from .owners import require_same_vocabulary, statements_of

logger = logging.getLogger(__name__)


def as_statement_factory(factory: CoreTriplesFactory) -> StatementFactory:
    if isinstance(factory, StatementFactory):
        return factory
    sizes = {"entity_to_id": factory.num_entities, "relation_to_id": factory.real_num_relations}
    # PyKEEN's own cache brings numeric labels back as numbers.
    entities, relations = [
        {str(label): int(i) for label, i in getattr(factory, name, {i: i for i in range(size)}).items()}
        for name, size in sizes.items()
    ]
    return StatementFactory(factory.mapped_triples, entities, relations, factory.create_inverse_triples)


@dataclass(frozen=True)
class Splits:
    """Factories over one vocabulary."""

    training: StatementFactory
    validation: StatementFactory | None = None
    testing: StatementFactory | None = None
    #: Statements marked as false, which classification benchmarks have
    false_validation: StatementFactory | None = None
    false_testing: StatementFactory | None = None

    @classmethod
    def of(cls, training: CoreTriplesFactory, *others: CoreTriplesFactory | None) -> Self:
        require_same_vocabulary(training, *others)
        first = as_statement_factory(training)
        rest = (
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
    def from_sources(cls, training: Any, validation: Any, testing: Any, options: Mapping[str, Any]) -> Self:
        """Each is a factory, or something to read with the options of `StatementFactory.from_path`, or None."""
        options, sources = dict(options), [training, validation, testing]
        qualifiers = options.pop("qualifiers", True)
        built = [source for source in sources if isinstance(source, CoreTriplesFactory)]
        if unread := [
            source for source in sources if source is not None and not isinstance(source, CoreTriplesFactory)
        ]:
            if built:
                known = as_statement_factory(built[0])
                options |= {"entity_to_id": known.entity_to_id, "relation_to_id": known.relation_to_id}
            read = iter(StatementFactory.from_paths(*unread, **options))
            sources = [next(read) if any(source is other for other in unread) else source for source in sources]
        elif options:
            raise InputError(f"{', '.join(options)} cannot be applied to factories that are already built.")
        splits = cls.of(*sources)
        return splits if qualifiers else splits.without_qualifiers()

    def named(self) -> dict[str, StatementFactory]:
        return {field.name: part for field in fields(self) if (part := getattr(self, field.name)) is not None}

    @property
    def facts(self) -> list[Statements]:
        """All that is known to be true."""
        return [part.statements for part in (self.training, self.validation, self.testing) if part is not None]

    def without_qualifiers(self) -> Self:
        return replace(self, **{name: part.without_qualifiers() for name, part in self.named().items()})

    def completed(self, seed: int, *, learned: Statements | None = None) -> Self:
        """Hold out whichever of validation and test is missing, from the training statements not yet ``learned``."""
        missing = [name for name in ("validation", "testing") if getattr(self, name) is None]
        if not missing:
            return self
        whole, share = self.training.statements, held_out_share(self.training.num_triples)
        shares = [1 - share * len(missing), *[share] * len(missing)]
        try:
            rows = split_rows(whole, shares, torch.Generator().manual_seed(seed), learned=learned)
        except InputError:
            if self.testing is None:
                raise
            return self  # too small to validate, which only means training for all epochs
        sizes = " and ".join(f"{len(part):,} for {name}" for name, part in zip(missing, rows[1:], strict=True))
        logger.warning("Held out of %s statements: %s.", f"{len(whole):,}", sizes)
        held_out = {
            name: self.training.with_statements(whole.take(part), {}, False)
            for name, part in zip(missing, rows[1:], strict=True)
        }
        return replace(self, training=self.training.take(rows[0]), **held_out)


def overlap(statements: Statements, others: Statements) -> dict[str, int]:
    """How many of the statements are among the others, whole or by their main triple."""
    return {
        "statements": int(torch.isin(statement_keys(statements), statement_keys(others)).sum()),
        "main_triples": int(torch.isin(triple_keys(statements.triples), triple_keys(others.triples)).sum()),
    }


def is_file(dataset: Any) -> bool:
    named = isinstance(dataset, str) and dataset_resolver.normalize(dataset) in dataset_resolver.options
    return isinstance(dataset, str | os.PathLike) and not named and (os.sep in str(dataset) or "." in str(dataset))
