"""A run that knows more facts, or another graph, with no training."""

import logging
from dataclasses import replace
from typing import Any

import torch

from ..bridge.factory import StatementFactory
from ..bridge.owners import renumbered
from ..bridge.splits import Splits
from ..errors import InputError
from ..graph.keys import statement_keys
from ..graph.statements import Statements
from .predictor import Predictor

logger = logging.getLogger(__name__)


def grown(predictor: Predictor, given: StatementFactory, *, replacing: bool) -> dict[str, Any]:
    """The parts of the run that change."""
    run, old = predictor.run, predictor.vocabulary
    if given.has_qualifiers and not predictor.reads_qualifiers:
        raise InputError("This run cannot read qualifiers. Leave them out, or train HyTransformer on all the facts.")
    if replacing and old.relations.keys().isdisjoint(given.relation_to_id):
        raise InputError("The other graph shares no relation with the run, so nothing that was learned applies to it.")
    vocabulary = (replace(old, entities={}) if replacing else old).extended(given.entity_to_id, given.relation_to_id)
    facts = renumbered(given, vocabulary)
    new = facts if replacing else facts.take(predictor.graph.find(facts) < 0)
    training = StatementFactory(
        new if replacing else Statements.cat([predictor.graph.statements, new]),
        vocabulary.entities,
        vocabulary.relations,
        run.splits.training.create_inverse_triples and not replacing,
    )
    held_out = (
        {} if replacing else {name: part.statements for name, part in run.splits.named().items() if name != "training"}
    )
    keys = statement_keys(new)
    splits = Splits(training, mirrors=run.splits.mirrors).with_parts(
        **{name: part.take(~torch.isin(statement_keys(part), keys)) for name, part in held_out.items()}
    )
    if relations := vocabulary.relation_labels[predictor.graph.num_relations :].tolist():
        uses = int((new.relations >= predictor.graph.num_relations).sum())
        logger.warning(
            f"New relations, such as %r: {len(relations):,}. Uses of them: {uses:,}. Their facts are kept, but "
            "no rule knows them: answers rest on similar entities and popularity until you train with --init-from.",
            relations[0],
        )
    counts = {
        "statements": len(new),
        "already_stored": len(facts) - len(new),
        "entities": len(vocabulary.entities) - (0 if replacing else len(old.entities)),
        "relations": len(relations),
    }
    sizes = {name: part.num_triples for name, part in splits.named().items()}
    labels = {*vocabulary.entities, *vocabulary.relations} if run.names else ()
    return {
        "model": None if replacing else run.model,
        "splits": splits,
        "added": len(new) + (0 if replacing else run.added),
        "names": {label: name for label, name in run.names.items() if label in labels},
        "metrics": run.metrics
        | {"measured_before": "replace" if replacing else "add", "added": counts, "statements": sizes},
    }
