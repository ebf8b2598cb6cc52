"""The `default` preset. It looks at the size and shape of the data, never at its name."""

import inspect
import math
from typing import Any

import torch

from ..bridge.hrs import DistMultHRS, HRSModel, TransEHRS, TransHHRS
from ..bridge.splits import Splits, overlap
from ..bridge.transformer import HyTransformer
from ..engine.diffusion import mixing_time
from .merging import merged

#: Above this many entities, narrower vectors keep the tables within a few gigabytes.
_LARGE = 300_000
_SMALL = 2000


def default_model(splits: Splits) -> type:
    return HyTransformer if any(facts.has_qualifiers for facts in splits.facts) else DistMultHRS


def default_recipe(model: type, splits: Splits, epochs: int | None) -> dict[str, Any]:
    """A softmax over shared candidates, with AdamW on the rows in use and a rate that falls to zero."""
    training, transformer = splits.training, issubclass(model, HyTransformer)
    queries = 2 * training.num_triples + len(training.statements.qualifiers)
    largest_batch = 1024 if transformer else 512  # a query's cost grows with its batch, whose entities are candidates
    batch_size = min(largest_batch, max(32, 2 ** round(math.log2(queries / 50))))
    own = {} if transformer else _embeddings(model, splits)
    # Long training would wear away a start that already holds the graph's shape.
    usual = 23 if transformer else 4 if "diffusion" in own.get("training_loop_kwargs", ()) else 9
    epochs = epochs or min(60, max(3, round(usual * (500_000 / queries) ** 0.4)))
    shared = {
        "loss": "crossentropy",
        "optimizer": "adamw",
        "optimizer_kwargs": {"betas": (0.9, 0.98)},
        "training_loop_kwargs": {
            "num_candidates": 2048 if transformer else 512,
            "sparse_updates": True,
            "warmup": 0.05,
        },
        "training_kwargs": {"num_epochs": epochs, "batch_size": batch_size},
    }
    if splits.validation is not None:
        shared |= _validation(splits.validation.num_triples * training.num_entities / queries, epochs)
    return merged(shared, _transformer(splits, epochs) if transformer else own)


def _validation(scores_per_query: float, epochs: int) -> dict[str, Any]:
    """Up to 20 measurements, in about a tenth of the time. None ends the run, as the last epochs tend to be best."""
    frequency = min(epochs, max(math.ceil(epochs / 20), round(scores_per_query / 500)))
    settings = {"metric": "mrr", "frequency": frequency, "patience": epochs + 1, "relative_delta": 0.0}
    return {"stopper": "early", "stopper_kwargs": settings}


def _transformer(splits: Splits, epochs: int) -> dict[str, Any]:
    """The longer the run, the more it must be kept from learning its statements by heart."""
    length, repeated = min(1, epochs / 40), 0.0
    if splits.validation is not None:
        repeated = overlap(splits.validation.statements, splits.training.statements)["main_triples"]
        repeated /= splits.validation.num_triples
    return {
        "model_kwargs": {
            "embedding_dim": 128,
            "hidden_dim": 256,
            "num_layers": 1,
            "dropout": 0.0,
            "entity_dropout": 0.2,
            "input_dropout": round(0.25 * length, 2),
            "rare_dropout": 1,
            "initialization": "small",
            "reciprocal_qualifiers": False,
            "shortcut": True,
            "loop_bias": True,
            "link_limit": 256,
            "neighbourhood_dim": 256,
        }
        | ({"repeats": True} if repeated > 0.2 else {}),
        "optimizer_kwargs": {"lr": 0.006, "weight_decay": 0.1},
        "training_kwargs": {"label_smoothing": round(0.2 + 0.3 * length, 2)},
    }


def _redundancy(splits: Splits) -> float:
    """The share of validation triples whose two entities a training triple already joins."""
    if splits.validation is None:
        return 0.0
    ends = (part.mapped_triples[:, ::2].sort().values for part in (splits.validation, splits.training))
    return float(torch.isin(*(pairs[:, 0] << 32 | pairs[:, 1] for pairs in ends)).float().mean())


def _embeddings(model: type, splits: Splits) -> dict[str, Any]:
    """A graph that repeats itself rewards memory, so it gets wider vectors, less weight decay and a slower hierarchy.

    Otherwise, the fewer triples an entity has, the more weight decay it takes.
    """
    entities, redundancy = splits.training.num_entities, _redundancy(splits)
    dim = 128 if entities > _LARGE or entities < _SMALL else 384 if redundancy > 0.5 else 192
    if not issubclass(model, HRSModel):
        sized = {"embedding_dim": 128} if "embedding_dim" in inspect.signature(model.__init__).parameters else {}
        return {"create_inverse_triples": True, "optimizer_kwargs": {"lr": 0.02}, "model_kwargs": sized}
    arguments = {
        "embedding_dim": dim,
        "initialization": "normal",
        "unit_length": False,
        "penalties": (0, 0, 0),
        "loop_bias": True,
        "num_sub_relations": 2,
        "teacher_dim": 64,
    }
    if translation := issubclass(model, TransEHRS | TransHHRS):
        arguments |= {"embedding_dim": min(dim, 192), "assignment": "best", "scoring_fct_norm": 2, "power_norm": True}
        arguments |= {"pace": 0.1, "borrowing": 50} if redundancy > 0.5 else {}
        rate, decay = 0.02, 0.3
    else:
        arguments |= {
            "mirror": True,
            "split_threshold": 20,
            "pace": 0.3,
            "entity_dropout": 0.05,
            "relation_dropout": 0.05,
        }
        rate, decay = 0.04, 0.4
    sparsity = min(3, max(1, 15 * entities / splits.training.num_triples))
    optimizer = {"lr": rate, "weight_decay": round(decay * 0.1**redundancy * sparsity ** (1 - redundancy), 3)}
    recipe = {"create_inverse_triples": True, "model_kwargs": arguments, "optimizer_kwargs": optimizer}
    sparse = sparsity >= 2 and redundancy < 0.5 and entities >= _SMALL
    return merged(recipe, _diffused(splits, translation) if sparse else {})


def _diffused(splits: Splits, translation: bool) -> dict[str, Any]:
    """A graph of long paths, such as a taxonomy, starts from its own shape, which a low rate keeps."""
    steps = mixing_time(splits.training.mapped_triples, splits.training.num_entities, most=64)
    if steps < 32:
        return {}
    optimizer = {"lr": 0.005 if translation else 0.003, "weight_decay": 0.5}
    return {"training_loop_kwargs": {"diffusion": steps}, "optimizer_kwargs": optimizer}
