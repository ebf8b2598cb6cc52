"""Scoring queries against all candidates, and the ranks of their answers."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import torch
from pykeen.models import Model
from torch import Tensor

from ..graph.answers import AnswerIndex
from ..graph.keys import group, query_keys
from ..graph.queries import Queries
from ..graph.statements import offsets_of
from ..models.scorer import Candidates, Lookup
from ..models.stock import TripleScorer, scorer_for
from ..ops import processes
from ..ops.allocator import empty, reusing_memory
from ..ops.products import ROW_STEP
from ..ops.progress import progress_bar
from ..ops.ranks import compare

#: Scores held at once: on a CPU as many as its cache has room for
_BUDGET = {"cpu": 5_000_000}
_ACCELERATOR_BUDGET = 100_000_000
#: Candidates that are scored at once when there are many more, so that the work on them stays in the cache
_TILE = 4096
_NOT_FINITE = "The model gave a NaN or infinite score, so its ranks would mean nothing."


def require_finite(scores: Tensor) -> Tensor:
    if not scores.isfinite().all():
        raise FloatingPointError(_NOT_FINITE)
    return scores


class Ranker:
    """A model's float32 scores for fixed candidates, encoded once. It must not outlive a change of weights."""

    @torch.no_grad()
    def __init__(self, model: Model, candidates: Tensor | None = None, batch_size: int | None = None) -> None:
        self.model, self.scorer, device = model.eval(), scorer_for(model), model.device
        everyone = torch.arange(model.num_entities, device=device)
        table = self.scorer.entities(everyone)
        self.lookup = Lookup(table, everyone)
        self.ids = everyone if candidates is None else candidates.to(device)
        self.candidates = Candidates(self.ids, table if candidates is None else table[self.ids])
        # Not all of PyKEEN's own scoring methods take a choice of candidates.
        tiled = device.type == "cpu" and len(self.ids) > 16 * _TILE and type(self.scorer) is not TripleScorer
        parts = (part.split(_TILE if tiled else len(self.ids)) for part in (self.ids, self.candidates.vectors))
        self.tiles = [self.scorer.candidates(*tile) for tile in zip(*parts, strict=True)]
        fitting = _BUDGET.get(device.type, _ACCELERATOR_BUDGET) // (len(self.ids) * self.scorer.width)
        self.batch_size = batch_size or min(max(round(fitting / ROW_STEP), 1), 32) * ROW_STEP

    @torch.no_grad()
    def scores(self, queries: Queries) -> Tensor:
        probe = self.scorer.encode(queries, self.lookup)
        if len(self.tiles) == 1:
            scores = probe(self.tiles[0])
        else:
            scores = empty(len(queries), len(self.ids))
            for columns, tile in zip(scores.split(_TILE, dim=1), self.tiles, strict=True):
                columns.copy_(probe(tile))
        return scores.sigmoid() if self.model.predict_with_sigmoid else scores

    def distinct(self, queries: Queries, keys: Tensor) -> tuple[Tensor, Tensor]:
        """One row for each distinct query, and each query's number among those. Like relations come together."""
        firsts, numbers = group(keys)
        order = (2 * queries[firsts].triples[:, 1] + queries.flipped[firsts]).argsort(stable=True)
        return firsts[order], order.argsort()[numbers]

    def batches(self, count: int, *, shared: bool = False) -> Iterator[slice]:
        """Slices of ``count`` queries. With ``shared``, only this process's."""
        first, step = (processes.rank(), processes.count()) if shared else (0, 1)
        for start in range(first * self.batch_size, count, step * self.batch_size):
            yield slice(start, min(start + self.batch_size, count))


class Ranks(NamedTuple):
    """For each query: how many candidates beat its answer, how many others tie with it, and how many there are."""

    better: Tensor
    tied: Tensor
    candidates: Tensor

    @property
    def realistic(self) -> Tensor:
        return self.better + 1 + self.tied.double() / 2


def summarise(ranks: Tensor) -> dict[str, float]:
    ranks = ranks.double()
    hits = {f"hits@{k}": float((ranks <= k).double().mean()) for k in (1, 3, 10)}
    return {"mrr": float(ranks.reciprocal().mean()), "mr": float(ranks.mean()), **hits}


def rank(
    ranker: Ranker, queries: Queries, known: AnswerIndex | None, progress: Mapping[str, Any] | None = None
) -> Ranks:
    """Rank each query's answer among the candidates that are not known answers, which must include its own."""
    keys = query_keys(queries) if known is None else known.keys(queries)
    firsts, numbers = ranker.distinct(queries, keys)
    numbers, order = numbers.sort()
    columns, bounds = ranker.candidates.columns(queries.answers[order]), offsets_of(numbers.bincount()).tolist()
    known_rows, known_columns = (numbers[:0], numbers[:0]) if known is None else known.lookup(keys[firsts])
    known_columns = ranker.candidates.columns(known_columns)
    known_rows, known_columns = known_rows[known_columns >= 0], known_columns[known_columns >= 0]
    hidden = known_rows.bincount(minlength=len(firsts))
    known_bounds = offsets_of(hidden).tolist()

    counts = numbers.new_zeros(len(queries), 3)
    layout = {"desc": "Ranking", "unit": "query", "total": len(queries), "delay": 1}
    with reusing_memory(), progress_bar(shown=progress is not None, **{**layout, **(progress or {})}) as bar:
        for part in ranker.batches(len(firsts), shared=True):
            scores = ranker.scores(queries[firsts[part]])
            asked = slice(bounds[part.start], bounds[part.stop])
            seen = slice(known_bounds[part.start], known_bounds[part.stop])
            rows = numbers[asked] - part.start
            thresholds = scores[rows, columns[asked]]
            scores[known_rows[seen] - part.start, known_columns[seen]] = -torch.inf
            counts[order[asked]] = compare(scores, rows, thresholds.where(thresholds.isfinite(), torch.nan))
            bar.update(len(rows) * processes.count())
    if (processes.add_up(counts).sum(1) != len(ranker.ids)).any():
        raise FloatingPointError(_NOT_FINITE)
    if known is None:
        return Ranks(counts[:, 0], counts[:, 2] - 1, counts.sum(1))
    return Ranks(counts[:, 0], counts[:, 2], counts.sum(1) + 1 - hidden[numbers][order.argsort()])
