"""A model's metrics on some statements: overall, broken down, and beside a baseline."""

from typing import Any

import torch

from ..bridge.owners import graph_of
from ..bridge.splits import Splits
from ..engine.baseline import frequency_baseline
from ..engine.protocol import Protocol
from ..engine.ranking import rank, summarise
from ..engine.scoring import Ranker
from ..graph.statements import Statements


def _ranks(ranker: Ranker, splits: Splits, protocol: Protocol, statements: Statements, progress: bool) -> torch.Tensor:
    """Shape (2, statements): the heads' ranks and the tails'."""
    facts = Statements.cat([statements, *splits.facts]).to(ranker.device)
    ranker = ranker.without(protocol.excluded(facts, splits.training.num_entities))
    ranks = rank(ranker, protocol.examples(statements), protocol.known(facts), {} if progress else None)
    return ranks.realistic.view(2, -1)


def baseline_metrics(splits: Splits, protocol: Protocol, statements: Statements) -> dict[str, float]:
    return summarise(_ranks(frequency_baseline(graph_of(splits.training)), splits, protocol, statements, False))


def evaluate(ranker: Ranker, splits: Splits, protocol: Protocol, statements: Statements) -> dict[str, Any]:
    ranks, labels = _ranks(ranker, splits, protocol, statements, progress=True), splits.training.relation_id_to_label

    def part(rows: torch.Tensor) -> dict[str, float]:
        return {"statements": len(rows), **summarise(ranks[:, rows])}

    relations, order = statements.triples[:, 1].sort(stable=True)
    ids, counts = relations.unique_consecutive(return_counts=True)
    by_relation = sorted(zip(ids.tolist(), order.split(counts.tolist()), strict=True), key=lambda item: -len(item[1]))
    kinds = {"with": statements.counts > 0, "without": statements.counts == 0}
    return {
        "test": summarise(ranks),
        "baseline": baseline_metrics(splits, protocol, statements),
        "protocol": protocol.name,
        "statements": len(statements),
        "by_side": {"head": summarise(ranks[0]), "tail": summarise(ranks[1])},
        "by_qualifiers": {name: part(mask.nonzero()[:, 0]) for name, mask in kinds.items() if mask.any()},
        "by_relation": {labels[relation]: part(rows) for relation, rows in by_relation},
    }
