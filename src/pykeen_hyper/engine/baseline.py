"""What can be had without learning."""

from typing import Any

import torch
from torch import Tensor, nn

from ..graph.queries import HEAD, Queries
from ..graph.statements import Statements, expand
from ..models.scorer import Lookup, Probe
from ..models.stock import TripleScorer


def _places(queries: Queries) -> Tensor:
    return 2 * queries.triples[:, 1] + (queries.slots == HEAD)


class _FrequencyScorer(TripleScorer):
    model: Any

    def encode(self, queries: Queries, lookup: Lookup) -> Probe:
        model = self.model
        places, rows = _places(queries).unique(return_inverse=True)
        starts = torch.searchsorted(model.pairs, places << 32)
        owners, found = expand(starts, torch.searchsorted(model.pairs, (places + 1) << 32) - starts)
        scores = model.overall.repeat(len(places), 1)
        scores[owners, model.pairs[found] & 0xFFFFFFFF] += model.counts[found]
        return lambda candidates: scores.index_select(1, candidates.ids).index_select(0, rows)


class FrequencyBaseline(nn.Module):
    """Ranks entities by how often they fill the asked place of the relation, then by how often they occur."""

    scorer_class = _FrequencyScorer
    predict_with_sigmoid = False

    def __init__(self, training: Statements, entities: int) -> None:
        super().__init__()
        queries = Queries.every(training)
        self.pairs, self.counts = (_places(queries) << 32 | queries.answers).unique(return_counts=True)
        overall = queries.answers.bincount(minlength=entities).log1p()
        self.overall, self.num_entities, self.device = overall / (overall.max() + 1), entities, training.triples.device
