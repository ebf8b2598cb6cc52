"""A triples factory whose rows carry qualifiers."""

import json
from collections.abc import Iterator, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
import safetensors.torch
import torch
from pykeen.triples import CoreTriplesFactory, TriplesFactory
from pykeen.triples.splitting import normalize_ratios
from pykeen.triples.triples_factory import Condenser, TripleCondenser
from pykeen.utils import ensure_torch_random_state
from torch import Tensor

from ..errors import InputError
from ..files import replacing, require_not_input
from ..graph.keys import group, triple_keys
from ..graph.splitting import split_rows
from ..graph.statements import Statements
from ..reading.json_lines import native_line, write_native
from ..reading.numbering import read_together
from ..reading.sources import Source
from ..reading.statements import Arrays, Labelled
from ..settings import describe
from . import owners


def _refuse_loading() -> None:
    raise InputError("PyKEEN would drop the qualifiers of these statements. Use StatementFactory.from_path_binary.")


class _OnlyWithQualifiers:
    """Takes the place of the pickle that PyKEEN's loaders read first, so that they fail with advice."""

    def __reduce__(self) -> tuple[Any, ...]:
        return _refuse_loading, ()


class StatementFactory(TriplesFactory):
    """A `TriplesFactory` that holds any number of qualifiers for each row of `mapped_triples`.

    Qualifier keys are relations, and their values are entities. Splitting, restricting, merging and cloning keep
    qualifiers with their rows.
    """

    statements: Statements

    def __init__(
        self,
        mapped_triples: Tensor | np.ndarray | Statements,
        entity_to_id: Mapping[str, int],
        relation_to_id: Mapping[str, int],
        create_inverse_triples: bool = False,
        metadata: Mapping[str, Any] | None = None,
        **kwargs: Any,
    ) -> None:
        given = mapped_triples
        if not isinstance(given, Statements):
            given = Statements.from_triples(torch.as_tensor(given))
        # A tensor object of its own, because evaluators find a factory by its tensor's identity.
        super().__init__(given.triples[:], entity_to_id, relation_to_id, create_inverse_triples, metadata, **kwargs)
        self.statements = Statements(self.mapped_triples, given.offsets.long(), given.qualifiers)
        limits = torch.tensor([self.real_num_relations, self.num_entities])
        if ((given.qualifiers < 0) | (given.qualifiers >= limits)).any():
            raise InputError("A qualifier has an id that is not in the vocabulary.")
        owners.register(self)

    @classmethod
    def from_paths(cls, *sources: Source, create_inverse_triples: bool = False, **options: Any) -> list[Self]:
        """Read several files or DataFrames into factories that share one vocabulary, as splits must.

        The options are those of `from_path`. Only the first factory gets inverse triples.
        """
        read = read_together(sources, **options)
        template = cls(torch.zeros(0, 3, dtype=torch.long), read.entity_to_id, read.relation_to_id)
        return [
            template.with_statements(
                Statements(*map(torch.from_numpy, vars(arrays).values())), metadata, create_inverse_triples and i == 0
            )
            for i, (arrays, metadata) in enumerate(read.parts)
        ]

    @classmethod
    def from_path(cls, path: Source, **options: Any) -> Self:
        """Read a file of statements, and merge duplicates.

        `metadata["reading"]` says how the file was understood, and `metadata["notes"]` what was changed or left out.

        Args:
            path: A file in one of the supported formats, packed or not, or `-` for standard input.
            **options: `format`, `encoding` and `literals` (`"bin"`, `"keep"` or `"drop"`). For tables: `columns` (head,
                relation and tail, by name or by position from 1), `relation` (one for all rows), `keep_columns` or
                `drop_columns` (which others are qualifiers), `header` (whether there is one), `delimiter` and `sheet`.
                Also `entity_to_id` and `relation_to_id` (a fixed vocabulary), and `create_inverse_triples`.
        """
        return cls.from_paths(path, **options)[0]

    @classmethod
    def from_dataframe(cls, frame: pd.DataFrame, **options: Any) -> Self:
        """Read a table as `from_path` would: columns other than head, relation and tail are qualifiers."""
        return cls.from_paths(frame, **options)[0]

    @classmethod
    def from_labeled_triples(cls, triples: Any, **options: Any) -> Self:
        """Read rows, `[head, relation, tail, key, value, ...]` or dictionaries, with the options of `from_path`."""
        return cls.from_paths(triples, **options)[0]

    @classmethod
    def of(cls, factory: CoreTriplesFactory) -> Self:
        """Any of PyKEEN's factories as one of these. Without labels, the ids stand for them."""
        if isinstance(factory, cls):
            return factory
        sizes = {"entity_to_id": factory.num_entities, "relation_to_id": factory.real_num_relations}
        # PyKEEN's own cache brings numeric labels back as numbers.
        entities, relations = [
            {str(label): int(i) for label, i in getattr(factory, name, {i: i for i in range(size)}).items()}
            for name, size in sizes.items()
        ]
        return cls(factory.mapped_triples, entities, relations, factory.create_inverse_triples)

    @property
    def has_qualifiers(self) -> bool:
        return self.statements.has_qualifiers

    def labelled(self) -> Iterator[Labelled]:
        """Each statement as (head, relation, tail, qualifiers), by label."""
        arrays = Arrays(*(tensor.numpy(force=True) for tensor in vars(self.statements).values()))
        return arrays.labelled(self.entity_id_to_label, self.relation_id_to_label)

    def json_lines(self) -> Iterator[bytes]:
        """Each statement as a line of the native format."""
        return map(native_line, self.labelled())

    def to_json_lines(self, path: str | PathLike[str]) -> None:
        """Write the native format, gzipped if the name ends in `.gz`."""
        require_not_input([Path(path)], [self.metadata.get("path")])
        with replacing(Path(path), binary=True) as file:
            write_native(file, self.labelled(), Path(path))

    def with_statements(
        self, statements: Statements, metadata: Mapping[str, Any] | None = None, inverse: bool | None = None
    ) -> Self:
        """Other statements over the same vocabulary, which is shared and not copied."""
        inverse = self.create_inverse_triples if inverse is None else inverse
        other = object.__new__(type(self))
        other.entity_labeling, other.relation_labeling = self.entity_labeling, self.relation_labeling
        metadata = self.metadata if metadata is None else metadata
        CoreTriplesFactory.__init__(
            other, statements.triples[:], self.num_entities, self.real_num_relations, inverse, metadata
        )
        other.statements = Statements(other.mapped_triples, statements.offsets, statements.qualifiers)
        owners.register(other)
        return other

    def take(self, rows: Tensor | np.ndarray | Sequence[int]) -> Self:
        """The statements at some row numbers, or under a mask."""
        return self.with_statements(self.statements.take(torch.as_tensor(rows)))

    def without_qualifiers(self) -> Self:
        """The distinct main triples, for a model that cannot read qualifiers."""
        firsts = group(triple_keys(self.mapped_triples))[0]
        return self.with_statements(Statements.from_triples(self.mapped_triples[firsts]))

    def split(  # type: ignore[override]
        self, ratios: float | Sequence[float] = 0.8, *, random_state: int | torch.Generator | None = 0
    ) -> list[Self]:
        """The first part holds every entity and relation. No main triple is in two parts, or apart from its mirror."""
        parts = split_rows(self.statements, normalize_ratios(ratios), ensure_torch_random_state(random_state))
        return [
            self.with_statements(self.statements.take(rows), inverse=None if i == 0 else False)
            for i, rows in enumerate(parts)
        ]

    def clone_and_exchange_triples(
        self,
        mapped_triples: Tensor,
        extra_metadata: dict[str, Any] | None = None,
        keep_metadata: bool = True,
        create_inverse_triples: bool | None = None,
    ) -> Self:
        """A factory for some of these rows, with their qualifiers. Where the triples leave open which, use `take`."""
        statements = Statements.from_triples(mapped_triples)
        if self.has_qualifiers:
            statements = self.statements.take(self._rows_of(mapped_triples))
        metadata = {**(extra_metadata or {}), **(self.metadata if keep_metadata else {})}
        return self.with_statements(statements, metadata, create_inverse_triples)

    def _rows_of(self, triples: Tensor) -> Tensor:
        ours, our_order = triple_keys(self.mapped_triples).sort(stable=True)
        theirs, their_order = triple_keys(triples).sort(stable=True)
        starts, their_starts = torch.searchsorted(ours, theirs), torch.searchsorted(theirs, theirs)
        copies = torch.searchsorted(ours, theirs, right=True) - starts
        complete = copies == torch.searchsorted(theirs, theirs, right=True) - their_starts
        rows = our_order[(starts + (torch.arange(len(theirs)) - their_starts) * complete).clamp_max(len(ours) - 1)]
        rows = rows[their_order.argsort()]
        reordered = (copies > 1).any() and (rows.diff() < 0).any()
        if reordered or not (complete | (copies == 1)).all():
            raise InputError(
                "These triples do not tell which qualifiers are theirs: some are new, or shared by several statements. "
                "Select statements with take(rows)."
            )
        return rows

    def merge(self, *others: TriplesFactory) -> Self:
        owners.require_same_vocabulary(self, *others)
        return self.with_statements(Statements.cat([self.statements, *map(owners.statements_of, others)]))

    def make_condenser(self, entities: bool = True, relations: bool = False) -> TripleCondenser:
        used = self.statements
        return TripleCondenser(Condenser.make(used.entities, entities), Condenser.make(used.relations, relations))

    def apply_condenser(self, condenser: TripleCondenser) -> Self:
        keys, values = self.statements.qualifiers.unbind(1)
        qualifiers = torch.stack([condenser.relations(keys), condenser.entities(values)], dim=1)
        return type(self)(
            Statements(condenser(self.mapped_triples), self.statements.offsets, qualifiers),
            condenser.entities.apply_to_map(self.entity_id_to_label),
            condenser.relations.apply_to_map(self.relation_id_to_label),
            self.create_inverse_triples,
            self.metadata,
        )

    def with_labels(self, entity_to_id: Mapping[str, int], relation_to_id: Mapping[str, int]) -> Self:
        return type(self)(self.statements, entity_to_id, relation_to_id, self.create_inverse_triples, self.metadata)

    def to_core_triples_factory(self) -> CoreTriplesFactory:
        self._refuse_qualifiers("A CoreTriplesFactory")
        return super().to_core_triples_factory()

    def _add_inverse_triples_if_necessary(self, mapped_triples: Tensor) -> Tensor:
        # PyKEEN's own loops all take their triples through this method.
        self._refuse_qualifiers("This training loop", 'Pass model="HyTransformer" and training_loop="hyper". ')
        return super()._add_inverse_triples_if_necessary(mapped_triples)

    def _refuse_qualifiers(self, what: str, advice: str = "") -> None:
        if self.has_qualifiers:
            raise InputError(f"{what} cannot carry qualifiers. {advice}{owners.HOW_TO_DROP_QUALIFIERS}")

    def to_path_binary(self, path: Any) -> Path:
        """Save to a folder, as ids in safetensors and labels in JSON. Plain triples also get PyKEEN's own files."""
        path = Path(path).expanduser()
        path.mkdir(parents=True, exist_ok=True)
        if self.has_qualifiers:
            torch.save(_OnlyWithQualifiers(), path / self.base_file_name)
        else:
            super().to_path_binary(path)
        tensors = {name: tensor.contiguous() for name, tensor in vars(owners.statements_of(self)).items()}
        safetensors.torch.save_file(tensors, path / "statements.safetensors")
        labels = {name: getattr(self, name) for name in ("entity_to_id", "relation_to_id", "create_inverse_triples")}
        (path / "labels.json").write_text(json.dumps(describe(labels | {"metadata": self.metadata})))
        return path

    @classmethod
    def from_path_binary(cls, path: Any) -> Self:
        """Load what `to_path_binary` saved, be it this class's or PyKEEN's."""
        path = Path(path).expanduser()
        if not (path / "labels.json").exists():
            return cls.of(TriplesFactory.from_path_binary(path))
        statements = Statements(**safetensors.torch.load((path / "statements.safetensors").read_bytes()))
        return cls(statements, **json.loads((path / "labels.json").read_text()))

    def __setstate__(self, state: dict[str, Any]) -> None:
        """A copy gets a tensor object of its own, by which evaluators find it."""
        vars(self).update(state)
        statements = owners.statements_of(self)
        self.mapped_triples = statements.triples[:]
        self.statements = Statements(self.mapped_triples, statements.offsets, statements.qualifiers)
        owners.register(self)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, TriplesFactory) or not super().__eq__(other):
            return False
        theirs = owners.statements_of(other)
        return self.statements.offsets.equal(theirs.offsets) and self.statements.qualifiers.equal(theirs.qualifiers)

    def iter_extra_repr(self) -> Iterator[str]:
        yield from super().iter_extra_repr()
        yield f"num_qualifiers={len(self.statements.qualifiers)}"
