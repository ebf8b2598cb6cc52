"""Triple classification (HRS paper, section 4.4), with probabilities."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from ..graph.graph import Graph
from ..graph.keys import triple_keys
from ..graph.queries import Examples
from ..graph.statements import Statements
from .scoring import Ranker, require_finite

#: A relation with fewer validation examples uses the threshold of all relations together.
_ENOUGH = 30
_TRIES = 10


def corrupt(
    statements: Statements, known: Statements, entities: int, seed: int, *, any_kind: bool = False
) -> tuple[Statements, Tensor]:
    """A false statement for each true one (Socher et al., 2013), and the mask of those that got one.

    The head or the tail becomes an entity that the relation has in that place elsewhere, or any entity if all of those
    make known triples, or with ``any_kind``.
    """
    generator, taken = torch.Generator().manual_seed(seed), triple_keys(known.triples).sort().values
    pool = torch.cat([(2 * known.triples[:, 1] + side) << 32 | known.triples[:, 2 * side] for side in (0, 1)]).unique()
    triples, left = statements.triples.clone(), torch.arange(len(statements))
    for attempt in range(_TRIES * any_kind, 2 * _TRIES):
        sides, draws = (torch.randint(limit, left.shape, generator=generator) for limit in (2, 2**62))
        tried = statements.triples[left]
        starts, stops = (torch.searchsorted(pool, (2 * tried[:, 1] + sides + i) << 32) for i in (0, 1))
        others = pool[starts + draws % (stops - starts)] & 0xFFFFFFFF if attempt < _TRIES else draws % entities
        triples[left] = tried.scatter_(1, 2 * sides[:, None], others[:, None])
        keys = triple_keys(tried)
        left = left[taken[torch.searchsorted(taken, keys).clamp_max(len(taken) - 1)] == keys]
    found = torch.ones(len(statements), dtype=torch.bool).index_fill_(0, left, False)
    return Statements(triples, statements.offsets, statements.qualifiers).take(found), found


def plausibility(ranker: Ranker, graph: Graph, statements: Statements) -> np.ndarray:
    """Four values for each statement: its head's and its tail's score, and both as log-probabilities.

    A statement that the graph has is barred, so that it is not its own evidence.
    """
    examples = Examples.every(statements, ids=graph.find_relatives(statements))
    answers, out = examples.answers.to(ranker.device), torch.empty(len(examples), 2, device=ranker.device)
    for batch in ranker.batches(examples.queries):
        own = batch.scores[batch.rows, answers[batch.asked]]
        out[batch.asked] = torch.stack([own, own - batch.scores.logsumexp(1)[batch.rows]], dim=1)
    return torch.cat(require_finite(out).chunk(2), dim=1).cpu().double().numpy()


class _Design(NamedTuple):
    """The mean and the spread of each value of `plausibility`, and the number of relations."""

    means: np.ndarray
    spreads: np.ndarray
    num_relations: int

    def __call__(self, features: np.ndarray, relations: np.ndarray) -> sparse.csr_array:
        """Standard scores in columns that all relations share, and again, with a constant, in their own relation's."""
        features = (features - self.means) / self.spreads
        own = np.column_stack([features / 2, np.ones(len(features))])
        rows, places = np.indices(own.shape).reshape(2, -1)
        columns = relations[rows] * own.shape[1] + places
        by_relation = sparse.coo_array(
            (own.ravel(), (rows, columns)), shape=(len(own), self.num_relations * own.shape[1])
        )
        return sparse.hstack([sparse.coo_array(features), by_relation], format="csr")


def best_threshold(scores: np.ndarray, truth: np.ndarray) -> float:
    """The value above which calling a statement true is right most often: halfway between two scores."""
    values, positions = np.unique(scores, return_inverse=True)
    gains = np.concatenate([[0], np.bincount(positions, np.where(truth, -1, 1)).cumsum()])
    cuts = np.concatenate([[values[0] - 1], (values[:-1] + values[1:]) / 2, [values[-1] + 1]])
    best = np.flatnonzero(gains == gains.max())
    return float(cuts[best[len(best) // 2]])


@dataclass
class Classifier:
    """Weights and a threshold for each relation, and a logistic curve around it, fitted on validation statements."""

    features: Callable[[Statements], np.ndarray]
    design: _Design
    weights: np.ndarray
    thresholds: np.ndarray
    slope: float

    @classmethod
    def fit(cls, describe: Callable[[Statements], np.ndarray], count: int, true: Statements, false: Statements) -> Self:
        """``count`` is the number of relations."""
        from sklearn.linear_model import LogisticRegression

        both = Statements.cat([true, false])
        features, relations = describe(both), both.triples[:, 1].numpy()
        truth, design = np.arange(len(both)) < len(true), _Design(features.mean(0), features.std(0).clip(1e-6), count)
        matrix = design(features, relations)
        weights = LogisticRegression(max_iter=1000).fit(matrix, truth).coef_[0]
        scores = matrix @ weights
        thresholds = np.full(count, best_threshold(scores, truth))
        for relation in np.flatnonzero(np.bincount(relations) >= _ENOUGH):
            thresholds[relation] = best_threshold(scores[relations == relation], truth[relations == relation])
        curve = LogisticRegression(fit_intercept=False).fit((scores - thresholds[relations])[:, None], truth)
        return cls(describe, design, weights, thresholds, float(curve.coef_[0, 0]))

    def probabilities(self, statements: Statements) -> Tensor:
        """Above one half is the verdict "true"."""
        features, relations = self.features(statements), statements.triples[:, 1].numpy()
        scores = self.design(features, relations) @ self.weights
        return torch.from_numpy(self.slope * (scores - self.thresholds[relations])).sigmoid()
