"""The probability that a whole statement is true, from the evidence for its head and for its tail."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from ..graph.queries import Examples
from ..graph.statements import Statements
from ..ops.progress import progress_bar
from .features import batch_size_of
from .scores import Judged, Scores

#: Statements whose features are held at once
_CHUNK = 2**15
_FOLDS = 3


def judge_all(scores: Scores, statements: Statements, barred: Tensor | None = None) -> Iterator[Judged]:
    """Each part has a row for the heads and one for the tails. A statement that the graph has is barred.

    So are its mirrors. For any other statement, ``barred`` may name one.
    """
    graph, size = scores.describe.graph, batch_size_of(scores.describe.graph)
    ids = graph.find_relatives(statements)
    ids = ids if barred is None else ids.where(ids >= 0, barred)
    with progress_bar(desc="Judging", unit="query", total=2 * len(statements), delay=2, leave=False) as bar:
        for rows in (slice(start, start + _CHUNK) for start in range(0, len(statements), _CHUNK)):
            examples, parts = Examples.every(statements.take(rows), ids=ids[rows]), []
            order = examples.queries.by_relation()
            for batch in order.split(size):
                parts.append(scores.judge(examples[batch].queries, examples[batch].answers))
                bar.update(len(batch))
            yield Judged(*(torch.cat(part)[order.argsort()].unflatten(0, (2, -1)) for part in zip(*parts, strict=True)))


def likelier(judged: Judged) -> tuple[Tensor, Tensor]:
    """For each statement, the likeliest entity that beats its head or its tail, or -1, and which of the two."""
    best, sides = judged.rival_scores.where(judged.rival_scores > judged.scores, -torch.inf).max(0)
    return judged.rivals.gather(0, sides[None])[0].where(best > -torch.inf, -1), sides


def _columns(judged: Judged) -> np.ndarray:
    """The relation comes first."""
    scores = torch.stack([judged.scores, judged.priors, judged.rival_scores], dim=2).clamp_min(-30)
    return torch.cat([judged.roles[0, :, None], *torch.cat([scores, judged.features], dim=2)], dim=1).numpy()


@dataclass(frozen=True)
class Judge:
    """Logistic regression and boosted trees on the features of both sides. True and false weigh the same.

    The line ranks better, and the trees keep it from approving a statement that is unlike all those seen.
    """

    scores: Scores
    #: What it was fitted on
    columns: np.ndarray
    truth: np.ndarray
    linear: Any
    trees: Any
    trees_share: float

    @classmethod
    def fit(
        cls, scores: Scores, true: Statements, false: Statements, barred: Tensor | None = None, *, made: bool
    ) -> Self:
        """If the false statements were ``made``, the trees have less say, as they also learn how that was done."""
        from sklearn.ensemble import HistGradientBoostingClassifier
        from sklearn.linear_model import LogisticRegression
        from sklearn.pipeline import make_pipeline
        from sklearn.preprocessing import StandardScaler

        columns = np.concatenate(list(map(_columns, [*judge_all(scores, true), *judge_all(scores, false, barred)])))
        truth, line = (
            np.arange(len(columns)) < len(true),
            LogisticRegression(C=0.1, max_iter=500, class_weight="balanced"),
        )
        # With weights, binning alone takes ten times as long as all else. `_blend` balances the trees instead.
        trees = HistGradientBoostingClassifier(
            learning_rate=0.06, max_iter=150, max_leaf_nodes=12, max_features=0.3, early_stopping=False, random_state=0
        )
        linear = make_pipeline(StandardScaler(), line).fit(columns[:, 1:], truth)
        return cls(scores, columns, truth, linear, trees.fit(columns, truth), 0.5 if made else 0.75)

    def _blend(self, line: np.ndarray, trees: np.ndarray) -> Tensor:
        balanced = trees - np.log(self.truth.sum() / (~self.truth).sum())
        return torch.from_numpy(line + self.trees_share * (balanced - line)).double().sigmoid()

    def curve(self, judged: Judged) -> Tensor:
        columns = _columns(judged).clip(self.columns.min(0), self.columns.max(0))  # a line says nothing beyond them
        return self._blend(self.linear.decision_function(columns[:, 1:]), self.trees.decision_function(columns))

    def probabilities(self, statements: Statements) -> Tensor:
        return torch.cat([self.curve(judged) for judged in judge_all(self.scores, statements)])

    def of_true(self) -> Tensor:
        """The probabilities of the true statements that it was fitted on, each from a fit that has not seen it."""
        from sklearn.model_selection import cross_val_predict

        if min(self.truth.sum(), (~self.truth).sum()) < _FOLDS:
            return torch.full((int(self.truth.sum()),), 0.5, dtype=torch.float64)
        line, trees = (
            cross_val_predict(model, columns, self.truth, cv=_FOLDS, method="decision_function")[self.truth]
            for model, columns in ((self.linear, self.columns[:, 1:]), (self.trees, self.columns))
        )
        return self._blend(line, trees)
