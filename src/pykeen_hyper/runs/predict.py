"""What a run needs to answer queries, built when it is first used."""

import logging
from functools import cached_property

import numpy as np
import pandas as pd
import torch
from pykeen.models import Model

from ..bridge.splits import Splits
from ..engine.protocol import Protocol
from ..engine.scoring import ModelScores, Ranker
from ..engine.top import top_answers
from ..graph.answers import ImpliedAnswers
from ..graph.graph import Graph
from ..graph.queries import QUALIFIER, Queries
from ..graph.statements import Statements
from ..graph.vocabulary import Vocabulary
from .labels import Encoded

logger = logging.getLogger(__name__)


class Predictor:
    """Heads and tails are ranked under the run's protocol, so that predictions are what its metrics measured."""

    def __init__(self, model: Model, splits: Splits, protocol: Protocol) -> None:
        self.model, self.splits, self.protocol, training = model, splits, protocol, splits.training
        self.vocabulary = Vocabulary(training.entity_to_id, training.relation_to_id)
        self.graph = Graph(training.statements, training.num_entities, training.real_num_relations)

    @cached_property
    def facts(self) -> Statements:
        return Statements.cat(self.splits.facts)

    @cached_property
    def known(self) -> ImpliedAnswers:
        return ImpliedAnswers(self.facts.to(self.model.device))

    @cached_property
    def model_scores(self) -> ModelScores:
        return ModelScores(self.model, self.graph)

    @cached_property
    def ranker(self) -> Ranker:
        """Over all entities."""
        return Ranker.of(self.model_scores)

    @cached_property
    def _main_ranker(self) -> Ranker:
        return self.ranker.without(self.protocol.excluded(self.facts, self.graph.num_entities))

    def answers(self, asked: Encoded, *, top: int | None, hide_known: bool) -> pd.DataFrame:
        """A row for each answer: its query's number, its rank, the entity, the score, and whether it is known."""
        queries, tables = Queries.of(asked.statements, asked.slots), []
        is_main, count = queries.slots < QUALIFIER, min(top or self.graph.num_entities, self.graph.num_entities)
        main = queries[is_main]
        cut = main.statements.cut(self.protocol.max_qualifiers)
        if len(cut.qualifiers) < len(main.statements.qualifiers):
            logger.warning("This run's protocol reads only the first %d qualifiers.", self.protocol.max_qualifiers)
        for ranker, part, numbers in (
            (self._main_ranker, Queries.of(cut, main.slots), asked.rows[is_main]),
            (self.ranker, queries[~is_main], asked.rows[~is_main]),
        ):
            entities, scores, known = top_answers(ranker, part, self.known, count, hide_known=hide_known)
            rows, places = (scores > -torch.inf).nonzero().unbind(1)
            columns: dict[str, np.ndarray] = {
                "query": numbers[rows].numpy(),
                "rank": places.numpy() + 1,
                "entity": self.vocabulary.entity_labels[entities[rows, places].numpy()],
                "score": scores[rows, places].numpy(),
                "known": known[rows, places].numpy(),
            }
            tables.append(
                pd.DataFrame({name: pd.Series(values, dtype=values.dtype) for name, values in columns.items()})
            )
        return pd.concat(tables).sort_values("query", kind="stable", ignore_index=True)
