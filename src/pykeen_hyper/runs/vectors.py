"""A run's entity vectors."""

import pandas as pd
import torch
from pykeen.models import ERModel
from torch import Tensor
from torch.nn import functional

from ..engine.scoring import ModelScores
from ..errors import InputError
from ..models.forms import as_real
from .predictor import Predictor


@torch.no_grad()
def entity_vectors(scores: ModelScores) -> Tensor:
    """The vectors that the model scores with. A complex one is its real and imaginary parts in turn."""
    if scores.vectors.shape[1]:
        return scores.vectors
    if not isinstance(scores.model, ERModel) or not scores.model.entity_representations:
        raise InputError(f"{type(scores.model).__name__} has no entity vectors.")
    return as_real(scores.model.entity_representations[0]()).flatten(1)


def neighbours(predictor: Predictor, entity: str, top: int) -> pd.DataFrame:
    """The nearest other entities by cosine, among those that have a vector."""
    number, vectors = predictor.entity_id(entity), entity_vectors(predictor.model_scores)
    if predictor.unseen.entities[number]:
        raise InputError(f"{entity!r} was added after training, so it has no vector. Train on with --init-from.")
    similarities = vectors @ functional.normalize(vectors[number], dim=0) / vectors.norm(dim=1).clamp_min(1e-12)
    similarities[number] = -torch.inf
    values, ids = (part.cpu().numpy() for part in similarities.topk(min(top, len(vectors) - 1)))
    return pd.DataFrame({"entity": predictor.vocabulary.entity_labels[ids], "similarity": values})
