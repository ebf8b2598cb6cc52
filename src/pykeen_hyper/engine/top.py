"""The best answers to queries, and the best unknown facts of a whole graph."""

from typing import NamedTuple

import torch
from torch import Tensor

from ..graph.answers import Answers, among
from ..graph.keys import group, triple_keys
from ..graph.queries import HEAD, Queries
from ..ops.progress import progress_bar
from ..ops.top import top_scores
from .scoring import Ranker, require_finite

#: `top_missing` looks after this many queries whether the rest can still matter.
_ROUND = 2048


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
        for whole, part in zip(top, (entities, scores, among(batch.known, entities)), strict=True):
            whole[batch.asked.cpu()] = part[batch.rows].cpu()
    return top


class Found(NamedTuple):
    """Triples, best first, with the place that was open, their score, and that without its query's shift."""

    triples: Tensor
    slots: Tensor
    scores: Tensor
    own_scores: Tensor


def top_missing(ranker: Ranker, queries: Queries, shifts: Tensor, known: Answers, count: int) -> Found:
    """The best unknown triples that complete one of the distinct queries. One batch is held at a time.

    The ranker gives log-probabilities, and a query's shift makes them comparable with those of others. No score is
    above its shift, so the search takes the highest shifts first, and ends once no other can beat what it has.
    """
    best, bar = Found(queries.triples[:0], queries.slots[:0], shifts[:0], shifts[:0]), -torch.inf
    with progress_bar(desc="Searching", unit="query", total=len(queries), delay=2, leave=False) as progress:
        for numbers in shifts.argsort(descending=True, stable=True).split(_ROUND):
            for batch in ranker.batches(queries[numbers[shifts[numbers] > bar]], known):
                asked, scores, shift = batch.queries, batch.scores, shifts[numbers[batch.asked.cpu()]].to(ranker.device)
                scores[batch.known] = -torch.inf
                scores.scatter_(1, asked.subjects[:, None], -torch.inf)  # no loops
                hopeful = (require_finite(scores.amax(1).clamp_min(-1e9)) + shift > bar).nonzero()[:, 0]
                own, entities = top_scores(scores[hopeful], count)
                values, places = (own + shift[hopeful, None]).flatten().topk(min(2 * count, own.numel()))
                rows = hopeful[places // entities.shape[1]]
                triples = asked.triples[rows].scatter_(
                    1, 2 * (asked.slots[rows, None] != HEAD), entities.flatten()[places, None]
                )
                best = _merged(best, Found(triples, asked.slots[rows], values, own.flatten()[places]), count)
                bar = float(best.scores[-1]) if len(best.scores) == count else bar
            progress.update(len(numbers))
            if shifts[numbers[-1]] <= bar:
                break
    return best


def _merged(best: Found, more: Found, count: int) -> Found:
    """A triple can be found from both sides, and keeps its higher score."""
    both = Found(*(torch.cat([old, new.cpu()]) for old, new in zip(best, more, strict=True)))
    order = both.scores.argsort(descending=True, stable=True)[: int(both.scores.isfinite().sum())]
    kept = order[group(triple_keys(both.triples[order]))[0][:count]]
    return Found(*(part[kept] for part in both))
