"""The best answers to queries."""

import logging
from functools import cached_property

import numpy as np
import pandas as pd
import torch
from pykeen.models import Model
from torch import Tensor

from ..bridge.splits import Splits
from ..engine.protocol import Protocol
from ..engine.ranking import Ranker, require_finite
from ..graph.answers import AnswerIndex
from ..graph.queries import QUALIFIER, Queries
from ..graph.statements import Statements
from ..ops.allocator import reusing_memory
from ..ops.top import top_scores
from .labels import Encoded

logger = logging.getLogger(__name__)


class Predictor:
    """Heads and tails are ranked under the run's protocol, so that predictions are what its metrics measured."""

    def __init__(self, model: Model, splits: Splits, protocol: Protocol) -> None:
        self.model, self.splits, self.protocol = model, splits, protocol

    @cached_property
    def entity_labels(self) -> np.ndarray:
        labels = self.splits.training.entity_id_to_label
        return np.array([labels.get(i, "") for i in range(self.model.num_entities)], dtype=object)

    @cached_property
    def facts(self) -> Statements:
        return Statements.cat(self.splits.facts).to(self.model.device)

    @cached_property
    def ranker(self) -> Ranker:
        """Over all entities."""
        return Ranker(self.model)

    @cached_property
    def _for_triples(self) -> tuple[Ranker, AnswerIndex]:
        known, candidates = self.protocol.rules(self.facts)
        return self.ranker if candidates is None else Ranker(self.model, candidates), known

    @cached_property
    def _for_qualifiers(self) -> tuple[Ranker, AnswerIndex]:
        return self.ranker, AnswerIndex(Queries.every(self.facts, qualifier_copies=1)[2 * len(self.facts) :])

    def answers(self, asked: Encoded, *, top: int | None, hide_known: bool) -> pd.DataFrame:
        """A row for each answer: its query's number, its rank, the entity, the score, and whether it is known."""
        device, tables = self.model.device, []
        queries = Queries.of(asked.statements.to(device), asked.slots.to(device))
        main = (queries.slots < QUALIFIER).nonzero()[:, 0]
        cut = queries.statements.take(main).cut(self.protocol.max_qualifiers)
        if len(cut.qualifiers) < queries.statements.counts[main].sum():
            logger.warning(
                "This run's protocol reads only the first %d qualifiers of a query.", self.protocol.max_qualifiers
            )
        if len(main):
            tables.append(
                self._table(
                    Queries.of(cut, queries.slots[main]), asked.rows[main.cpu()], *self._for_triples, top, hide_known
                )
            )
        if len(rest := (queries.slots >= QUALIFIER).nonzero()[:, 0]):
            tables.append(self._table(queries[rest], asked.rows[rest.cpu()], *self._for_qualifiers, top, hide_known))
        if not tables:
            return pd.DataFrame(columns=["query", "rank", "entity", "score", "known"])
        return (
            tables[0] if len(tables) == 1 else pd.concat(tables).sort_values("query", kind="stable", ignore_index=True)
        )

    def _table(
        self, queries: Queries, numbers: Tensor, ranker: Ranker, known: AnswerIndex, top: int | None, hide_known: bool
    ) -> pd.DataFrame:
        keys = known.keys(queries)
        firsts, shared = ranker.distinct(queries, keys)
        known_rows, known_entities = known.lookup(keys[firsts])
        known_columns = ranker.candidates.columns(known_entities)
        known_rows, known_columns = known_rows[known_columns >= 0], known_columns[known_columns >= 0]
        shape = (len(firsts), min(top or len(ranker.ids), len(ranker.ids)))
        values, columns = torch.empty(shape, device=keys.device), keys.new_empty(shape)
        with reusing_memory():
            for part in ranker.batches(len(firsts)):
                scores = ranker.scores(queries[firsts[part]])
                if hide_known:
                    seen = slice(*torch.searchsorted(known_rows, keys.new_tensor([part.start, part.stop])).tolist())
                    scores[known_rows[seen] - part.start, known_columns[seen]] = -torch.inf
                values[part], columns[part] = top_scores(scores, shape[1])
        require_finite(values.clamp_min(0))  # a NaN would be at the top, and -inf is a hidden answer
        pairs = torch.arange(len(firsts), device=keys.device)[:, None] << 32 | columns
        is_known = np.isin(pairs.cpu().numpy(), (known_rows << 32 | known_columns).cpu().numpy())
        rows, shown = shared.cpu().numpy(), (values > -torch.inf)[shared].cpu().numpy()
        table = {
            "query": np.broadcast_to(numbers.numpy()[:, None], shown.shape),
            "rank": np.broadcast_to(np.arange(1, shape[1] + 1), shown.shape),
            "entity": self.entity_labels[ranker.ids[columns].cpu().numpy()[rows]],
            "score": values.cpu().numpy()[rows],
            "known": is_known[rows],
        }
        return pd.DataFrame({name: pd.Series(column[shown], dtype=column.dtype) for name, column in table.items()})
