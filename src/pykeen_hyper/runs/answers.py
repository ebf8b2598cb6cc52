"""Tables of the best entities, relations and missing triples."""

import logging
from collections.abc import Iterable, Mapping
from dataclasses import replace
from os import PathLike
from typing import Any

import pandas as pd
import torch
from torch import Tensor

from ..engine.protocol import all_but
from ..engine.scoring import Ranker, scores_of
from ..engine.top import Top, top_answers, top_missing
from ..errors import InputError
from ..evidence.popularity import role_shares
from ..graph.queries import HEAD, QUALIFIER, Examples, Queries
from ..graph.statements import Statements
from ..reading.lists import read_labels
from ..reading.numbering import normal
from ..reading.objects import cell
from .labels import Encoded
from .predictor import Predictor
from .reasons import best_reasons

logger = logging.getLogger(__name__)

Candidates = str | PathLike[str] | Iterable[Any]
ASSUMED = (
    "Probabilities assume that a query lacks one answer, unless its relation hardly ever has more than are stored."
)


def candidate_ids(predictor: Predictor, candidates: Candidates, *, relations: bool = False) -> Tensor:
    known: Mapping[str, int] = predictor.vocabulary.relations if relations else predictor.vocabulary.entities
    if isinstance(candidates, str | PathLike):
        candidates = read_labels(candidates, {*known, *predictor.run.names.values()})
    texts = (text if text in known else normal(text) for text in map(cell, candidates))
    labels = [predictor.names.label(text, relation=relations) for text in texts]
    unknown = [label for label in labels if label not in known]
    if len(unknown) == len(labels):
        raise InputError(
            f"None of the {len(labels):,} candidates is {'a relation' if relations else 'an entity'} of the run."
        )
    if unknown:
        logger.warning(f"{len(unknown):,} of {len(labels):,} candidates are unknown. The first: %r", unknown[0])
    return torch.tensor([known[label] for label in labels if label in known])


def _among(predictor: Predictor, ranker: Ranker, candidates: Candidates | None) -> Ranker:
    if candidates is None:
        return ranker
    return ranker.without(all_but(candidate_ids(predictor, candidates), predictor.graph.num_entities))


def _with_stored_first(predictor: Predictor) -> Ranker:
    """Evidence is certain of a stored fact. To the user, one that has further qualifiers is no less certain."""
    ranker = predictor.ranker

    def scores(queries: Queries) -> Tensor:
        values, stored = ranker.scores(queries), predictor.stored.lookup(queries.to(torch.device("cpu")))
        return values.index_put_(stored, values[stored].clamp_min(0))

    is_qualified = predictor.graph.statements.has_qualifiers
    return replace(ranker, scores=scores) if predictor.run.evidence and is_qualified else ranker


def probabilities(predictor: Predictor, queries: Queries, best: Top) -> Tensor:
    counts = predictor.stored.lookup(queries)[0].bincount(minlength=len(queries))
    shares = best.scores.exp() * predictor.answer_counts.lacks_an_answer(queries, counts)[:, None]
    return shares.where(~predictor.stored.holds(queries, best.entities), 1)


def entities(
    predictor: Predictor, asked: Encoded, *, top: int | None, hide_known: bool, candidates: Candidates | None
) -> pd.DataFrame:
    """Heads and tails are ranked under the run's protocol, so that predictions are what its metrics measured."""
    queries, protocol, size = (
        Queries.of(asked.statements, asked.slots),
        predictor.run.protocol,
        predictor.graph.num_entities,
    )
    is_main, ranker = queries.slots < QUALIFIER, _among(predictor, _with_stored_first(predictor), candidates)
    main = queries[is_main]
    cut = main.statements.cut(protocol.max_qualifiers)
    if len(cut.qualifiers) < len(main.statements.qualifiers):
        logger.warning("This run's protocol reads only the first %d qualifiers.", protocol.max_qualifiers)
    tables = []
    for excluded, part, numbers in (
        (protocol.excluded(predictor.run.splits.facts, size), Queries.of(cut, main.slots), asked.rows[is_main]),
        (None, queries[~is_main], asked.rows[~is_main]),
    ):
        best = top_answers(
            ranker.without(excluded), part, predictor.known, min(top or size, size), hide_known=hide_known
        )
        rows, places = (best.scores > -torch.inf).nonzero().unbind(1)
        columns = {
            "query": numbers[rows].numpy(),
            "rank": places.numpy() + 1,
            "entity": predictor.vocabulary.entity_labels[best.entities[rows, places].numpy()],
            "score": best.scores[rows, places].numpy(),
            "known": best.known[rows, places].numpy(),
        }
        if predictor.run.evidence:
            columns["probability"] = probabilities(predictor, part, best)[rows, places].numpy()
            columns["reason"] = best_reasons(predictor, part, best.entities, best.scores)[rows.numpy(), places.numpy()]
        tables.append(pd.DataFrame({name: pd.Series(values, dtype=values.dtype) for name, values in columns.items()}))
    table = pd.concat(tables).sort_values("query", kind="stable", ignore_index=True)
    if asked.ignored:
        table["ignored"] = table["query"].map(asked.ignored.get)
    return table


