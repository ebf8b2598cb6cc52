"""How many answers a query is likely to lack, and how likely a suggested triple is to be true."""

import numpy as np
import torch
from torch import Tensor

from ..engine.scoring import Ranker
from ..engine.top import top_answers
from ..graph.answers import ImpliedAnswers, example_keys
from ..graph.keys import group, triple_keys
from ..graph.queries import QUALIFIER, Examples, Queries
from ..graph.statements import Statements, offsets_of
from .evidence import Gaps
from .index import open_roles

#: A role's own counts weigh as much as those expected of it once this many queries have them.
_SMOOTHING = 5
#: A query with this gap is asked as often without a further answer as with one.
_IDLE = 0.02
_SAMPLE, _TOP = 1000, 3


class AnswerCounts:
    """How many answers the head and tail queries of some facts have. A relation is counted when it is first asked."""

    def __init__(self, facts: Statements) -> None:
        self._triples = facts.triples
        #: The relations so far, and each of their queries as its role and its number of answers
        self._counted = (facts.triples[:0, 1], facts.triples[:0, 1])

    def open_queries(self, relations: Tensor) -> tuple[Queries, Tensor]:
        """Each (head, relation) and (relation, tail) of the relations' main triples, and its number of answers."""
        triples = self._triples[np.isin(self._triples[:, 1].numpy(), relations.numpy(), kind="table").nonzero()[0]]
        examples = Examples.every(Statements.from_triples(triples[group(triple_keys(triples))[0]]))
        firsts, numbers = group(example_keys(examples))
        queries, sizes, (counted, keys) = examples[firsts].queries, numbers.bincount(), self._counted
        new = (open_roles(queries) << 32 | sizes)[~torch.isin(queries.triples[:, 1], counted)]
        self._counted = torch.cat([counted, relations]).unique(), torch.cat([keys, new]).sort().values
        return queries, sizes

    def _keys(self, relations: Tensor) -> Tensor:
        if len(new := relations[~torch.isin(relations, self._counted[0])].unique()):
            self.open_queries(new)
        return self._counted[1]

    def expected_gaps(self, queries: Queries, counts: Tensor) -> Tensor:
        """For head and tail queries with ``counts`` answers: how many more they have, up to a constant factor.

        This is Good and Turing's estimate. If facts are lost at random, a query is left with n answers of n + 1 as
        often as others still have n + 1. So a relation with one answer everywhere lacks none where it has one.
        """
        keys, roles = self._keys(queries.triples[:, 1]), open_roles(queries)
        totals = offsets_of(keys & 0xFFFFFFFF)

        def first(answers: Tensor | int) -> Tensor:
            return torch.searchsorted(keys, (roles << 32) + answers)

        def having(answers: Tensor) -> Tensor:
            return first(answers + 1) - first(answers)

        several, every = (totals[first(2**32)] - totals[first(least)] for least in (2, 1))
        expected = (counts + 1) * having(counts + 1) + _SMOOTHING * counts * (several + 1.0) / (every + 2)
        return expected / (having(counts) + _SMOOTHING)

    def lacks_an_answer(self, queries: Queries, counts: Tensor) -> Tensor:
        """The probability that a query which is asked has a further answer: near 1, unless its like hardly ever do."""
        out, rows = torch.ones(len(queries)), ((counts > 0) & (queries.slots < QUALIFIER)).nonzero()[:, 0]
        expected = self.expected_gaps(queries[rows], counts[rows])
        return out.index_copy_(0, rows, expected / (expected + _IDLE))


def fit_gaps(ranker: Ranker, facts: Statements, validation: Statements, generator: torch.Generator) -> Gaps:
    """A logistic curve from the score of a suggestion to its being true, given that it is no held-out fact.

    Validation is taken to be one of three equal parts of what the graph lacks. The test facts are another, and the
    third is unknown.
    """
    from scipy.optimize import minimize
    from scipy.special import expit

    counted = AnswerCounts(facts)
    queries, counts = counted.open_queries(facts.triples[:, 1].unique())
    expected = counted.expected_gaps(queries, counts)
    priorities = expected / torch.empty_like(expected).exponential_(generator=generator)
    chosen = priorities.topk(min(_SAMPLE, len(counts))).indices
    top = top_answers(ranker, queries[chosen], ImpliedAnswers(facts.to(ranker.device)), _TOP, hide_known=True)
    is_true = ImpliedAnswers(validation).holds(queries[chosen], top.entities)
    scores = top.scores + expected[chosen, None].log()
    x, y = (part[scores.isfinite()].double().numpy() for part in (scores, is_true))
    share = len(validation) / len(facts)
    usual = np.array([1, np.log(share)])

    def loss(curve: np.ndarray) -> float:
        shares = (expit(curve[0] * x + curve[1] + np.log(3)) / 3).clip(1e-12)
        prior = ((curve - usual) ** 2).sum()  # for few validation facts
        return prior - y @ np.log(shares) - (1 - y) @ np.log1p(-shares)

    slope, intercept = minimize(loss, usual, bounds=[(0.1, None), (None, None)]).x.tolist()
    return Gaps(slope, intercept, share)
