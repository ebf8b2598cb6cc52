"""HRS scores by matrix product."""

from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

from ...graph.queries import HEAD, Queries
from ...ops.products import linear
from ...ops.rows import gather
from ...ops.selection import Choice
from ..bonus import Loops
from ..forms import Form, Groups, relation_groups
from ..scorer import Candidates, Lookup, Probe
from ..stock import TripleScorer

if TYPE_CHECKING:
    from .models import HRSModel


class HRSScorer(TripleScorer):
    """Scores every option of a query's relation, then keeps each candidate's own."""

    model: "HRSModel"

    def __init__(self, model: "HRSModel", **options: Any) -> None:
        super().__init__(model, **options)
        self.width = model.hierarchy.options.shape[1]
        self.by_teacher = self.width > 1 and model.interaction.assignment == "teacher"

    def entities(self, ids: Tensor) -> Tensor:
        table = self.model.entities
        vectors = table.vectors(ids, sparse=self.sparse)
        if table.regularizer is not None:
            table.regularizer.update(vectors)
        return table.dropped(vectors)

    def candidates(self, ids: Tensor, vectors: Tensor) -> Candidates:
        return Candidates(ids, vectors, self.model.hierarchy.entities.index_select(0, ids) if self.by_teacher else None)

    def encode(self, queries: Queries, lookup: Lookup) -> Probe:
        groups = relation_groups(queries.triples[:, 1], queries.slots == HEAD, inverse=self.model.use_inverse_triples)
        known = self.inputs(queries)
        probe = self.encode_pairs(known, lookup(known), groups)
        if self.model.loops is None:
            return probe
        return Loops(known, self.model.loop_amounts(groups.relations[groups.of_query])).around(probe)

    def encode_pairs(self, known: Tensor, vectors: Tensor, groups: Groups) -> Probe:
        model, hierarchy = self.model, self.model.hierarchy
        model.note_batch(len(known))
        options = model.relations.vectors(groups.relations, sparse=self.sparse)
        relations = model.relations.dropped(gather(options.flatten(1), groups.of_query)).unflatten(1, options.shape[1:])
        normals = None if model.normals is None else model.normals.vectors(groups.relations, sparse=self.sparse)
        form = Form(model.interaction.base, vectors, relations, groups, normals)
        if not self.by_teacher:
            return lambda candidates: form.scores(candidates, self.dtype)
        # The nearest centroid c maximises t.c - h.c - |c|^2 / 2: a part for the candidate, and one for the query.
        centroids = hierarchy.option_centroids(groups.relations) * groups.signs[:, None, None]
        priors = -torch.linalg.vecdot(centroids[groups.of_query], hierarchy.entities[known, None])
        priors -= centroids.square().sum(-1)[groups.of_query] / 2

        def probe(candidates: Candidates) -> Tensor:
            assert candidates.extra is not None
            affinity = linear(centroids.flatten(0, 1), candidates.extra).unflatten(0, centroids.shape[:2])
            return form.scores(candidates, self.dtype, Choice(groups.of_query, affinity, priors))

        return probe
