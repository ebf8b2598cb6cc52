"""What can be had without learning."""

import torch
from torch import Tensor

from ..graph.graph import Graph
from ..graph.queries import Queries
from ..graph.statements import expand
from ..ops.allocator import take_rows
from .scoring import Ranker, batch_size_for


def frequency_baseline(graph: Graph) -> Ranker:
    """Ranks entities by how often they fill the asked place of the relation, then by how often they occur."""
    heads, relations, tails = graph.statements.triples.unbind(1)
    pairs, counts = torch.cat([(2 * relations + 1) << 32 | heads, 2 * relations << 32 | tails]).unique(
        return_counts=True
    )
    overall = (heads.bincount(minlength=graph.num_entities) + tails.bincount(minlength=graph.num_entities)).log1p()
    overall /= overall.max() + 1

    def scores(queries: Queries) -> Tensor:
        asked, rows = (2 * queries.triples[:, 1] + queries.flipped).unique(return_inverse=True)
        starts = torch.searchsorted(pairs, asked << 32)
        owners, found = expand(starts, torch.searchsorted(pairs, (asked + 1) << 32) - starts)
        table = overall.repeat(len(asked), 1)
        table[owners, pairs[found] & 0xFFFFFFFF] += counts[found]
        return take_rows(table, rows)

    return Ranker(scores, pairs.device, batch_size_for(graph.num_entities, pairs.device))
