"""Shortlists, and the features of their candidates."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Self

import torch
from scipy import sparse
from torch import Tensor
from torch.nn import functional

from .. import kernels
from ..graph.answers import example_keys, matches
from ..graph.graph import Graph
from ..graph.keys import statement_keys
from ..graph.nearby import LazyIndex, on_topic, topics_of
from ..graph.queries import Examples, Queries
from ..graph.statements import ROLES_PER_RELATION, Statements, offsets_of
from ..ops.dispatch import launch
from ..ops.top import top_scores
from .index import anchors_of, barred_families, index_of, open_roles
from .popularity import Popularity
from .rules import WORK, Rules, path_length

#: A shortlist has the prior's best candidates, and then the graph's: more of those, the longer its paths are.
FROM_PRIOR, _FROM_GRAPH_PER_STEP = 48, 32
#: Each column of the kernel: its group, and the value below which it hardly matters. A feature is log(1 + x / that).
CANDIDATE_COLUMNS = [("counts", 1.0)] * 3 + [("roles", 0.1)] * 3
ANCHOR_COLUMNS = [
    *[("peers", 0.01)] * 5,
    *[("nearness", 1e-4)] * 2,
    *[("paths", 1e-3)] * 3,
    *[("paths", 1e-4)] * 3,
    *[("paths", 1e-3)] * 5,
    ("paths", 1e-4),
    *[("paths", 1.0)] * 2,
    *[("paths", 1e-4)] * 6,
    *[("links", 0.05)] * 3,
    *[("counts", 1.0)] * 2,
]
#: The model's log-probability, its gap to the best, its rank, and cosines to the subject and the known answers
MODEL_WIDTH = 6
_COMPARED = 12

Pairs = tuple[Tensor, Tensor]


def columns(qualified: bool) -> list[tuple[str, float]]:
    return CANDIDATE_COLUMNS + ANCHOR_COLUMNS * (3 if qualified else 1)


def batch_size_of(graph: Graph) -> int:
    return min(256, max(64, 2**23 // graph.num_entities))


@dataclass(frozen=True)
class Prior:
    """Scores for the first entities of the graph, from a model with its vectors or from popularity."""

    scores: Callable[[Queries], Tensor]
    #: On the device of the scores
    vectors: Tensor | None = None
    #: What makes the scores log-probabilities, up to a constant
    scale: float = 1.0


class Shortlists(NamedTuple):
    """Each has a row for every query. A last place, after the candidates, stands for all other entities."""

    #: -1 in an empty place
    candidates: Tensor
    features: Tensor
    #: The prior's log-probability of each place
    priors: Tensor
    roles: Tensor


class Described(NamedTuple):
    shortlists: Shortlists
    #: The prior's scores of the entities that are on no shortlist, with -inf for the others, and their `_log_totals`
    rest: Tensor
    rest_total: Tensor
    #: The answers that the graph has, as rows and entities, and their prior scores. They are no candidates.
    stored: Pairs
    stored_scores: Tensor


def _stored(graph: Graph) -> LazyIndex[tuple[Tensor, Tensor, Tensor]]:
    def build(statements: Statements, ids: Tensor | None) -> tuple[Tensor, Tensor, Tensor]:
        examples = Examples.every(statements, qualifier_copies=1)
        keys, order = example_keys(examples).sort(stable=True)
        rows = examples.rows if ids is None else ids[examples.rows]
        return keys, examples.answers.int().index_select(0, order), rows.int().index_select(0, order)

    return LazyIndex(graph.statements, on_topic, build)


def stored_answers(queries: Queries, graph: Graph) -> Pairs:
    """The answers that the graph has for these very queries, as rows and entities, without barred ones."""
    keys, answers, ids = graph.index(_stored).covering(topics_of(queries))
    rows, places = matches(keys, statement_keys(queries.statements))
    if queries.bars_any:
        kept = graph.families[ids[places]] != barred_families(queries, graph)[rows]
        rows, places = rows[kept], places[kept]
    return rows, answers[places].long()


class Describer:
    """Rules and role fits, applied to one graph. With ``qualified``, a query's further entities are anchors too.

    Shortlists are sized for paths of the given ``length``, or else for the graph's.
    """

    def __init__(self, graph: Graph, rules: Rules, fits: Tensor, *, qualified: bool, length: int = 0) -> None:
        self.graph, self.rules, self.fits, self.qualified = graph, rules, fits, qualified
        self.trie, self.popularity = rules.trie(graph), Popularity(graph)
        shape = (ROLES_PER_RELATION * graph.num_relations,) * 2
        self._fits = sparse.csr_array((fits[:, 2].numpy(), tuple(fits[:, :2].long().numpy().T)), shape)
        self._scales = functional.pad(
            1 / torch.tensor([floor for _, floor in columns(qualified)]), (0, 1 + MODEL_WIDTH)
        )
        self._length = length or path_length(graph)

    def applied_to(self, graph: Graph) -> Self:
        """The same for another graph, with shortlists as long as these."""
        return type(self)(graph, self.rules, self.fits, qualified=self.qualified, length=self._length)

    def __call__(self, queries: Queries, prior: Prior, extra: Tensor | None = None) -> Described:
        """``queries`` are on the CPU. ``extra`` has a further candidate for each, which is to be judged."""
        scores, stored = prior.scores(queries), stored_answers(queries, self.graph)
        stored = (stored[0][stored[1] < scores.shape[1]], stored[1][stored[1] < scores.shape[1]])
        stored_scores = scores[stored]
        scores[stored] = -torch.inf
        values, best = top_scores(scores, FROM_PRIOR)
        given = best.where(values > -torch.inf, -1).cpu()
        given = given if extra is None else torch.cat([given, extra[:, None]], dim=1)
        is_popularity = prior.scores is self.popularity
        popularity = (scores, torch.arange(len(scores))) if is_popularity else self.popularity.table(queries)
        candidates, features, roles = self._from_graph(queries, given, stored, scores.shape[1], popularity)

        places = candidates.to(scores.device)
        priors = scores.gather(1, places.clamp_min(0)).masked_fill_(places < 0, -torch.inf)
        scores.scatter_(1, places.where(places >= 0, best[:, :1]), -torch.inf)
        rest_total = _log_totals(scores, prior.scale)
        priors = torch.cat([prior.scale * priors, rest_total], dim=1).cpu()
        priors = priors.log_softmax(1).where(priors != -torch.inf, -torch.inf)  # all may be stored answers
        if prior.vectors is not None:
            of_model = features[..., -MODEL_WIDTH:]
            of_model[..., 0] = (priors / 4 + 2).clamp_min(-3)
            of_model[..., 1] = ((priors - priors[:, :1]).nan_to_num(0) / 4).clamp(-4, 4)
            of_model[..., 2] = torch.arange(priors.shape[1]).clamp_max(FROM_PRIOR).log1p() - 3
            of_model[:, :-1, 3:] = _cosines(prior.vectors, places, queries.subjects, stored).cpu()
        return Described(Shortlists(candidates, features, priors, roles), scores, rest_total, stored, stored_scores)

    def _from_graph(
        self, queries: Queries, given: Tensor, stored: Pairs, entities: int, popularity: Pairs
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Add to the ``given`` candidates from the first ``entities``, and describe all. The model's columns stay 0."""
        further = min(_FROM_GRAPH_PER_STEP * self._length - 1, max(entities - FROM_PRIOR, 0))
        candidates, roles = functional.pad(given, (0, further)), open_roles(queries)
        # The place for all other entities has the columns of the query alone, as an empty one does.
        features = torch.zeros(len(queries), candidates.shape[1] + 1, len(self._scales))
        distinct, rows = roles.unique(return_inverse=True)
        launch(
            kernels.shortlist.fill,
            len(queries),
            *(index_of(self.graph, queries), self.trie),
            anchors_of(queries, self.graph, self.rules.root_codes, several=self.qualified),
            *(barred_families(queries, self.graph), roles, self._fits[distinct.numpy()].toarray(), rows),
            *(offsets_of(stored[0].bincount(minlength=len(queries))), stored[1], entities, *popularity),
            *(given.shape[1], candidates, features),
            size=len(queries) * WORK,
        )
        features.mul_(self._scales).add_(1).log_().div_(3)[:, -1, -MODEL_WIDTH - 1] = 1
        return candidates, features, roles


