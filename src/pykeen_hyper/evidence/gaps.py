"""How many answers a query is likely to lack, and how likely a suggested triple is to be true."""

import numpy as np
import torch
from torch import Tensor

from ..engine.scoring import Ranker
from ..engine.top import top_answers
from ..graph.answers import ImpliedAnswers, example_keys
from ..graph.keys import group, triple_keys
from ..graph.queries import QUALIFIER, Examples, Queries
from ..graph.statements import Statements
from .evidence import Gaps
from .index import open_roles

#: A role's own counts weigh as much as those expected of it once this many queries have them.
_SMOOTHING = 5
#: A query with this gap is asked as often without a further answer as with one.
_IDLE = 0.02
_SAMPLE, _TOP = 1000, 3


def open_queries(facts: Statements) -> tuple[Queries, Tensor]:
    """Each (head, relation) and (relation, tail) of the main triples, and its number of answers."""
    examples = Examples.every(Statements.from_triples(facts.triples[group(triple_keys(facts.triples))[0]]))
    firsts, numbers = group(example_keys(examples))
    return examples[firsts].queries, numbers.bincount()


def expected_gaps(facts: Statements, queries: Queries, counts: Tensor) -> Tensor:
    """For head and tail queries with ``counts`` answers: how many more they have, up to a constant factor.

    This is Good and Turing's estimate. If facts are lost at random, a query is left with n answers of n + 1 as often as
    others still have n + 1. So a relation with one answer everywhere lacks none where it has one.
    """
    stored, sizes = open_queries(facts.take(torch.isin(facts.triples[:, 1], queries.triples[:, 1].unique())))
    others, roles = open_roles(stored), open_roles(queries)
    keys, width = (others << 32 | sizes).sort().values, int(roles.max()) + 1

    def having(answers: Tensor) -> Tensor:
        return torch.searchsorted(keys, roles << 32 | answers, right=True) - torch.searchsorted(
            keys, roles << 32 | answers
        )

    shared = (others.bincount(sizes * (sizes > 1), width) + 1)[roles] / (others.bincount(sizes, width) + 2)[roles]
    expected = (counts + 1) * having(counts + 1) + _SMOOTHING * counts * shared
    return (expected / (having(counts) + _SMOOTHING)).float()


def lacks_an_answer(facts: Statements, queries: Queries, counts: Tensor) -> Tensor:
    """The probability that a query which is asked has a further answer: near 1, unless its like hardly ever do."""
    out, rows = torch.ones(len(queries)), ((counts > 0) & (queries.slots < QUALIFIER)).nonzero()[:, 0]
    if len(rows):
        expected = expected_gaps(facts, queries[rows], counts[rows])
        out[rows] = expected / (expected + _IDLE)
    return out


def fit_gaps(ranker: Ranker, facts: Statements, validation: Statements, generator: torch.Generator) -> Gaps:
    """A logistic curve from the score of a suggestion to its being true, given that it is no held-out fact.

    Validation is taken to be one of three equal parts of what the graph lacks. The test facts are another, and the
    third is unknown.
    """
    from scipy.optimize import minimize
    from scipy.special import expit

    queries, counts = open_queries(facts)
    expected = expected_gaps(facts, queries, counts)
    chosen = (expected / torch.empty_like(expected).exponential_(generator=generator)).topk(min(_SAMPLE, len(counts)))[
        1
    ]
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