def _log_probabilities(predictor: Predictor) -> Ranker:
    ranker = predictor.ranker
    return ranker if predictor.run.evidence else replace(ranker, scores=lambda q: ranker.scores(q).log_softmax(1))


def relation_scores(predictor: Predictor, statements: Statements, relations: Tensor) -> Tensor:
    """For each statement, the log-probability of each relation in place of its own.

    It is the mean of two estimates: that the head has the relation and then this tail, and the same from the tail.
    """
    each = statements.take(torch.arange(len(statements)).repeat_interleave(len(relations)))
    each = replace(
        each, triples=each.triples.index_copy(1, torch.tensor(1), relations.repeat(len(statements))[:, None])
    )
    scores = (
        scores_of(_log_probabilities(predictor), Examples.every(each)).clamp_max(0).view(2, -1, len(relations)).sum(0)
    )
    for side in (0, 1):
        scores += role_shares(predictor.graph, statements.triples[:, 2 * side], 3 * relations + side).log()
    return (scores / 2).log_softmax(1)


def relations(
    predictor: Predictor, asked: Statements, *, top: int | None, hide_known: bool, candidates: Candidates | None
) -> pd.DataFrame:
    ids = predictor.graph.statements.triples[:, 1].unique()
    each = asked.take(torch.zeros_like(ids))
    each.triples[:, 1] = ids
    scores, known = (
        relation_scores(predictor, asked, ids)[0],
        predictor.known.has(each.to(predictor.ranker.device)).cpu(),
    )
    kept = ~(known & hide_known)
    if candidates is not None:
        kept &= torch.isin(ids, candidate_ids(predictor, candidates, relations=True))
    columns = {
        "relation": predictor.vocabulary.relation_labels[ids.numpy()],
        "score": scores.numpy(),
        "known": known.numpy(),
    }
    table = pd.DataFrame(columns)[kept.numpy()]
    return table.sort_values("score", ascending=False, kind="stable", ignore_index=True)[:top]


def missing(
    predictor: Predictor, relation: str | None, *, top: int, candidates: Candidates | None, most: int | None = None
) -> pd.DataFrame:
    """Held-out facts only hide suggestions. They change no score.

    With ``most``, it asks only so many queries, and sets ``attrs["searched"]`` if the others could matter.
    """
    evidence, size = predictor.run.evidence, predictor.graph.num_relations
    ids = torch.arange(size) if relation is None else torch.tensor([predictor.relation_id(relation)])
    queries, counts = predictor.answer_counts.open_queries(ids)
    if not len(queries):
        raise InputError(f"{relation!r} is the relation of no stored fact, so it has no triples to complete.")
    shifts = (predictor.answer_counts.expected_gaps(queries, counts) if evidence else counts).log()
    order = shifts.argsort(descending=True, stable=True)
    asked, left = order[:most], shifts[order[most or len(order) :]]
    ranker = _among(predictor, _log_probabilities(predictor), candidates)
    found, slots, scores, own = top_missing(ranker, queries[asked], shifts[asked], predictor.known, top)
    labels = (predictor.vocabulary.entity_labels, predictor.vocabulary.relation_labels)
    table = pd.DataFrame(
        {name: labels[i % 2][found[:, i].numpy()] for i, name in enumerate(("head", "relation", "tail"))}
    )
    table["score"] = scores.numpy()
    if len(left) and (len(scores) < top or left[0] > scores[-1]):
        table.attrs["searched"] = most
    if evidence:
        answers = found.gather(1, 2 * (slots[:, None] != HEAD))
        table["probability"] = evidence.gaps.probabilities(scores).numpy()
        table["reason"] = best_reasons(
            predictor, Queries.of(Statements.from_triples(found), slots), answers, own[:, None]
        )[:, 0]
        table.attrs["assumes"] = (
            f"Probabilities assume that the data lacks about {evidence.gaps.share:.1%} more facts, "
            "which are like those held out for validation."
        )
    return table
