"""Objectives that score each query against candidates which the whole batch shares."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterator
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import torch
from pykeen.losses import BCEWithLogitsLoss, CrossEntropyLoss
from pykeen.models import Model
from torch import Tensor
from torch.nn import functional

from ..graph.answers import ExactAnswers, example_keys
from ..graph.keys import group
from ..graph.queries import Examples, Queries
from ..graph.statements import Statements, offsets_of
from ..models.scorer import Bonuses, Candidates, EncodedQueries, Scorer
from ..ops.dispatch import on_host
from ..ops.distinct import distinct
from ..ops.losses import binary_loss, softmax_loss
from ..ops.ranges import positions, room_for
from ..ops.replay import Replay
from ..ops.rows import add_rows


class Objective(ABC):
    """Numbered examples, and the gradients for a batch of them."""

    model: Model
    #: See `Scorer.is_replayable`.
    is_replayable = False

    @abstractmethod
    def __len__(self) -> int: ...

    def batches(self, rows: list[Tensor]) -> Iterator[Any]:
        """The batches for some lists of example numbers."""
        return iter(rows)

    @abstractmethod
    def total(self, batch: Any) -> Tensor:
        """The batch's loss with the model's penalty."""

    def backward(self, batch: Any, weight: float) -> Tensor | float:
        """Set the model's gradients to those of ``weight`` times the batch's total, and return that."""
        if self._replay is None:
            return self._backward(batch, weight)
        parameters = [parameter for parameter in self.model.parameters() if parameter.requires_grad]

        def gradients(batch: Any, weight: float, *_: int) -> tuple[Tensor, list[Tensor | None]]:
            self.model.zero_grad()
            return self._backward(batch, weight), [parameter.grad for parameter in parameters]

        loss, grads = self._replay(gradients, batch, weight, *map(id, parameters))  # a callback may freeze some
        for parameter, grad in zip(parameters, grads, strict=True):
            parameter.grad = grad
        return loss

    def _backward(self, batch: Any, weight: float) -> Tensor:
        loss = self.total(batch) * weight
        loss.backward()
        return loss.detach()

    @cached_property
    def _replay(self) -> Replay | None:
        """A recording that fails cannot be undone, and none has run on a GPU yet, so it must be asked for."""
        wanted = os.environ.get("PYKEEN_HYPER_CUDA_GRAPHS") == "1"
        return Replay(self.model.device) if wanted and self.is_replayable and self.model.device.type == "cuda" else None


class Batch(NamedTuple):
    rows: Tensor
    queries: Queries
    answers: Tensor


def _drop_qualifiers(queries: Queries, rate: float) -> Queries:
    """Of the share ``rate`` of the queries, half lose all their qualifiers, and half lose each with even odds."""
    owners = queries.statements.owners
    draws = torch.rand(len(queries), device=owners.device)[owners]
    lucky = torch.rand(len(owners), device=owners.device) < 0.5
    return queries.keep_qualifiers((draws >= rate) | ((draws >= rate / 2) & lucky))


def _in_equal_room(queries: Queries, bounds: list[int], sizes: dict[str, Tensor]) -> Iterator[Queries]:
    """The queries between each two bounds, with the same ``totals``, and filled up to as many qualifiers.

    The surplus lies past the last statement's offset, where a scorer must pass over it.
    """
    totals = {name: room_for(int(offsets_of(values)[bounds].diff().max())) for name, values in sizes.items()}
    statements, room = queries.statements, totals.get("qualifiers", 0)
    qualifiers = functional.pad(statements.qualifiers, (0, 0, 0, room))
    for (start, stop), first in zip(pairwise(bounds), statements.offsets[bounds[:-1]].tolist(), strict=True):
        part, offsets = slice(start, stop), statements.offsets[start : stop + 1] - first
        own = Statements(statements.triples[part], offsets, qualifiers[first : first + room])
        barred = None if queries.barred is None else queries.barred[part]
        yield Queries(own, queries.slots[part], queries.flipped[part], barred, totals)


class _QueryObjective(Objective):
    _AHEAD = 256  # batches whose sizes are read from the device at once, so that no step waits for its own

    def __init__(self, scorer: Scorer, examples: Examples, smoothing: float) -> None:
        self.scorer, self.model, self.examples, self.smoothing = scorer, scorer.model, examples, smoothing
        self.is_replayable = scorer.is_replayable and type(self.model.loss) in (BCEWithLogitsLoss, CrossEntropyLoss)

    def __len__(self) -> int:
        return len(self.examples)

    def _sizes(self, rows: Tensor, queries: Queries) -> dict[str, Tensor]:
        return self.scorer.sizes(queries)

    def batches(self, rows: list[Tensor]) -> Iterator[Batch]:
        for start in range(0, len(rows), self._AHEAD):
            chunk = rows[start : start + self._AHEAD]
            numbers, bounds = torch.cat(chunk), [0, *accumulate(map(len, chunk))]
            examples = self.examples[numbers]
            queries, answers = examples.queries, examples.answers
            if self.scorer.qualifier_dropout:
                queries = _drop_qualifiers(queries, self.scorer.qualifier_dropout)
            parts = [slice(*pair) for pair in pairwise(bounds)]
            split: Iterator[Queries] = (queries[part] for part in parts)
            if not on_host(numbers):
                split = _in_equal_room(queries, bounds, self._sizes(numbers, queries))
            yield from map(Batch, chunk, split, (answers[part] for part in parts))

    @abstractmethod
    def loss(self, batch: Batch) -> Tensor: ...

    def total(self, batch: Batch) -> Tensor:
        return (self.loss(batch) + self.scorer.penalty(len(batch.rows))).sum()


def _surplus(bonuses: Bonuses, count: int) -> Tensor:
    """For each query, the logarithm of what its bonuses add to the sum of exp(score) over all entities."""
    queries, _, amounts, plain = bonuses
    terms = plain + amounts + torch.log(-torch.expm1(-amounts.clamp_min(1e-20)))
    highest = terms.new_zeros(count).scatter_reduce(0, queries, terms.detach(), "amax", include_self=False)
    sums = add_rows((terms - highest.index_select(0, queries)).exp(), queries, count)
    return torch.where(sums > 0, highest + sums.clamp_min(0.5).log(), -torch.inf)


class SharedCandidates(_QueryObjective):
    """Softmax over the batch's own entities and a uniform sample that stands for all other entities.

    With any other PyKEEN loss, the sample is each query's negatives.
    """

    def __init__(self, scorer: Scorer, examples: Examples, smoothing: float, sample: int | None) -> None:
        super().__init__(scorer, examples, smoothing)
        self.sample = self.model.num_entities if sample is None else sample

    def _candidates(self, subjects: Tensor, answers: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Distinct candidates, the share of all entities that each stands for, and each answer's column."""
        total, device = self.model.num_entities, answers.device
        size = 2 * len(answers) + self.sample  # fixed, however many of the batch's entities are distinct
        if size >= total:
            return torch.arange(total, device=device), torch.full((total,), 1 / total, device=device), answers
        # A query's own entity is the likeliest wrong answer, and a sample would seldom hold it.
        exact, columns = distinct(torch.cat([answers, subjects]), rising=True)
        count, places = columns.max() + 1, torch.arange(size, device=device)
        # After those, one draw from each of equal stretches: distinct, at a cost that does not grow with the table.
        edges = (torch.arange(size + 1, device=device) - count) * (total - count) // (size - count)
        widths, is_exact = edges.diff(), places < count
        drawn = edges[:-1] + torch.randint(2**62, (size,), device=device) % widths
        exact = functional.pad(exact, (0, size - len(exact)))
        drawn += torch.searchsorted((exact - places).where(is_exact, total), drawn, right=True)
        return exact.where(is_exact, drawn), widths.masked_fill(is_exact, 1) / total, columns[: len(answers)]

    def _softmax(self, encoded: EncodedQueries, candidates: Candidates, shares: Tensor, columns: Tensor) -> Tensor:
        options: dict[str, Any] = {"smoothing": self.smoothing, "entities": self.model.num_entities}
        scores, bonuses = encoded.plain(candidates), encoded.bonuses
        if bonuses is None:
            return softmax_loss(scores, columns, shares, **options)
        # A sample would hardly ever hold the few entities with a bonus, so they are counted exactly.
        loss = softmax_loss(scores, columns, shares, surplus=_surplus(bonuses, len(scores)), **options)
        queries, entities, amounts, _ = bonuses
        hits = entities == candidates.ids[columns].index_select(0, queries)
        targets = hits * (1 - self.smoothing) + self.smoothing / self.model.num_entities
        return loss - amounts @ targets / len(columns)

    def loss(self, batch: Batch) -> Tensor:
        (rows, queries, answers), loss, total = batch, self.model.loss, self.model.num_entities
        ids, shares, columns = self._candidates(queries.subjects, answers)
        encoded, vectors = self.scorer.prepare(queries, ids)
        candidates = self.scorer.candidates(ids, vectors)
        if type(loss) is CrossEntropyLoss:
            mean = self._softmax(encoded, candidates, shares, columns)
            return mean if loss.reduction == "mean" else mean * len(rows)
        scores = encoded.scores(candidates)
        others = torch.randint(len(ids) - 1, (len(rows), min(self.sample, len(ids) - 1, 64)), device=ids.device)
        negatives = scores.gather(1, others + (others >= columns[:, None])).float()
        positives = scores.gather(1, columns[:, None]).float()
        return loss.process_slcwa_scores(positives, negatives, label_smoothing=self.smoothing, num_entities=total)


