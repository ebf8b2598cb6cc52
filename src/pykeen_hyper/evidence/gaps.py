"""How many answers a query is likely to lack, and how likely a suggested triple is to be true."""

import numpy as np
import torch
from torch import Tensor

from ..engine.scoring import Ranker
from ..engine.top import top_answers
from ..graph.answers import ImpliedAnswers
from ..graph.keys import group, triple_keys
from ..graph.queries import HEAD, QUALIFIER, TAIL, Queries
from ..graph.statements import ROLES_PER_RELATION, Statements, offsets_of
from ..ops.distinct import distinct
from .evidence import Gaps
from .index import open_roles

#: A role's own counts weigh as much as those expected of it once this many queries have them.
_SMOOTHING = 5
#: A query with this gap is asked as often without a further answer as with one.
_IDLE = 0.02
_SAMPLE, _TOP = 1000, 3


def _tally(values: Tensor) -> tuple[Tensor, Tensor]:
    """NumPy sorts several times faster than torch, and in less memory."""
    found, counts = np.unique(values.numpy(), return_counts=True)
    return torch.from_numpy(found), torch.from_numpy(counts)


class AnswerCounts:
    """How many answers the head and tail queries of some facts have. A relation is counted when it is first asked."""

    def __init__(self, facts: Statements) -> None:
        self._triples, none = facts.triples, facts.triples[:0, 1]
        #: The relations so far; each pair of a role and a number of answers, in order; and how many queries have it
        self._counted = (none, none, none)

    def _count(self, relations: Tensor) -> tuple[Tensor, Tensor]:
        """The queries of the relations' main triples, each as its role and subject, and their numbers of answers."""
        triples = self._triples[np.isin(self._triples[:, 1].numpy(), relations.numpy(), kind="table").nonzero()[0]]
        triples = triples[group(triple_keys(triples))[0]]
        codes = torch.cat(
            [(ROLES_PER_RELATION * triples[:, 1] + i) << 32 | triples[:, 2 - 2 * i] for i in (HEAD, TAIL)]
        )
        codes, sizes = _tally(codes)
        counted, keys, numbers = self._counted
        new_keys, new_numbers = _tally(codes >> 32 << 32 | sizes)
        is_new = ~torch.isin((new_keys >> 32) // ROLES_PER_RELATION, counted)
        keys, order = torch.cat([keys, new_keys[is_new]]).sort()
        self._counted = torch.cat([counted, relations]).unique(), keys, torch.cat([numbers, new_numbers[is_new]])[order]
        return codes, sizes

    def open_queries(self, relations: Tensor) -> tuple[Queries, Tensor]:
        """Each (head, relation) and (relation, tail) of the relations' main triples, and its number of answers."""
        codes, sizes = self._count(relations)
        subjects, roles = codes & 0xFFFFFFFF, codes >> 32
        triples = torch.stack([subjects, roles // ROLES_PER_RELATION, subjects], dim=1)
        return Queries.of(Statements.from_triples(triples), roles % ROLES_PER_RELATION), sizes

    def expected_gaps(self, queries: Queries, counts: Tensor) -> Tensor:
        """For head and tail queries with ``counts`` answers: how many more they have, up to a constant factor.

        This is Good and Turing's estimate. If facts are lost at random, a query is left with n answers of n + 1 as
        often as others still have n + 1. So a relation with one answer everywhere lacks none where it has one.
        """
        asked, rows = distinct(open_roles(queries) << 32 | counts)
        roles, counts = asked >> 32, asked & 0xFFFFFFFF
        relations = (roles // ROLES_PER_RELATION).unique()
        if len(new := relations[~torch.isin(relations, self._counted[0])]):
            self._count(new)
        _, keys, numbers = self._counted
        queries_before, answers_before = offsets_of(numbers), offsets_of(numbers * (keys & 0xFFFFFFFF))

        def first(answers: Tensor | int) -> Tensor:
            return torch.searchsorted(keys, (roles << 32) + answers)

        def having(answers: Tensor) -> Tensor:
            return queries_before[first(answers + 1)] - queries_before[first(answers)]

        several, every = (answers_before[first(2**32)] - answers_before[first(least)] for least in (2, 1))
        expected = (counts + 1) * having(counts + 1) + _SMOOTHING * counts * (several + 1.0) / (every + 2)
        return (expected / (having(counts) + _SMOOTHING))[rows]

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
    queries, expected = queries[chosen], expected[chosen]
    top = top_answers(ranker, queries, ImpliedAnswers(facts.to(ranker.device)), _TOP, hide_known=True)
    is_true = ImpliedAnswers(validation).holds(queries, top.entities)
    scores = top.scores + expected[:, None].log()
    x, y = (part[scores.isfinite()].double().numpy() for part in (scores, is_true))
    share = len(validation) / len(facts)
    usual = np.array([1, np.log(share)])

    def loss(curve: np.ndarray) -> float:
        shares = (expit(curve[0] * x + curve[1] + np.log(3)) / 3).clip(1e-12)
        prior = ((curve - usual) ** 2).sum()  # for few validation facts
        return prior - y @ np.log(shares) - (1 - y) @ np.log1p(-shares)

    slope, intercept = minimize(loss, usual, bounds=[(0.1, None), (None, None)]).x.tolist()
    return Gaps(slope, intercept, share)
