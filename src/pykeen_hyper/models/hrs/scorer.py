"""HRS scores by matrix product."""

from typing import Any

import torch
from torch import Tensor

from ...graph.graph import Graph
from ...ops.products import linear
from ...ops.rows import gather
from ...ops.selection import Choice
from ..forms import Form, Groups, is_by_relation
from ..scorer import Candidates, EncodedQueries, Lookup, ScoreFunction, with_loop_bias
from ..stock import Pairs, TripleScorer


class HRSScorer(TripleScorer):
    """Scores every option of a query's relation, then keeps each candidate's own."""

    takes_tiles = True

    def __init__(self, model: Any, graph: Graph, **options: Any) -> None:
        super().__init__(model, graph, **options)
        self.width = model.hierarchy.options.shape[1]
        self.by_teacher = self.width > 1 and model.interaction.assignment == "teacher"
        # Adding the penalty's dense gradient to a sparse one waits for the device.
        self.is_replayable = model.entities.regularizer is None and not (self.sparse and any(model.penalties))
        self.is_replayable &= not is_by_relation(model.interaction.base)

    def entities(self, ids: Tensor) -> Tensor:
        table = self.model.entities
        vectors = table.vectors(ids, sparse=self.sparse)
        if table.regularizer is not None:
            table.regularizer.update(vectors)
        return table.dropped(vectors)

    def candidates(self, ids: Tensor, vectors: Tensor) -> Candidates:
        return Candidates(ids, vectors, self.model.hierarchy.entities.index_select(0, ids) if self.by_teacher else None)

    def penalty(self, batch_size: int) -> Tensor:
        return self.model.penalty(batch_size)

    def encode(self, inputs: Pairs, lookup: Lookup) -> EncodedQueries:
        subjects, groups = inputs
        plain = self.encode_pairs(subjects, lookup(subjects), groups)
        if self.model.loops is not None:
            plain = with_loop_bias(plain, subjects, self.model.loop_amounts(groups.relations[groups.of_query]))
        return EncodedQueries(plain)

    def encode_pairs(self, subjects: Tensor, vectors: Tensor, groups: Groups) -> ScoreFunction:
        model, hierarchy = self.model, self.model.hierarchy
        options = model.relations.vectors(groups.relations, sparse=self.sparse)
        relations = model.relations.dropped(gather(options.flatten(1), groups.of_query)).unflatten(1, options.shape[1:])
        normals = None if model.normals is None else model.normals.vectors(groups.relations, sparse=self.sparse)
        form = Form(model.interaction.base, vectors, relations, groups, normals)
        if not self.by_teacher:
            return lambda candidates: form.scores(candidates, self.dtype)
        # `nearest_sub_relation`, as a part for the query and a part for the candidate
        centroids = hierarchy.option_centroids(groups.relations) * groups.signs[:, None, None]
        priors = -torch.linalg.vecdot(centroids[groups.of_query], hierarchy.entities[subjects, None])
        priors -= centroids.square().sum(-1)[groups.of_query] / 2

        def score(candidates: Candidates) -> Tensor:
            assert candidates.extra is not None
            affinity = linear(centroids.flatten(0, 1), candidates.extra).unflatten(0, centroids.shape[:2])
            return form.scores(candidates, self.dtype, Choice(groups.of_query, affinity, priors))

        return score