class OneToN(_QueryObjective):
    """The Hy-Transformer paper's loss: each distinct query against all entities, with binary cross-entropy.

    Labels are smoothed to ``(1 - smoothing) y + 1 / entities``, as in the authors' code.
    """

    _TILE = 4096  # entities whose scores stay in the cache

    def __init__(self, scorer: Scorer, examples: Examples, smoothing: float) -> None:
        super().__init__(scorer, examples[group(example_keys(examples) + examples.flipped)[0]], smoothing)
        owners, self.answers = ExactAnswers(examples).lookup(self.examples.queries)
        self.counts = owners.bincount(minlength=len(self.examples))
        self.starts = offsets_of(self.counts)

    def _sizes(self, rows: Tensor, queries: Queries) -> dict[str, Tensor]:
        return super()._sizes(rows, queries) | {"answers": self.counts[rows]}

    def loss(self, batch: Batch) -> Tensor:
        (rows, queries, _), total = batch, self.model.num_entities
        ids, counts = torch.arange(total, device=rows.device), self.counts[rows]
        offsets = offsets_of(counts)
        _, places, is_real = positions(self.starts[rows], counts, queries.totals.get("answers"))
        answers = self.answers[places].where(is_real, -1)
        encoded, vectors = self.scorer.prepare(queries, ids)
        labels = {"floor": 1 / total if self.smoothing else 0.0, "lift": 1.0 - self.smoothing}
        scale = 1 / (len(rows) * total) if self.model.loss.reduction == "mean" else 1.0
        size = self._TILE if ids.is_cpu else total
        tiles = zip(range(0, total, size), ids.split(size), vectors.split(size), strict=True)
        losses = [
            binary_loss(encoded.scores(self.scorer.candidates(*tile)), offsets, answers - start, scale=scale, **labels)
            for start, *tile in tiles
        ]
        return torch.stack(losses).sum()
