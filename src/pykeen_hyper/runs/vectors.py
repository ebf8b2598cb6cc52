"""A run's entity vectors."""

import torch
from pykeen.models import ERModel
from torch import Tensor
from torch.nn import functional

from ..engine.scoring import ModelScores
from ..errors import InputError
from ..models.forms import as_real


@torch.no_grad()
def entity_vectors(scores: ModelScores) -> Tensor:
    """The vectors that the model scores with. A complex one is its real and imaginary parts in turn."""
    if scores.vectors.shape[1]:
        return scores.vectors
    if not isinstance(scores.model, ERModel) or not scores.model.entity_representations:
        raise InputError(f"{type(scores.model).__name__} has no entity vectors.")
    return as_real(scores.model.entity_representations[0]()).flatten(1)


def nearest(vectors: Tensor, entity: int, top: int) -> tuple[Tensor, Tensor]:
    """The cosine similarities and ids of the ``top`` other entities."""
    similarities = vectors @ functional.normalize(vectors[entity], dim=0) / vectors.norm(dim=1).clamp_min(1e-12)
    similarities[entity] = -torch.inf
    return similarities.topk(min(top, len(vectors) - 1))
