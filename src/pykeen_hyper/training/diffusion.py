"""A start in which entities that are close in the graph have like vectors.

Gradient steps pass news along one edge at a time, so in a sparse graph they are slow to find its large-scale shape.
"""

import torch
from pykeen.models import Model
from torch import Tensor
from torch.nn import functional

from ..errors import InputError
from ..ops.pairs import pair_sums
from .warm_start import BY_ENTITY


@torch.no_grad()
def diffuse(model: Model, triples: Tensor, steps: int) -> None:
    """Average each entity's vector with its neighbours', ``steps`` times. The vectors keep their mean length."""
    count = model.num_entities
    tables = [table for name, table in model.named_parameters() if name.startswith(BY_ENTITY) and len(table) == count]
    if not tables:
        raise InputError(f"diffusion needs a vector for each entity, which {type(model).__name__} does not keep.")
    heads, _, tails = triples.cpu().unbind(1)
    each = torch.arange(count)
    edges = torch.cat([heads << 32 | tails, tails << 32 | heads, each << 32 | each]).unique()
    owners, neighbours = edges >> 32, edges & 0xFFFFFFFF
    weights = owners.bincount().float().rsqrt()  # a hub counts for less with each of its neighbours
    weights = weights[owners] * weights[neighbours]
    for table in tables:
        vectors = table.view(count, -1).cpu()  # its kernel needs no copy of a row for each edge
        length = vectors.norm(dim=1).mean()
        for _ in range(steps):
            vectors = pair_sums(vectors, neighbours, weights, owners, count)
        vectors = functional.normalize(vectors)
        table.copy_((functional.normalize(vectors - vectors.mean(0)) * length).view_as(table))
    model.post_parameter_update()
