"""What a run needs to answer queries. Each part is built when it is first used."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import torch
from pykeen.models import Model
from pykeen.triples import CoreTriplesFactory
from torch import Tensor
from torch.nn import functional

from ..bridge.factory import StatementFactory
from ..bridge.splits import Splits
from ..engine.protocol import Protocol
from ..engine.scoring import ModelScores, Ranker
from ..errors import InputError
from ..evidence.evidence import Evidence
from ..evidence.features import Describer, Prior, batch_size_of
from ..evidence.gaps import AnswerCounts
from ..evidence.scores import Mixed, Scores, Unseen
from ..graph.answers import ImpliedAnswers
from ..graph.graph import Graph
from ..graph.queries import QUALIFIER, Queries
from ..graph.statements import Statements
from ..graph.vocabulary import Vocabulary
from ..models.scorer import reads_qualifiers
from ..reading.sources import Source
from .labels import Encoded, encode, id_of, like_training, rows_of
from .names import Names

logger = logging.getLogger(__name__)

CPU = torch.device("cpu")


@dataclass(eq=False)
class RunParts:
    """All that a run folder holds. `Run` says what each is."""

    model: Model | None
    splits: Splits
    protocol: Protocol
    settings: dict[str, Any]
    metrics: dict[str, Any]
    evidence: Evidence | None = None
    added: int = 0
    names: Mapping[str, str] = field(default_factory=dict)


class Predictor:
    def __init__(self, run: RunParts) -> None:
        self.run, training = run, run.splits.training
        self.vocabulary = Vocabulary(training.entity_to_id, training.relation_to_id)
        self.graph = run.splits.graph
        self.names = Names(run.names, self.vocabulary)

    @cached_property
    def facts(self) -> Statements:
        """Those of all splits."""
        return Statements.cat(self.run.splits.facts)

    @cached_property
    def known(self) -> ImpliedAnswers:
        return ImpliedAnswers(self.facts.to(self.ranker.device))

    @cached_property
    def stored(self) -> ImpliedAnswers:
        """The answers that the graph has, which leaves out the held-out ones."""
        return ImpliedAnswers(self.graph.statements)

    @cached_property
    def answer_counts(self) -> AnswerCounts:
        return AnswerCounts(self.graph.statements)

    @property
    def model(self) -> Model:
        if self.run.model is None:
            raise InputError("This run has no model, since its graph was replaced. Train one with --init-from.")
        return self.run.model

    @cached_property
    def model_graph(self) -> Graph:
        """What the model was trained on."""
        if not self.run.added:
            return self.graph
        learned = self.graph.statements.take(slice(len(self.graph) - self.run.added))
        return Graph(learned, self.model.num_entities, self.model.num_real_relations, self.graph.mirrors)

    @cached_property
    def unseen(self) -> Unseen:
        if self.run.model is None:
            return Unseen(torch.ones(self.graph.num_entities, dtype=torch.bool), 0)
        earlier = functional.pad(self.model_graph.mentions, (0, self.graph.num_entities - self.model.num_entities))
        return Unseen((earlier == 0) & (self.graph.mentions > 0), self.model.num_real_relations)

    @cached_property
    def model_scores(self) -> ModelScores:
        return ModelScores(self.model, self.model_graph)

    @property
    def reads_qualifiers(self) -> bool:
        if self.run.model is None:
            return self.run.evidence.qualified if self.run.evidence else self.graph.statements.has_qualifiers
        return reads_qualifiers(self.model)

    @property
    def predicts_values(self) -> bool:
        return self.run.model is None or bool(self.model_scores.scorer.qualifier_copies)

    @cached_property
    def model_prior(self) -> Prior:
        def scores(queries: Queries) -> Tensor:
            if queries.barred is not None:
                queries = replace(queries, barred=queries.barred.where(queries.barred < len(self.model_graph), -1))
            return self.model_scores(queries.to(self.model.device))

        vectors = self.model_scores.vectors.float()
        return Prior(scores, vectors if vectors.shape[1] else vectors.new_zeros(len(vectors), 1))

    @property
    def evidence(self) -> Evidence:
        assert self.run.evidence is not None
        return self.run.evidence

    @cached_property
    def describe(self) -> Describer:
        return Describer(self.graph, self.evidence.rules, self.evidence.fits, qualified=self.evidence.qualified)

    @cached_property
    def alone(self) -> Scores:
        """From the graph, without the model."""
        return Scores(self.describe, Prior(self.describe.popularity), self.evidence.alone)

    @cached_property
    def joint(self) -> Scores:
        return Scores(self.describe, replace(self.model_prior, scale=self.evidence.scale), self.evidence.joint)

    @cached_property
    def ranker(self) -> Ranker:
        """Over all entities, and with evidence if the run has it."""
        if self.run.evidence is None:
            return Ranker.of(self.model_scores)
        size = batch_size_of(self.graph)
        if self.run.model is None:
            return Ranker(self.alone, CPU, size)
        if self.unseen.entities.any() or self.unseen.first_relation < self.graph.num_relations:
            return Ranker(Mixed(self.alone, self.joint, self.unseen), CPU, size)
        return Ranker(self.joint, self.model.device, size)

    def rows(self, source: Source, options: Mapping[str, Any]) -> list[list[str]]:
        return rows_of(source, self.run.settings, options, self.run.splits.training)

    def relation_id(self, label: str) -> int:
        return id_of(self.names.label(label, relation=True), self.vocabulary.relations, "relation")

    def entity_id(self, label: str) -> int:
        return id_of(self.names.label(label), self.vocabulary.entities, "entity")

    def encode(self, rows: Iterable[Sequence[Any]], *, queries: bool = False) -> Encoded:
        ambiguous: dict[int, str] = {}

        def labelled(number: int, row: Sequence[Any]) -> Sequence[Any]:
            try:
                return [self.names.label(text, relation=bool(place % 2)) for place, text in enumerate(row)]
            except InputError as error:
                ambiguous[number] = str(error)
                return row

        rows = (labelled(*item) for item in enumerate(rows)) if self.run.names else rows
        asked = encode(rows, self.run.splits.training, queries=queries, qualifiers=self.reads_qualifiers)
        if (asked.slots >= QUALIFIER).any() and not self.predicts_values:
            raise InputError(
                "This model was trained without the auxiliary task, so it cannot predict qualifier values."
            )
        return asked._replace(errors={number: ambiguous.get(number, text) for number, text in asked.errors.items()})

    def statements(self, source: Source | StatementFactory, options: Mapping[str, Any]) -> tuple[Statements, int]:
        """The distinct statements that the run can score, and how many others there are."""
        if not isinstance(source, CoreTriplesFactory):
            source = StatementFactory.from_labeled_triples(self.rows(source, options), header=False)
        factory = like_training(source, self.run.settings)
        found = self.encode(
            [*main, *(label for pair in pairs for label in pair)] for *main, pairs in factory.labelled()
        )
        if not len(found.statements):
            raise InputError(f"None of the statements can be scored. The first: {found.errors[0]}")
        note_faults(found, factory.num_triples, "statements")
        return found.statements, len(found.errors)


def note_faults(found: Encoded, total: int, what: str) -> None:
    for faults, fate in ((found.errors, "cannot be scored"), (found.ignored, "were scored without a qualifier")):
        if faults:
            logger.warning(f"{len(faults):,} of {total:,} {what} {fate}. The first: %s", next(iter(faults.values())))
