"""Scorers for models of plain triples."""

from typing import Any

import torch
from pykeen.models import ERModel, Model
from pykeen.nn import modules
from torch import Tensor

from ..graph.graph import Graph
from ..graph.queries import Queries
from .forms import Form, Groups, as_real, has_form, relation_groups
from .scorer import Candidates, EncodedQueries, HasScorer, Lookup, Scorer

#: Each query's given entity, and its relation and direction
Pairs = tuple[Tensor, Groups]


class TripleScorer(Scorer[Pairs]):
    """Any PyKEEN model, through its own ``score_t`` and ``score_h``."""

    takes_tiles = False

    def entities(self, ids: Tensor) -> Tensor:
        return torch.empty(len(ids), 0, device=ids.device)

    def entity_tables(self) -> list[Tensor]:
        parts = self.model.entity_representations if isinstance(self.model, ERModel) else ()
        return [table for table in torch.nn.ModuleList(parts).parameters() if len(table) == self.model.num_entities]

    def inputs(self, queries: Queries) -> tuple[Pairs, Tensor]:
        groups = relation_groups(queries.triples[:, 1], queries.flipped, inverse=self.model.use_inverse_triples)
        subjects = queries.subjects
        return (subjects, groups), subjects

    def encode(self, inputs: Pairs, lookup: Lookup) -> EncodedQueries:
        model, (subjects, groups) = self.model, inputs
        pairs = torch.stack([subjects, groups.relations[groups.of_query]], dim=1)
        backwards = groups.signs[groups.of_query] < 0

        def score(candidates: Candidates) -> Tensor:
            scores = torch.empty(len(pairs), len(candidates.ids), device=pairs.device)
            # Not every model takes a choice of candidates, so all entities in order are asked for as None.
            whole = candidates.ids.equal(torch.arange(model.num_entities, device=pairs.device))
            ids = None if whole else candidates.ids
            batch_size = max(2, 2**19 // len(candidates.ids))
            for rows in (~backwards).nonzero()[:, 0].split(batch_size) if not backwards.all() else ():
                scores[rows] = model.score_t(pairs[rows], tails=ids).float()
            for rows in backwards.nonzero()[:, 0].split(batch_size) if backwards.any() else ():
                scores[rows] = model.score_h(pairs[rows].flip(1), heads=ids).float()
            return scores

        return EncodedQueries(score)


class FormScorer(TripleScorer):
    """PyKEEN's TransE, TransH, DistMult, ComplEx and RotatE, by matrix product."""

    takes_tiles = True

    @staticmethod
    def fits(model: Model) -> bool:
        methods = ("score_t", "score_h", "_get_representations")
        return (
            isinstance(model, ERModel)
            and all(getattr(type(model), name) is getattr(ERModel, name) for name in methods)
            and has_form(model.interaction)
            and all(len(part.shape) == 1 for part in model.entity_representations)
        )

    def entities(self, ids: Tensor) -> Tensor:
        return as_real(self.model.entity_representations[0](ids))

    def encode(self, inputs: Pairs, lookup: Lookup) -> EncodedQueries:
        interaction, parts, (subjects, groups) = self.model.interaction, self.model.relation_representations, inputs
        normals = parts[0](groups.relations) if isinstance(interaction, modules.TransHInteraction) else None
        relations = as_real(parts[-1](groups.relations[groups.of_query]))[:, None]
        form = Form(interaction, lookup(subjects), relations, groups, normals)
        return EncodedQueries(lambda candidates: form.scores(candidates, self.dtype))


def scorer_for(model: Model, graph: Graph, **options: Any) -> Scorer:
    """The fastest scorer that gives this model's scores. The options are those of `Scorer`."""
    if isinstance(model, HasScorer):
        return model.scorer(graph, **options)
    return (FormScorer if FormScorer.fits(model) else TripleScorer)(model, graph, **options)
