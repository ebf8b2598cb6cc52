"""A start in which entities that are close in the graph have like vectors.

Gradient steps pass news along one edge at a time, so in a sparse graph they are slow to find its large-scale shape.
"""

from collections.abc import Iterator
from itertools import islice

import torch
from pykeen.models import Model
from torch import Tensor
from torch.nn import functional

from ..errors import InputError
from ..ops.pairs import pair_sums
from .warm_start import BY_ENTITY

#: `mixing_time` follows this many random values for each entity, until they are worth no more than this many
_PROBE_DIM, _LEAST_DIM = 64, 24


def _averaging(vectors: Tensor, triples: Tensor) -> Iterator[Tensor]:
    """The vectors' directions after each step. This is on the CPU, whose kernel copies no row for each edge."""
    (heads, _, tails), each = triples.cpu().unbind(1), torch.arange(len(vectors))
    edges = torch.cat([heads << 32 | tails, tails << 32 | heads, each << 32 | each]).unique()
    owners, neighbours = edges >> 32, edges & 0xFFFFFFFF
    weights = owners.bincount().float().rsqrt()  # a hub counts for less with each of its neighbours
    weights, vectors = weights[owners] * weights[neighbours], vectors.cpu()
    while True:
        vectors = pair_sums(vectors, neighbours, weights, owners, len(vectors))
        yield functional.normalize(vectors)


def mixing_time(triples: Tensor, entities: int, most: int) -> int:
    """How many steps of `diffuse` the graph takes before random vectors grow too alike to tell entities apart."""
    probe = torch.randn(entities, _PROBE_DIM, generator=torch.Generator().manual_seed(0))
    for steps, vectors in enumerate(islice(_averaging(probe, triples), most)):
        if (vectors.T @ vectors / entities).square().sum() > 1 / _LEAST_DIM:  # the inverse of their effective dimension
            return steps
    return most


@torch.no_grad()
def diffuse(model: Model, triples: Tensor, steps: int) -> None:
    """Average each entity's vector with its neighbours', ``steps`` times. The vectors keep their mean length."""
    count = model.num_entities
    tables = [table for name, table in model.named_parameters() if name.startswith(BY_ENTITY) and len(table) == count]
    if not tables:
        raise InputError(f"diffusion needs a vector for each entity, which {type(model).__name__} does not keep.")
    for table in (table.view(count, -1) for table in tables):
        vectors = next(islice(_averaging(table, triples), steps - 1, None))
        table.copy_(functional.normalize(vectors - vectors.mean(0)) * float(table.norm(dim=1).mean()))
    model.post_parameter_update()
