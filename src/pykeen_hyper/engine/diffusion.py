"""A start in which entities that are close in the graph have like vectors.

A gradient step passes information along one edge, so training is slow to find the overall shape of a sparse graph.
"""

from collections.abc import Iterator
from itertools import islice

import torch
from torch import Tensor
from torch.nn import functional

from ..errors import InputError
from ..models.scorer import Scorer
from ..ops.pairs import pair_sums

#: `mixing_time` follows this many random values for each entity, until they are worth no more than this many
_PROBE_DIM, _LEAST_DIM = 64, 24


def _averaging(vectors: Tensor, triples: Tensor) -> Iterator[Tensor]:
    """The vectors after each step. This is on the CPU, whose kernel copies no row for each edge."""
    (heads, _, tails), each = triples.cpu().unbind(1), torch.arange(len(vectors))
    edges = torch.cat([heads << 32 | tails, tails << 32 | heads, each << 32 | each]).unique()
    owners, neighbours = edges >> 32, edges & 0xFFFFFFFF
    weights = owners.bincount().float().rsqrt()  # a hub counts for less with each of its neighbours
    weights, vectors = weights[owners] * weights[neighbours], vectors.cpu()
    while True:
        vectors = pair_sums(vectors, neighbours, weights, owners, len(vectors))
        yield vectors


def mixing_time(triples: Tensor, entities: int, most: int) -> int:
    """How many steps of `diffuse` the graph takes before random vectors grow too alike to tell entities apart."""
    probe = torch.randn(entities, _PROBE_DIM, generator=torch.Generator().manual_seed(0))
    for steps, vectors in enumerate(map(functional.normalize, islice(_averaging(probe, triples), most))):
        if (vectors.T @ vectors / entities).square().sum() > 1 / _LEAST_DIM:  # the inverse of their effective dimension
            return steps
    return most


@torch.no_grad()
def diffuse(scorer: Scorer, steps: int) -> None:
    """Average each entity's vector with its neighbours', ``steps`` times. The vectors keep their mean length."""
    model, tables, triples = scorer.model, scorer.entity_tables(), scorer.graph.statements.triples
    if not tables:
        raise InputError(f"diffusion needs a vector for each entity, which {type(model).__name__} does not keep.")
    for table in (table.view(len(table), -1) for table in tables):
        vectors = functional.normalize(next(islice(_averaging(table, triples), steps - 1, None)))
        table.copy_(functional.normalize(vectors - vectors.mean(0)) * float(table.norm(dim=1).mean()))
    model.post_parameter_update()
