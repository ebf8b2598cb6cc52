"""The `default` preset. It looks at the size and shape of the data, never at its name."""

import inspect
import math
from typing import Any

from ..data.splits import Splits
from ..hrs.models import DistMultHRS, HRSModel, TransEHRS, TransHHRS
from ..transformer.model import HyTransformer
from .merging import merged

#: Above this many entities, narrower vectors keep the tables within a few gigabytes.
_LARGE = 300_000


def default_model(splits: Splits) -> type:
    return HyTransformer if any(facts.has_qualifiers for facts in splits.facts) else DistMultHRS


def default_recipe(model: type, splits: Splits, epochs: int | None) -> dict[str, Any]:
    """A softmax over shared candidates, with AdamW on the rows in use and a rate that falls to zero."""
    training = splits.training
    queries = 2 * training.num_triples + len(training.statements.qualifiers)
    batch_size = 2048 if queries > 4_000_000 else min(512, max(32, 2 ** round(math.log2(queries / 50))))
    epochs = epochs or min(100, max(3, round(14 * (500_000 / queries) ** 0.45)))
    shared = {
        "loss": "crossentropy",
        "optimizer": "adamw",
        "optimizer_kwargs": {"betas": (0.9, 0.98)},
        "training_loop_kwargs": {"num_candidates": 768, "sparse_updates": True, "warmup": 0.05},
        "training_kwargs": {"num_epochs": epochs, "batch_size": batch_size},
    }
    if splits.validation is not None:
        shared |= _validation(splits.validation.num_triples * training.num_entities / queries, epochs)
    if issubclass(model, HyTransformer):
        return merged(shared, _transformer(training.num_entities))
    return merged(shared, _embeddings(model, training.num_entities, training.num_triples))


def _validation(scores_per_query: float, epochs: int) -> dict[str, Any]:
    """Up to 20 measurements, in about a tenth of the time. None stops the run, as the last epochs are usually the best."""
    frequency = min(epochs, max(math.ceil(epochs / 20), round(scores_per_query / 400)))
    return {
        "stopper": "early",
        "stopper_kwargs": {"metric": "mrr", "frequency": frequency, "patience": epochs + 1, "relative_delta": 0.0},
    }


def _transformer(entities: int) -> dict[str, Any]:
    return {
        "model_kwargs": {
            "embedding_dim": 128,
            "hidden_dim": 256,
            "dropout": 0.0,
            "entity_dropout": 0.15,
            "initialization": "small",
            "reciprocal_qualifiers": False,
            "link_limit": 256,
        },
        "optimizer_kwargs": {"lr": 0.004, "weight_decay": 0.01},
        "training_kwargs": {"label_smoothing": 0.3},
    }


def _embeddings(model: type, entities: int, triples: int) -> dict[str, Any]:
    dim = 128 if entities > _LARGE else 256
    recipe: dict[str, Any] = {"create_inverse_triples": True, "optimizer_kwargs": {"lr": 0.01, "weight_decay": 0.01}}
    if not issubclass(model, HRSModel):
        sized = "embedding_dim" in inspect.signature(model).parameters
        return recipe | ({"model_kwargs": {"embedding_dim": min(dim, 128)}} if sized else {})
    recipe["model_kwargs"] = {
        "embedding_dim": dim,
        "initialization": "normal",
        "unit_length": False,
        "penalties": (0, 0, 0),
        "assignment": "best",
        "num_sub_relations": 2,
        "teacher_dim": 64,
    }
    if issubclass(model, TransEHRS | TransHHRS):
        distance = {"scoring_fct_norm": 2, "power_norm": False}
        return merged(recipe, {"model_kwargs": distance, "optimizer_kwargs": {"lr": 0.04, "weight_decay": 0.02}})
    dropout = {"entity_dropout": 0.05, "relation_dropout": 0.05}
    return merged(recipe, {"model_kwargs": dropout, "optimizer_kwargs": {"lr": 0.03, "weight_decay": 0.4}})
