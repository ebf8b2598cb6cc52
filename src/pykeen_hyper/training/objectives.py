"""Objectives that score each query against candidates which the whole batch shares."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any

import torch
from pykeen.losses import CrossEntropyLoss
from torch import Tensor

from ..data.answers import AnswerIndex
from ..data.keys import group
from ..data.queries import Queries
from ..ops.losses import binary_loss, softmax_loss
from ..scoring.bonus import BonusProbe
from ..scoring.scorer import Candidates, Probe, Scorer


class Objective(ABC):
    """Numbered examples, and the gradients for a batch of them."""

    @abstractmethod
    def __len__(self) -> int: ...

    def batches(self, rows: list[Tensor]) -> Iterator[Any]:
        """The batches for some lists of example numbers."""
        return iter(rows)

    @abstractmethod
    def backward(self, batch: Any, weight: float) -> Tensor | float:
        """Set the model's gradients to those of ``weight`` times the batch's loss, and return that."""


class _QueryObjective(Objective):
    def __init__(self, scorer: Scorer, queries: Queries, smoothing: float) -> None:
        self.scorer, self.model, self.queries, self.smoothing = scorer, scorer.model, queries, smoothing

    def __len__(self) -> int:
        return len(self.queries)

    @abstractmethod
    def loss(self, rows: Tensor) -> Tensor: ...

    def backward(self, batch: Tensor, weight: float) -> Tensor:
        loss = (self.loss(batch) + self.model.collect_regularization_term()).sum() * weight
        loss.backward()
        return loss.detach()


class SharedCandidates(_QueryObjective):
    """Softmax over the batch's own entities and a uniform sample that stands for all other entities.

    With any other PyKEEN loss, the sample is each query's negatives.
    """

    def __init__(self, scorer: Scorer, queries: Queries, smoothing: float, sample: int | None) -> None:
        super().__init__(scorer, queries, smoothing)
        self.sample = self.model.num_entities if sample is None else sample

    def _candidates(self, queries: Queries) -> tuple[Tensor, Tensor, Tensor]:
        """Distinct candidates, the share of all entities that each stands for, and each answer's column."""
        answers, total, device = queries.answers, self.model.num_entities, queries.rows.device
        size = 2 * len(answers) + self.sample  # fixed, however many of the batch's entities are distinct
        if size >= total:
            return torch.arange(total, device=device), torch.full((total,), 1 / total, device=device), answers
        # A query's own entity is the likeliest wrong answer, and a sample would seldom hold it.
        exact, columns = torch.cat([answers, queries.subjects]).unique(return_inverse=True)
        others, wanted = total - len(exact), size - len(exact)
        # One draw from each of `wanted` equal stretches: distinct, and at a cost that does not grow with the table.
        edges = torch.arange(wanted + 1, device=device) * others // wanted
        widths = edges.diff()
        drawn = edges[:-1] + torch.randint(2**62, (wanted,), device=device) % widths
        drawn += torch.searchsorted(exact - torch.arange(len(exact), device=device), drawn, right=True)
        return torch.cat([exact, drawn]), torch.cat([torch.ones_like(exact), widths]) / total, columns[: len(answers)]

    def _softmax(self, probe: Probe, candidates: Candidates, shares: Tensor, columns: Tensor) -> Tensor:
        options: dict[str, Any] = {"smoothing": self.smoothing, "entities": self.model.num_entities}
        if not isinstance(probe, BonusProbe):
            return softmax_loss(probe(candidates), columns, shares, **options)
        # A sample would hardly ever hold the few entities with a bonus, so they are counted exactly.
        loss = softmax_loss(probe.plain(candidates), columns, shares, surplus=probe.surplus(), **options)
        queries, entities, amounts = probe.bonuses
        hits = entities == candidates.ids[columns][queries]
        targets = hits * (1 - self.smoothing) + self.smoothing / self.model.num_entities
        return loss - amounts @ targets / len(columns)

    def loss(self, rows: Tensor) -> Tensor:
        queries, loss, total = self.queries[rows], self.model.loss, self.model.num_entities
        ids, shares, columns = self._candidates(queries)
        probe, vectors = self.scorer.prepare(queries, ids)
        candidates = self.scorer.candidates(ids, vectors)
        if type(loss) is CrossEntropyLoss:
            mean = self._softmax(probe, candidates, shares, columns)
            return mean if loss.reduction == "mean" else mean * len(rows)
        scores = probe(candidates)
        others = torch.randint(len(ids) - 1, (len(rows), min(self.sample, len(ids) - 1, 64)), device=ids.device)
        negatives = scores.gather(1, others + (others >= columns[:, None])).float()
        positives = scores.gather(1, columns[:, None]).float()
        return loss.process_slcwa_scores(positives, negatives, label_smoothing=self.smoothing, num_entities=total)


class OneToN(_QueryObjective):
    """The Hy-Transformer paper's loss: each distinct query against all entities, with binary cross-entropy.

    Labels are smoothed to ``(1 - smoothing) y + 1 / entities``, as in the authors' code.
    """

    _TILE = 4096  # entities whose scores stay in the cache

    def __init__(self, scorer: Scorer, queries: Queries, smoothing: float) -> None:
        self.index = AnswerIndex(queries)
        keys = self.index.keys(queries)
        distinct = group(keys + queries.flipped)[0]
        super().__init__(scorer, queries[distinct], smoothing)
        self.keys = keys[distinct]

    def loss(self, rows: Tensor) -> Tensor:
        total = self.model.num_entities
        ids = torch.arange(total, device=rows.device)
        offsets, answers = self.index.lookup_runs(self.keys[rows])
        probe, vectors = self.scorer.prepare(self.queries[rows], ids)
        labels = {"floor": 1 / total if self.smoothing else 0.0, "lift": 1.0 - self.smoothing}
        scale = 1 / (len(rows) * total) if self.model.loss.reduction == "mean" else 1.0
        tiles = zip(range(0, total, self._TILE), ids.split(self._TILE), vectors.split(self._TILE), strict=True)
        losses = [
            binary_loss(probe(self.scorer.candidates(*tile)), offsets, answers - start, scale=scale, **labels)
            for start, *tile in tiles
        ]
        return torch.stack(losses).sum()
