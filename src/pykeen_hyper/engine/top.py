"""The best answers to queries, and the best unknown facts of a whole graph."""

from typing import NamedTuple

import torch
from torch import Tensor

from ..graph.answers import Answers
from ..graph.keys import group, triple_keys
from ..graph.queries import HEAD, Queries
from ..ops.top import top_scores
from .scoring import Ranker, require_finite


class Top(NamedTuple):
    """Each has the shape (queries, answers). Where a query has too few answers, the score is -inf."""

    entities: Tensor
    scores: Tensor
    known: Tensor


def top_answers(ranker: Ranker, queries: Queries, known: Answers, count: int, *, hide_known: bool) -> Top:
    top = Top(*(torch.empty(len(queries), count, dtype=dtype) for dtype in (torch.long, torch.float32, torch.bool)))
    for batch in ranker.batches(queries, known, progress={"desc": "Predicting"}):
        if hide_known:
            batch.scores[batch.known] = -torch.inf
        scores, entities = top_scores(batch.scores, count)
        require_finite(scores.clamp_min(0))  # a NaN would be at the top, and -inf is a hidden answer
        pairs = torch.arange(len(entities), device=entities.device)[:, None] << 32 | entities
        is_known = torch.isin(pairs, batch.known[0] << 32 | batch.known[1])
        for whole, part in zip(top, (entities, scores, is_known), strict=True):
            whole[batch.asked.cpu()] = part[batch.rows].cpu()
    return top


def top_missing(ranker: Ranker, queries: Queries, known: Answers, count: int) -> tuple[Tensor, Tensor]:
    """The best unknown triples that complete one of the queries, with their scores. One batch is held at a time.

    Raw scores do not compare between queries. A score here is the logarithm of the candidate's softmax share times the
    number of known answers, so 0 means as likely as those are on average.
    """
    best, best_scores = queries.triples[:0].to(ranker.device), torch.empty(0, device=ranker.device)
    for asked, scores, _, _, (rows, answers) in ranker.batches(queries, known, progress={"desc": "Searching"}):
        shifts = require_finite(rows.bincount(minlength=len(scores)).clamp_min(1).log() - scores.logsumexp(1))
        scores[rows, answers] = -torch.inf
        scores.scatter_(1, asked.subjects[:, None], -torch.inf)  # no loops
        bar = best_scores[-1] if len(best_scores) == count else -torch.inf
        hopeful = (scores.amax(1) + shifts > bar).nonzero()[:, 0]
        values, entities = top_scores(scores[hopeful], count)
        # A triple can be found from both sides, so twice as many are taken and then merged.
        values, places = (values + shifts[hopeful, None]).flatten().topk(min(2 * count, values.numel()))
        rows = hopeful[places // entities.shape[1]]
        found = asked.triples[rows].scatter_(1, 2 * (asked.slots[rows, None] != HEAD), entities.flatten()[places, None])
        best_scores, order = torch.cat([best_scores, values]).sort(descending=True, stable=True)
        best = torch.cat([best, found])[order]
        kept = group(triple_keys(best))[0][:count]
        best, best_scores = best[kept], best_scores[kept]
    return best[best_scores.isfinite()].cpu(), best_scores[best_scores.isfinite()].cpu()
