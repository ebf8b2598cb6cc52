"""Scores with evidence. Each is the logarithm of the probability that an entity is the answer which the graph lacks."""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from ..engine.scoring import require_finite
from ..graph.queries import Queries
from ..graph.statements import ROLES_PER_RELATION, Statements
from .combiner import Combiner
from .features import Describer, Prior


class Judged(NamedTuple):
    """For each query, about the entity that was put in its open place."""

    scores: Tensor
    priors: Tensor
    features: Tensor
    roles: Tensor
    #: The likeliest other candidate, or -1, and its score
    rivals: Tensor
    rival_scores: Tensor


@dataclass(frozen=True)
class Scores:
    """Entities off the shortlist share what the combiner leaves for them, in the prior's proportions."""

    describe: Describer
    prior: Prior
    combiner: Combiner

    @torch.no_grad()
    def __call__(self, queries: Queries) -> Tensor:
        """An answer that the graph has is certain. Its score is 0 or a little more, in the prior's order."""
        lists, scores, total, stored, stored_scores = self.describe(queries.to(torch.device("cpu")), self.prior)
        combined = self.combiner(lists)
        shifts = (combined[:, -1:].to(scores.device) - total).nan_to_num(0, 0, 0)
        torch.add(shifts, scores, alpha=self.prior.scale, out=scores)
        rows, places = (lists.candidates >= 0).nonzero().unbind(1)
        scores[rows, lists.candidates[rows, places]] = combined[rows, places].to(scores.device)
        scores[stored] = stored_scores.atan() / torch.pi + 0.5
        return scores

    @torch.no_grad()
    def judge(self, queries: Queries, entities: Tensor) -> Judged:
        """Each entity joins its query's shortlist. It must not be a stored answer, unless that is barred."""
        lists = self.describe(queries, self.prior, entities).shortlists
        combined, rows = self.combiner(lists)[:, :-1], torch.arange(len(entities))
        places = (lists.candidates == entities[:, None]).byte().argmax(1)
        own = require_finite(combined[rows, places])
        combined[rows, places] = -torch.inf
        rival_scores, rivals = combined.max(1)
        return Judged(
            own,
            lists.priors[rows, places],
            lists.features[rows, places],
            lists.roles,
            lists.candidates[rows, rivals],
            rival_scores,
        )


class Unseen(NamedTuple):
    """What a model has no trained vector for: the entities under a mask, and the relations from an id on."""

    entities: Tensor
    first_relation: int

    def among(self, statements: Statements) -> Tensor:
        """Whether each statement has any. An open place is none."""
        entities, relations = statements.entities, statements.roles // ROLES_PER_RELATION
        is_new = (self.entities[entities] & (entities >= 0)) | (relations >= self.first_relation)
        return statements.entity_owners[is_new].bincount(minlength=len(statements)) > 0


@dataclass(frozen=True)
class Mixed:
    """For a graph that has outgrown its model. The graph alone scores new entities, and queries that have any."""

    alone: Scores
    joint: Scores
    unseen: Unseen

    def __call__(self, queries: Queries) -> Tensor:
        queries = queries.to(torch.device("cpu"))
        scores, rows = self.alone(queries), (~self.unseen.among(queries.statements)).nonzero()[:, 0]
        if len(rows):
            old, new = self.joint(queries[rows]).cpu(), scores[rows][:, self.unseen.entities]
            left = (-new.exp().where(new < 0, 0).sum(1, keepdim=True)).clamp_min(-0.999999).log1p()
            old, width = old + left * (old < 0), old.shape[1]
            scores[rows, :width] = scores[rows, :width].where(self.unseen.entities[:width], old)
        return scores
