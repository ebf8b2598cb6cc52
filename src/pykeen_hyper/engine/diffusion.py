"""A start in which entities that are close in the graph have like vectors.

A gradient step passes information along one edge, so training is slow to find the overall shape of a sparse graph.
"""

import torch
from torch import Tensor
from torch.nn import functional

from ..errors import InputError
from ..models.scorer import Scorer
from ..ops.pairs import pair_sums


def _averaged(vectors: Tensor, triples: Tensor, steps: int) -> Tensor:
    """This is on the CPU, whose kernel copies no row for each edge."""
    (heads, _, tails), each = triples.cpu().unbind(1), torch.arange(len(vectors))
    edges = torch.cat([heads << 32 | tails, tails << 32 | heads, each << 32 | each]).unique()
    owners, neighbours = edges >> 32, edges & 0xFFFFFFFF
    weights = owners.bincount().float().rsqrt()  # a hub counts for less with each of its neighbours
    weights, vectors = weights[owners] * weights[neighbours], vectors.cpu()
    for _ in range(steps):
        vectors = pair_sums(vectors, neighbours, weights, owners, len(vectors))
    return vectors


@torch.no_grad()
def diffuse(scorer: Scorer, steps: int) -> None:
    """Average each entity's vector with its neighbours', ``steps`` times. The vectors keep their mean length."""
    model, tables, triples = scorer.model, scorer.entity_tables(), scorer.graph.statements.triples
    if not tables:
        raise InputError(f"diffusion needs a vector for each entity, which {type(model).__name__} does not keep.")
    for table in (table.view(len(table), -1) for table in tables):
        vectors = functional.normalize(_averaged(table, triples, steps))
        table.copy_(functional.normalize(vectors - vectors.mean(0)) * float(table.norm(dim=1).mean()))
    model.post_parameter_update()