def _log_totals(scores: Tensor, scale: float) -> Tensor:
    """Each row's ``logsumexp(scale * scores)``, in parts that fit a CPU's cache."""
    parts = scores.split(1 + 2**17 // scores.shape[1] if scores.is_cpu else len(scores))
    return torch.cat([(scale * part).logsumexp(1, keepdim=True) for part in parts])


def _cosines(vectors: Tensor, candidates: Tensor, subjects: Tensor, stored: Pairs) -> Tensor:
    """To the subject, to the nearest of the first stored answers, and to those on average."""
    rows, answers = stored
    places = torch.arange(len(rows)) - offsets_of(rows.bincount(minlength=len(subjects)))[rows]
    others = torch.full((len(subjects), 1 + _COMPARED), -1).index_fill_(1, torch.tensor(0), 0)
    others[:, 0], first = subjects, places < _COMPARED
    others[rows[first], 1 + places[first]] = answers[first]
    others = others.to(vectors.device)
    left, right = (functional.embedding(ids.clamp_min(0), vectors) for ids in (candidates, others))
    right = functional.normalize(right, dim=2) * (others >= 0)[..., None]
    cosines = left @ right.transpose(1, 2) / torch.linalg.vector_norm(left, dim=2, keepdim=True).clamp_min(1e-12)
    mean = cosines[..., 1:].sum(2) / (others[:, 1:] >= 0).sum(1, keepdim=True).clamp_min(1)
    return 2 * torch.stack([cosines[..., 0], cosines[..., 1:].amax(2), mean], dim=2)
