"""A run's metrics on some statements: overall, broken down, and beside a baseline."""

import logging
import math
from collections.abc import Mapping
from typing import Any

import torch

from ..engine.baseline import frequency_baseline
from ..engine.ranking import rank, summarise
from ..engine.scoring import Ranker
from ..errors import InputError
from ..graph.answers import ImpliedAnswers
from ..graph.statements import Statements
from .predictor import Predictor

logger = logging.getLogger(__name__)


def ranks_of(ranker: Ranker, predictor: Predictor, statements: Statements) -> torch.Tensor:
    """Shape (2, statements): the heads' ranks and the tails'."""
    facts, protocol = [statements, *predictor.run.splits.facts], predictor.run.protocol
    ranker = ranker.without(protocol.excluded(facts, predictor.graph.num_entities))
    examples = protocol.examples(statements)
    return rank(ranker, examples, protocol.known(facts, examples, ranker.device), {}).realistic.view(2, -1)


def own_test(predictor: Predictor, name: str = "This run") -> tuple[Statements, int]:
    """The test statements to measure, and how many the graph has. Only the paper protocol measures those too."""
    if predictor.run.splits.testing is None:
        raise InputError(f"{name} keeps no test data. Give `evaluate` a file to measure on.")
    statements = predictor.run.splits.testing.statements
    stored = predictor.stored.has(statements)
    return statements if stored.all() or predictor.run.protocol.name == "paper" else statements.take(~stored), int(
        stored.sum()
    )


def new_among(predictor: Predictor, statements: Statements) -> tuple[Statements, dict[str, int]]:
    """Those that nothing was fitted on, and how many others there are."""
    stored, validation = predictor.stored.has(statements), predictor.run.splits.validation
    if stored.all():
        raise InputError(
            f"All {len(statements):,} statements are facts that the run has learned, so none can measure it."
        )
    fitted = torch.zeros_like(stored)
    if validation and predictor.run.evidence:
        fitted = ImpliedAnswers(validation.statements).has(statements) & ~stored
    if only_fitted := bool((stored | fitted).all()):
        logger.warning("The evidence was fitted on these validation statements, so only model_only is a fair figure.")
    left_out = stored if only_fitted else stored | fitted
    if left_out.any():
        logger.warning(
            f"{int(left_out.sum()):,} of {len(statements):,} statements are known to the run, and are not measured."
        )
    return statements.take(~left_out), {"known": int(stored.sum()), "validation": int(fitted.sum())}


def evaluate(
    predictor: Predictor, statements: Statements, model_only: Mapping[str, float] | None = None
) -> dict[str, Any]:
    """The model alone is ranked too, unless its figures on these statements are given."""
    ranks = ranks_of(predictor.ranker, predictor, statements)
    baseline = ranks_of(frequency_baseline(predictor.graph), predictor, statements)

    def part(rows: torch.Tensor) -> dict[str, float]:
        return {"statements": len(rows), **summarise(ranks[:, rows])}

    relations, order = statements.triples[:, 1].sort(stable=True)
    ids, counts = relations.unique_consecutive(return_counts=True)
    by_relation = sorted(zip(ids.tolist(), order.split(counts.tolist()), strict=True), key=lambda item: -len(item[1]))
    kinds = {"with": statements.counts > 0, "without": statements.counts == 0}
    return {
        "test": summarise(ranks),
        "model_only": (model_only or _model_only(predictor, statements))
        if predictor.run.evidence
        else summarise(ranks),
        "baseline": summarise(baseline),
        "protocol": predictor.run.protocol.name,
        "statements": len(statements),
        "by_side": {"head": summarise(ranks[0]), "tail": summarise(ranks[1])},
        "by_qualifiers": {name: part(mask.nonzero()[:, 0]) for name, mask in kinds.items() if mask.any()},
        "by_relation": {
            predictor.vocabulary.relation_labels[relation]: part(rows)
            | {"baseline_mrr": summarise(baseline[:, rows])["mrr"]}
            for relation, rows in by_relation
        },
    }


def _model_only(predictor: Predictor, statements: Statements) -> dict[str, float] | None:
    """None where a statement has a label that the model has no vector for."""
    if predictor.run.model is None or predictor.unseen.among(statements).any():
        return None
    ranker, extra = Ranker.of(predictor.model_scores), predictor.graph.num_entities - predictor.model.num_entities

    def padded(queries: Any) -> torch.Tensor:
        return torch.nn.functional.pad(predictor.model_scores(queries), (0, extra), value=-torch.inf)

    return summarise(
        ranks_of(Ranker(padded, ranker.device, ranker.batch_size) if extra else ranker, predictor, statements)
    )


def beats_baseline(metrics: Mapping[str, Any]) -> bool | None:
    """Whether the gain in MRR is more than twice the most that its standard error can be. None without a baseline."""
    if not (metrics.get("test") and metrics.get("baseline")):
        return None
    mrr, count = metrics["test"]["mrr"], metrics.get("measured") or metrics["statements"].get("testing", 1)
    return mrr - metrics["baseline"]["mrr"] > 2 * math.sqrt(mrr * (1 - mrr) / (2 * count))
