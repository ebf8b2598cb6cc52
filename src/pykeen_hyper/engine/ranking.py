"""The ranks of answers."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import torch
from torch import Tensor

from ..graph.answers import Answers
from ..graph.queries import Examples
from ..ops import processes
from ..ops.ranks import compare
from .scoring import NOT_FINITE, Ranker


class Ranks(NamedTuple):
    """For each query: how many candidates beat its answer, how many others tie with it, and how many there are."""

    better: Tensor
    tied: Tensor
    candidates: Tensor

    @property
    def realistic(self) -> Tensor:
        """On the CPU, since not every device has float64."""
        return self.better.cpu() + 1 + self.tied.cpu().double() / 2


def summarise(ranks: Tensor) -> dict[str, float]:
    hits = {f"hits@{k}": float((ranks <= k).double().mean()) for k in (1, 3, 10)}
    return {"mrr": float(ranks.reciprocal().mean()), "mr": float(ranks.mean()), **hits}


def rank(ranker: Ranker, examples: Examples, known: Answers | None, progress: Mapping[str, Any] | None = None) -> Ranks:
    """Rank each example's answer among the candidates that are not known answers."""
    answers = examples.answers.to(ranker.device)
    counts = answers.new_zeros(len(examples), 4)
    excluded = answers[:0] if ranker.excluded is None else ranker.excluded
    for batch in ranker.batches(examples.queries, known, progress=progress, shared=True):
        scores, (known_rows, known_entities), own = batch.scores, batch.known, answers[batch.asked]
        thresholds = scores[batch.rows, own]
        hidden = known_rows[~torch.isin(known_entities, excluded)].bincount(minlength=len(scores))[batch.rows]
        scores[known_rows, known_entities] = -torch.inf
        is_left = (scores[batch.rows, own] > -torch.inf).long()  # the answer itself, where nothing filters it
        above, below, equal = compare(scores, batch.rows, thresholds.where(thresholds.isfinite(), torch.nan)).unbind(1)
        candidates = scores.shape[1] - len(excluded) - hidden + 1 - is_left
        faults = scores.shape[1] - above - below - equal  # a NaN compares with nothing
        counts[batch.asked] = torch.stack([above, equal - is_left, candidates, faults], dim=1)
    *ranks, faults = processes.add_up(counts).unbind(1)
    if faults.any():
        raise FloatingPointError(NOT_FINITE)
    return Ranks(*ranks)
