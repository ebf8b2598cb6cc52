"""Reasons and rules, as tables and text."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from ..evidence.features import batch_size_of
from ..evidence.reasons import LEAST_CONFIDENCE, paths_to, rule_text
from ..graph.queries import Examples, Queries
from ..graph.statements import Statements
from ..reading.statements import Labelled
from .predictor import Predictor

#: Paths are looked for to a query's first answers only.
_EXPLAINED = 100
_MOST_PATHS = 10


def _labelled(predictor: Predictor, ids: list[int]) -> list[Labelled]:
    training = predictor.run.splits.training
    return list(training.with_statements(training.statements.take(torch.tensor(ids).long()), inverse=False).labelled())


def _each_once(path: list[int]) -> list[int]:
    """A path may take two steps within one statement with qualifiers."""
    return [i for i in dict.fromkeys(path) if i >= 0]


def fact_text(predictor: Predictor, fact: Labelled) -> str:
    head, relation, tail = map(predictor.names, fact[:3])
    pairs = "".join(f", {predictor.names(key)}={predictor.names(value)}" for key, value in fact[3])
    return f"{relation}({head}, {tail}{pairs})"


def _rests_on_popularity(predictor: Predictor, shares: Tensor, scores: Tensor) -> Tensor:
    return (2 * shares >= scores.exp()) | (predictor.run.model is None)


def best_reasons(predictor: Predictor, queries: Queries, entities: Tensor, scores: Tensor) -> np.ndarray:
    """For each query's entities: the facts along the strongest rule's path, or what else the answer rests on."""
    reasons = np.full(entities.shape, None, dtype=object)
    shown, size = slice(_EXPLAINED), batch_size_of(predictor.graph)
    for rows in (slice(start, start + size) for start in range(0, len(queries), size)):
        paths, texts = paths_to(predictor.describe, queries[rows], entities[rows, shown], 1), reasons[rows, shown]
        unseen = (
            predictor.unseen.entities[entities[rows, shown]] | predictor.unseen.among(queries[rows].statements)[:, None]
        )
        popular = _rests_on_popularity(predictor, paths.popularity, scores[rows, shown]) | unseen
        texts[:] = np.where(popular.numpy(), "popularity", "the model")
        found = paths.rules[..., 0] >= 0
        steps, ids = paths.statements[..., 0, :][found], paths.statements.clamp_min(0).unique().tolist()
        facts = {i: fact_text(predictor, fact) for i, fact in zip(ids, _labelled(predictor, ids), strict=True)}
        texts[found.numpy()] = [
            f"{'; '.join(facts[i] for i in _each_once(path))} [{strength:.0%}]"
            for path, strength in zip(steps.tolist(), paths.strengths[..., 0][found].tolist(), strict=True)
        ]
    reasons[predictor.stored.holds(queries, entities).numpy()] = "stored"
    return reasons


def _rule_rows(predictor: Predictor, ids: Iterable[int]) -> list[dict[str, Any]]:
    rules, labels = predictor.evidence.rules, list(map(predictor.names, predictor.vocabulary.relation_labels))
    return [
        {
            "rule": rule_text(rules, i, labels),
            "confidence": float(rules.confidences[i]),
            "support": int(rules.supports[i]),
        }
        for i in ids
    ]


def explain(predictor: Predictor, statement: Statements) -> pd.DataFrame:
    """Paths are looked for from the head and from the tail, with the statement barred if the graph has it."""
    examples = Examples.every(statement, ids=predictor.graph.find_relatives(statement))
    paths = paths_to(predictor.describe, examples.queries, examples.answers[:, None], _MOST_PATHS)
    ids = paths.rules[paths.rules >= 0].tolist()
    table = pd.DataFrame(_rule_rows(predictor, ids), columns=["rule", "confidence", "support"])
    facts = [_labelled(predictor, _each_once(path)) for path in paths.statements[paths.rules >= 0].tolist()]
    table["statements"] = pd.Series([list(map(_native, path)) for path in facts], dtype=object)
    if predictor.run.names:
        table["names"] = ["; ".join(fact_text(predictor, fact) for fact in path) for path in facts]
    order = paths.strengths[paths.rules >= 0].argsort(descending=True, stable=True)
    table = table.iloc[order.numpy()].drop_duplicates("rule")
    if table.empty:
        unseen = bool(predictor.unseen.among(statement))
        scores = (predictor.alone if unseen else predictor.joint).judge(examples.queries, examples.answers).scores
        popular = unseen or _rests_on_popularity(predictor, paths.popularity[:, 0], scores).all()
        table.attrs["note"] = (
            f"No rule supports this statement. Its score rests on {'popularity' if popular else 'the model'}."
        )
    return table.head(_MOST_PATHS).reset_index(drop=True)


def _native(fact: Labelled) -> dict[str, Any]:
    return {"head": fact[0], "relation": fact[1], "tail": fact[2], "qualifiers": [list(pair) for pair in fact[3]]}


def rules(predictor: Predictor, relation: str | None, top: int | None) -> pd.DataFrame:
    """A rule is counted from either end of its facts. It is listed once, with the higher confidence."""
    learned = predictor.evidence.rules
    roles = learned.roles[learned.paths[:, 0].long()]
    relations = roles.gather(1, (roles % 3).argmin(1, keepdim=True))[:, 0] // 3
    kept = learned.confidences >= LEAST_CONFIDENCE
    if relation is not None:
        kept &= (roles // 3 == predictor.relation_id(relation)).any(1)
    ids = kept.nonzero()[:, 0][learned.confidences[kept].argsort(descending=True, stable=True)][: top and 2 * top]
    table = pd.DataFrame(_rule_rows(predictor, ids.tolist()), columns=["rule", "confidence", "support"])
    table.insert(0, "relation", predictor.vocabulary.relation_labels[relations[ids].numpy()])
    return table.drop_duplicates("rule", ignore_index=True)[:top]
