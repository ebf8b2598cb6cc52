"""The `default` preset. It looks at the size and shape of the data, never at its name."""

import inspect
import math
from dataclasses import replace

from ..bridge.hrs import DistMultHRS, HRSModel, TransEHRS, TransHHRS
from ..bridge.splits import Splits
from ..bridge.transformer import HyTransformer
from ..graph.keys import is_among, triple_keys
from .incidental import incidental_share
from .recipe import Component, Recipe

#: Above this many entities, narrower vectors keep the tables within a few gigabytes.
_LARGE = 300_000
_SMALL = 2000
_SMALLEST_BATCH = 32


def default_model(splits: Splits) -> type:
    return HyTransformer if any(facts.has_qualifiers for facts in splits.facts) else DistMultHRS


def default_recipe(model: type, splits: Splits, epochs: int | None) -> Recipe:
    """A softmax over shared candidates, with AdamW on the rows in use and a rate that falls to zero."""
    training, transformer = splits.training, issubclass(model, HyTransformer)
    queries = 2 * training.num_triples + len(training.statements.qualifiers)
    largest_batch = 1024 if transformer else 512  # a query's cost grows with its batch, whose entities are candidates
    recipe = Recipe(
        loss=Component("crossentropy"),
        optimizer=Component("adamw", {"betas": (0.9, 0.98)}),
        batch_size=_batch_size(queries, largest_batch),
        num_candidates=2048 if transformer else 512,
        sparse_updates=True,
        warmup=0.05,
    )
    recipe = recipe if transformer else _embeddings(recipe, model, splits)
    recipe = replace(recipe, num_epochs=epochs or _epochs(queries, *((13, 20) if transformer else (7, 15))))
    if splits.validation is not None:
        recipe = _validated(recipe, splits.validation.num_triples * training.num_entities / queries)
    return _transformer(recipe, splits) if transformer else recipe


def _batch_size(queries: float, largest: int) -> int:
    """A power of two that gives about 50 steps an epoch."""
    return min(largest, max(_SMALLEST_BATCH, 2 ** round(math.log2(queries / 50))))


def _epochs(queries: int, usual: int, most: int) -> int:
    """``usual`` for half a million queries. Only a graph too small for 600 steps gets more than ``most``."""
    least = min(60, math.ceil(600 * _SMALLEST_BATCH / queries))
    return max(3, least, min(most, round(usual * (500_000 / queries) ** 0.3)))


def _validated(recipe: Recipe, scores_per_query: float) -> Recipe:
    """Up to 20 measurements, in about a tenth of the time. None ends the run, as the last epochs tend to be best."""
    epochs = recipe.num_epochs
    frequency = min(epochs, max(math.ceil(epochs / 20), round(scores_per_query / 500)))
    options = {"metric": "mrr", "frequency": frequency, "patience": epochs + 1, "relative_delta": 0.0}
    return replace(recipe, stopper=Component("early", options))


def _transformer(recipe: Recipe, splits: Splits) -> Recipe:
    """Input dropout and label smoothing grow with the number of epochs, against overfitting.

    The more qualifiers are incidental, the more often training drops them, and the fewer it asks for.
    """
    training = splits.training.statements
    if noise := round(incidental_share(training) ** 3, 1):
        share = round(1 - 0.95 * noise, 2)
        queries = 2 * len(training) + share * len(training.qualifiers)
        recipe = replace(
            recipe,
            model=recipe.model.updated(qualifier_dropout=round(0.9 * noise, 2), auxiliary_share=share),
            batch_size=_batch_size(queries, 1024),
        )
    length = min(1, recipe.num_epochs / 40)
    # Training hides from a query what the split hides: its whole main triple, unless validation repeats some.
    repeats = (
        splits.validation is not None
        and is_among(triple_keys(splits.validation.mapped_triples), triple_keys(training.triples)).any()
    )
    model = recipe.model.updated(
        embedding_dim=128,
        hidden_dim=256,
        num_layers=1,
        dropout=0.0,
        entity_dropout=0.2,
        input_dropout=round(0.25 * length, 2),
        rare_dropout=1,
        initialization="small",
        reciprocal_qualifiers=False,
        shortcut=True,
        loop_bias=True,
        link_limit=256,
        neighbourhood_dim=256,
    )
    return replace(
        recipe,
        model=model.updated(repeats=True) if repeats else model,
        optimizer=recipe.optimizer.updated(lr=0.006, weight_decay=0.1),
        label_smoothing=round(0.2 + 0.3 * length, 2),
    )


def _redundancy(splits: Splits) -> float:
    """The share of validation triples whose two entities a training triple already joins."""
    if splits.validation is None:
        return 0.0
    ends = (part.mapped_triples[:, ::2].sort().values for part in (splits.validation, splits.training))
    return int(is_among(*(pairs[:, 0] << 32 | pairs[:, 1] for pairs in ends)).sum()) / splits.validation.num_triples


def _embeddings(recipe: Recipe, kind: type, splits: Splits) -> Recipe:
    """The more validation pairs train already links, the less weight decay, and the slower a translation's hierarchy.

    Weight decay also grows as the number of triples per entity falls.
    """
    entities, redundancy = splits.training.num_entities, _redundancy(splits)
    dim = 128 if entities > _LARGE or entities < _SMALL else 192
    recipe = replace(recipe, create_inverse_triples=True)
    if not issubclass(kind, HRSModel):
        sized = {"embedding_dim": 128} if "embedding_dim" in inspect.signature(kind.__init__).parameters else {}
        return replace(recipe, model=recipe.model.updated(**sized), optimizer=recipe.optimizer.updated(lr=0.02))
    model = recipe.model.updated(
        embedding_dim=dim,
        initialization="normal",
        unit_length=False,
        penalties=(0, 0, 0),
        loop_bias=True,
        num_sub_relations=2,
        teacher_dim=64,
    )
    if issubclass(kind, TransEHRS | TransHHRS):
        model = model.updated(assignment="best", scoring_fct_norm=2, power_norm=True)
        model = model.updated(pace=round(0.1**redundancy, 2), borrowing=round(50 * redundancy) or None)
        rate, decay = 0.02, 0.3
    else:
        model = model.updated(mirror=True, split_threshold=20, pace=0.3, entity_dropout=0.05, relation_dropout=0.05)
        rate, decay = 0.04, 0.4
    sparsity = min(3, max(1, 15 * entities / splits.training.num_triples))
    decay = round(decay * 0.1**redundancy * sparsity ** (1 - redundancy), 3)
    return replace(recipe, model=model, optimizer=recipe.optimizer.updated(lr=rate, weight_decay=decay))
