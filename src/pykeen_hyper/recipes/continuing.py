"""The data and the recipe of a run that starts from an earlier one."""

import logging
import math
from contextlib import suppress
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from ..bridge.factory import StatementFactory
from ..bridge.owners import renumbered
from ..bridge.splits import HELD_OUT, Splits
from ..errors import InputError
from ..graph.keys import is_among, statement_keys
from ..graph.mirrors import families, find_mirrors
from ..graph.splitting import held_out_share
from ..graph.statements import Statements
from ..graph.vocabulary import Vocabulary
from ..settings import model_arguments
from .arguments import class_of
from .recipe import Component, Recipe

logger = logging.getLogger(__name__)


def continued_recipe(recipe: Recipe, earlier: Any, splits: Splits) -> Recipe:
    """With the earlier run's model. The default preset's rate falls with the share of facts that are new."""
    recipe = _with_model_of(recipe, earlier)
    if recipe.preset != "default":
        return recipe
    new = float((~_is_in(splits.training.statements, [earlier.predictor.model_graph.statements])).float().mean())
    rate = recipe.optimizer.options["lr"] * max(0.1, new)
    return replace(recipe, optimizer=recipe.optimizer.updated(lr=round(rate, 6)))


def finishing_recipe(recipe: Recipe, run: Any) -> Recipe:
    """For taking in facts that were held out: a third of the epochs, at half the rate."""
    if "lr" in recipe.optimizer.options:
        recipe = replace(recipe, optimizer=recipe.optimizer.updated(lr=recipe.optimizer.options["lr"] / 2))
    return replace(_with_model_of(recipe, run), num_epochs=math.ceil(recipe.num_epochs / 3))


def _with_model_of(recipe: Recipe, run: Any) -> Recipe:
    model = Component(type(run.model).__name__, model_arguments(run.model, run.settings))
    return replace(recipe, model=model, create_inverse_triples=run.model.use_inverse_triples, diffusion=None)


def require_same_model(recipe: Recipe, earlier: Any) -> None:
    kind, inverse = type(earlier.model), earlier.model.use_inverse_triples
    if class_of("model", recipe.model.kind) is not kind or recipe.create_inverse_triples != inverse:
        raise InputError(
            f"The earlier run is a {kind.__name__} with create_inverse_triples={inverse}, so this one must be too."
        )


def continued_splits(earlier: Splits, added: int, given: Splits, seed: int) -> Splits:
    """The earlier facts, each in the part where it was, and the new ones, of which the usual share is held out.

    The last ``added`` of the earlier training facts were never trained on, and count as new.
    """
    given = _with_ids_of(earlier.training, given)
    trained = torch.arange(earlier.training.num_triples) < earlier.training.num_triples - added
    untrained = earlier.training.statements.take(~trained)
    given = given.with_parts(
        training=Statements.cat([given.training.statements, untrained.take(~_is_in(untrained, given.facts))])
    )
    earlier = earlier.with_parts(training=earlier.training.statements.take(trained))
    parts = _earlier_facts(earlier, given)
    kept = Statements.cat(list(parts.values()))
    new = given.training.statements.take(~_is_in(given.training.statements, [kept]))
    logger.warning("Continuing with %s earlier statements and %s new ones.", f"{len(kept):,}", f"{len(new):,}")
    learned = Statements.cat([earlier.training.statements, parts["training"]])
    pools = [new.triples, learned.triples, *(parts[name].triples for name in given.missing)]
    mirrors = find_mirrors(triples := torch.cat(pools).numpy())

    # A new fact that repeats or mirrors a held-out one is held out with it.
    of_new, of_learned, *of_held_out = torch.from_numpy(families(triples, mirrors)).split(list(map(len, pools)))
    free = torch.ones(len(new), dtype=torch.bool)
    for name, family in zip(given.missing, of_held_out, strict=True):
        follows = free & torch.isin(of_new, family) & ~torch.isin(of_new, of_learned)
        parts[name], free = Statements.cat([parts[name], new.take(follows)]), free & ~follows

    splits = given.with_parts(training=Statements.cat([parts["training"], new.take(free)]))
    count = int(free.sum()) * held_out_share(len(kept) + len(new))
    with suppress(InputError):  # no new fact can be spared
        if count >= 1:
            splits = splits.completed(seed, mirrors=mirrors, learned=learned, share=count / splits.training.num_triples)
    for name in given.missing:
        fresh = [part.statements] if (part := getattr(splits, name)) else []
        splits = splits.with_parts(**{name: Statements.cat([parts[name], *fresh])})
        if false := getattr(earlier, f"false_{name}"):
            splits = splits.with_parts(**{f"false_{name}": false.statements})
    if splits.testing is None:
        raise InputError("The earlier run has no test data, and too few statements are new. Give a test file.")
    return replace(splits, mirrors=torch.from_numpy(mirrors)) if given.missing else splits


def _is_in(statements: Statements, others: list[Statements]) -> Tensor:
    keys = [statement_keys(part) for part in others]
    return is_among(statement_keys(statements), torch.cat([torch.zeros(0, dtype=torch.long), *keys]))


def _earlier_facts(earlier: Splits, given: Splits) -> dict[str, Statements]:
    """The earlier facts that stay, by the part that they go to.

    Data that repeats most of a part is its new version, so the facts that it lacks were deleted. A given validation or
    test file is used as it is, and the earlier facts that it replaces are trained on.
    """
    kept = {name: [given.training.statements.take(torch.arange(0))] for name in ("training", *given.missing)}
    held_out, deleted = [getattr(given, name).statements for name in HELD_OUT if name not in given.missing], 0
    for name, part in earlier.named().items():
        if not name.startswith("false_"):
            repeated = _is_in(part.statements, given.facts)
            stays = repeated if repeated.float().mean() > 0.5 else torch.ones_like(repeated)
            deleted += int((~stays).sum())
            target = "testing" if name == "unmeasured" else name
            stays = stays & ~_is_in(part.statements, held_out)
            kept[target if target in kept else "training"].append(part.statements.take(stays))
    if deleted:
        logger.warning(
            "The data repeats most of the earlier graph, so the %s statements it lacks are dropped.", f"{deleted:,}"
        )
    return {name: Statements.cat(parts) for name, parts in kept.items()}


def _with_ids_of(earlier: StatementFactory, given: Splits) -> Splits:
    """The given splits, over the earlier vocabulary with their new labels appended."""
    old, new = Vocabulary(earlier.entity_to_id, earlier.relation_to_id), given.training
    if old.entities.keys().isdisjoint(new.entity_to_id) and old.relations.keys().isdisjoint(new.relation_to_id):
        raise InputError("The earlier run shares no entity or relation with this data, so it is of another graph.")
    both = old.extended(new.entity_to_id, new.relation_to_id)
    parts = {name: renumbered(part, both) for name, part in given.named().items()}
    training = StatementFactory(parts.pop("training"), both.entities, both.relations, metadata=new.metadata)
    return Splits(training).with_parts(**parts)


def learned_by(earlier: Splits, given: Splits) -> Statements:
    """For version 1 of the split: the triples that the earlier run trained on, in the ids of the given data."""
    triples = renumbered(
        earlier.training, Vocabulary(given.training.entity_to_id, given.training.relation_to_id)
    ).triples
    return Statements.from_triples(triples[(triples >= 0).all(1)])
