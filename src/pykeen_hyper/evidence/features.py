"""Shortlists, and the features of their candidates."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import torch
from scipy import sparse
from torch import Tensor
from torch.nn import functional

from .. import kernels
from ..graph.answers import example_keys, matches
from ..graph.edges import ROLES_PER_RELATION
from ..graph.graph import Graph
from ..graph.keys import statement_keys
from ..graph.queries import Examples, Queries
from ..graph.statements import offsets_of
from ..ops.dispatch import launch
from ..ops.top import top_scores
from .index import anchors_of, barred_families, index_of, open_roles
from .popularity import Popularity
from .rules import WORK, Rules

#: A shortlist has the prior's best candidates, and then the graph's.
FROM_PRIOR, FROM_GRAPH = 48, 47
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


def columns(qualified: bool) -> list[tuple[str, float]]:
    return CANDIDATE_COLUMNS + ANCHOR_COLUMNS * (3 if qualified else 1)


def batch_size_of(graph: Graph) -> int:
    return min(256, max(16, 2**23 // graph.num_entities))


@dataclass(frozen=True)
class Prior:
    """Scores for the first entities of the graph, from a model with its vectors or from popularity."""

    scores: Callable[[Queries], Tensor]
    #: Of length 1, on the device of the scores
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
    #: The prior's log-probabilities of the entities that are on no shortlist, and -inf for the others
    rest: Tensor
    #: The answers that the graph has, as rows and entities, and their prior scores. They are no candidates.
    stored: tuple[Tensor, Tensor]
    stored_scores: Tensor


def _stored(graph: Graph) -> tuple[Tensor, Tensor, Tensor]:
    examples = Examples.every(graph.statements, qualifier_copies=1)
    keys, order = example_keys(examples).sort()
    return keys, examples.answers[order].int(), graph.families[examples.rows[order]].int()


def stored_answers(queries: Queries, graph: Graph) -> tuple[Tensor, Tensor]:
    """The answers that the graph has for these very queries, as rows and entities, without barred ones."""
    keys, answers, families = graph.index(_stored)
    rows, places = matches(keys, statement_keys(queries.statements))
    kept = families[places] != barred_families(queries, graph)[rows]
    return rows[kept], answers[places[kept]].long()


class Describer:
    """Rules and role fits, applied to one graph. With ``qualified``, a query's further entities are anchors too."""

    def __init__(self, graph: Graph, rules: Rules, fits: Tensor, *, qualified: bool) -> None:
        self.graph, self.rules, self.fits, self.qualified = graph, rules, fits, qualified
        self.trie, self.popularity = rules.trie(graph), Popularity(graph)
        shape = (ROLES_PER_RELATION * graph.num_relations,) * 2
        self._fits = sparse.csr_array((fits[:, 2].numpy(), tuple(fits[:, :2].long().numpy().T)), shape)
        self._floors = torch.tensor([floor for _, floor in columns(qualified)])

    def __call__(self, queries: Queries, prior: Prior, extra: Tensor | None = None) -> Described:
        """``queries`` are on the CPU. ``extra`` has a further candidate for each, which is to be judged."""
        scores, stored = prior.scores(queries), stored_answers(queries, self.graph)
        stored = (stored[0][stored[1] < scores.shape[1]], stored[1][stored[1] < scores.shape[1]])
        stored_scores = scores[stored]
        scores[stored] = -torch.inf
        rest = (scores if prior.scale == 1 else scores.mul_(prior.scale)).log_softmax(1)
        rest[(scores.amax(1) == -torch.inf).nonzero()[:, 0]] = -torch.inf  # every entity is a stored answer
        values, best = (part.cpu() for part in top_scores(rest, FROM_PRIOR))
        given = best.where(values > -torch.inf, -1)
        given = given if extra is None else torch.cat([given, extra[:, None]], dim=1)
        on_host = rest.cpu()
        popularity = on_host if prior.scores is self.popularity else self.popularity(queries)
        candidates, features, roles = self._from_graph(queries, on_host, popularity, given)

        places = candidates.to(rest.device)
        priors = rest.gather(1, places.clamp_min(0)).masked_fill_(places < 0, -torch.inf)
        rest.scatter_(1, places.where(places >= 0, best[:, :1].to(rest.device)), -torch.inf)
        priors = torch.cat([priors, rest.logsumexp(1, keepdim=True)], dim=1).cpu()
        of_model = torch.zeros(*priors.shape, MODEL_WIDTH)
        if prior.vectors is not None:
            of_model[..., 0] = (priors / 4 + 2).clamp_min(-3)
            of_model[..., 1] = ((priors - values[:, :1]).nan_to_num(0) / 4).clamp(-4, 4)
            of_model[..., 2] = torch.arange(priors.shape[1]).clamp_max(FROM_PRIOR).log1p() - 3
            of_model[:, :-1, 3:] = _cosines(prior.vectors, places, queries.subjects, stored).cpu()
        is_rest = torch.zeros(*priors.shape, 1).index_fill_(1, torch.tensor(candidates.shape[1]), 1)
        features = torch.cat([features.div_(self._floors).log1p_().div_(3), is_rest, of_model], dim=2)
        return Described(Shortlists(candidates, features, priors, roles), rest, stored, stored_scores)

    def _from_graph(
        self, queries: Queries, prior: Tensor, popularity: Tensor, given: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        candidates, roles = functional.pad(given, (0, FROM_GRAPH)), open_roles(queries)
        # The place for all other entities has the columns of the query alone, as an empty one does.
        wide = torch.zeros(len(queries), candidates.shape[1] + 1, len(self._floors))
        distinct, rows = roles.unique(return_inverse=True)
        launch(
            kernels.shortlist.fill,
            len(queries),
            *(self.graph.index(index_of), self.trie),
            anchors_of(queries, self.graph, self.rules.root_codes, several=self.qualified),
            *(barred_families(queries, self.graph), roles, self._fits[distinct.numpy()].toarray(), rows),
            *(
                prior,
                popularity,
                given.shape[1],
                candidates,
                wide,
            ),
            size=len(queries) * WORK,
        )
        return candidates, wide, roles


def _cosines(vectors: Tensor, candidates: Tensor, subjects: Tensor, stored: tuple[Tensor, ...]) -> Tensor:
    """To the subject, to the nearest of the first stored answers, and to those on average."""
    rows, answers = stored
    places = torch.arange(len(rows)) - offsets_of(rows.bincount(minlength=len(subjects)))[rows]
    others = torch.full((len(subjects), 1 + _COMPARED), -1).index_fill_(1, torch.tensor(0), 0)
    others[:, 0], first = subjects, places < _COMPARED
    others[rows[first], 1 + places[first]] = answers[first]
    others = others.to(vectors.device)
    left, right = (functional.embedding(ids.clamp_min(0), vectors) for ids in (candidates, others))
    cosines = (left @ right.transpose(1, 2)) * (others >= 0)[:, None]
    mean = cosines[..., 1:].sum(2) / (others[:, 1:] >= 0).sum(1, keepdim=True).clamp_min(1)
    return 2 * torch.stack([cosines[..., 0], cosines[..., 1:].amax(2), mean], dim=2)
