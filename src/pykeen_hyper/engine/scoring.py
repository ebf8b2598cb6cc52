"""The one loop that scores queries against all entities. Ranks, top answers and verdicts all read its batches."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import torch
from pykeen.models import Model
from torch import Tensor

from ..graph.answers import Answers
from ..graph.graph import Graph
from ..graph.keys import combine, group, statement_keys
from ..graph.queries import Examples, Queries
from ..graph.statements import offsets_of
from ..models.scorer import Lookup
from ..models.stock import scorer_for
from ..ops import processes
from ..ops.allocator import empty
from ..ops.products import ROW_STEP
from ..ops.progress import progress_bar

#: Scores held at once: on a CPU as many as its cache has room for
_BUDGET = {"cpu": 5_000_000}
_ACCELERATOR_BUDGET = 100_000_000
#: Candidates that are scored at once when there are many more, so that the work on them stays in the cache
_TILE = 4096
NOT_FINITE = "The model gave a NaN or infinite score, so its ranks would mean nothing."


def require_finite(scores: Tensor) -> Tensor:
    if not scores.isfinite().all():
        raise FloatingPointError(NOT_FINITE)
    return scores


def batch_size_for(columns: int, device: torch.device) -> int:
    fitting = _BUDGET.get(device.type, _ACCELERATOR_BUDGET) // columns
    return min(max(round(fitting / ROW_STEP), 1), 32) * ROW_STEP


class ModelScores:
    """A model's float32 scores for all entities, which are encoded once. It must not outlive a change of weights."""

    @torch.no_grad()
    def __init__(self, model: Model, graph: Graph, tile: int | None = None) -> None:
        self.model, self.scorer = model.eval(), scorer_for(model, graph)
        everyone = torch.arange(model.num_entities, device=model.device)
        self.vectors = self.scorer.entities(everyone)
        self._lookup = Lookup(self.vectors, everyone)
        is_large = everyone.is_cpu and len(everyone) > 16 * _TILE and self.scorer.takes_tiles
        self._tile = tile or (_TILE if is_large else len(everyone))
        parts = zip(everyone.split(self._tile), self.vectors.split(self._tile), strict=True)
        self._tiles = [self.scorer.candidates(*part) for part in parts]

    @torch.no_grad()
    def __call__(self, queries: Queries) -> Tensor:
        encoded = self.scorer.encode(self.scorer.inputs(queries)[0], self._lookup)
        if len(self._tiles) == 1:
            scores = encoded.scores(self._tiles[0])
        else:
            shape = (len(queries), len(self.vectors))
            scores = empty(*shape) if self.vectors.is_cpu else torch.empty(shape, device=self.vectors.device)
            for columns, tile in zip(scores.split(self._tile, dim=1), self._tiles, strict=True):
                columns.copy_(encoded.plain(tile))
            if (bonuses := encoded.bonuses) is not None:  # here, no tile has to look for its own
                scores.index_put_((bonuses.queries, bonuses.entities), bonuses.amounts.to(scores), accumulate=True)
        return scores.sigmoid() if self.model.predict_with_sigmoid else scores


class Scored(NamedTuple):
    """A batch of distinct queries with their scores, which the reader may change."""

    queries: Queries
    scores: Tensor
    #: The numbers of the given queries that this batch answers, and the row of each
    asked: Tensor
    rows: Tensor
    #: Known answers, as rows and entities
    known: tuple[Tensor, Tensor]


@dataclass(frozen=True)
class Ranker:
    """``scores`` gives each query a score for every entity: a model's, that with evidence, or a baseline's."""

    scores: Callable[[Queries], Tensor]
    device: torch.device
    batch_size: int
    #: Entities that are no candidates. They get the score -inf, after all others have theirs.
    excluded: Tensor | None = None

    @classmethod
    def of(cls, scores: ModelScores) -> Self:
        device = scores.vectors.device
        return cls(scores, device, batch_size_for(len(scores.vectors) * scores.scorer.width, device))

    def without(self, excluded: Tensor | None) -> Self:
        if excluded is None:
            return self
        both = [excluded.to(self.device), *([] if self.excluded is None else [self.excluded])]
        return replace(self, excluded=torch.cat(both).unique())

    def batches(
        self,
        queries: Queries,
        known: Answers | None = None,
        *,
        progress: Mapping[str, Any] | None = None,
        shared: bool = False,
    ) -> Iterator[Scored]:
        """Equal queries are scored once. With ``shared``, each of several processes takes some of the batches."""
        queries = queries.to(self.device)
        keys = statement_keys(queries.statements, ordered=True)
        firsts, numbers = group(keys if queries.barred is None else combine(keys, queries.barred))
        by_relation = queries[firsts].by_relation()
        firsts, (numbers, asked) = firsts[by_relation], by_relation.argsort()[numbers].sort()
        starts = range(0, len(firsts), self.batch_size)
        bounds = offsets_of(numbers.bincount())[[*starts, len(firsts)]].tolist()
        first, step = (processes.rank(), processes.count()) if shared else (0, 1)
        layout = {"desc": "Ranking", "unit": "query", "total": len(queries), "delay": 2, **(progress or {})}
        with progress_bar(shown=progress is not None, **layout) as bar:
            for i in range(first, len(starts), step):
                batch, part = queries[firsts[starts[i] : starts[i] + self.batch_size]], slice(bounds[i], bounds[i + 1])
                scores = self.scores(batch)
                if self.excluded is not None:
                    scores.index_fill_(1, self.excluded, -torch.inf)
                pairs = (numbers[:0], numbers[:0]) if known is None else known.lookup(batch)
                yield Scored(batch, scores, asked[part], numbers[part] - starts[i], pairs)
                bar.update((part.stop - part.start) * step)


def scores_of(ranker: Ranker, examples: Examples) -> Tensor:
    """The score of each example's answer."""
    answers, out = examples.answers.to(ranker.device), torch.empty(len(examples), device=ranker.device)
    for batch in ranker.batches(examples.queries):
        out[batch.asked] = batch.scores[batch.rows, answers[batch.asked]]
    return out.cpu()
