"""Scorers for models of plain triples."""

from typing import Any

import torch
from pykeen.models import ERModel, Model
from pykeen.nn import modules
from torch import Tensor

from ..graph.queries import HEAD, Queries
from .forms import Form, as_real, has_form, relation_groups
from .scorer import Candidates, Lookup, Probe, Scorer


class TripleScorer(Scorer):
    """Any PyKEEN model, through its own ``score_t`` and ``score_h``."""

    def inputs(self, queries: Queries) -> Tensor:
        return queries.subjects

    def entities(self, ids: Tensor) -> Tensor:
        return torch.empty(len(ids), 0, device=ids.device)

    def encode(self, queries: Queries, lookup: Lookup) -> Probe:
        model, known = self.model, self.inputs(queries)
        groups = relation_groups(queries.triples[:, 1], queries.slots == HEAD, inverse=model.use_inverse_triples)
        relations, backwards = groups.relations[groups.of_query], groups.signs[groups.of_query] < 0
        pairs = torch.stack([known, relations], dim=1)

        def probe(candidates: Candidates) -> Tensor:
            scores = torch.empty(len(queries), len(candidates.ids), device=known.device)
            # Not every model takes a choice of candidates, so all entities in order are asked for as None.
            whole = candidates.ids.equal(torch.arange(model.num_entities, device=known.device))
            ids = None if whole else candidates.ids
            batch_size = max(2, 2**19 // len(candidates.ids))
            for rows in (~backwards).nonzero()[:, 0].split(batch_size) if not backwards.all() else ():
                scores[rows] = model.score_t(pairs[rows], tails=ids).float()
            for rows in backwards.nonzero()[:, 0].split(batch_size) if backwards.any() else ():
                scores[rows] = model.score_h(pairs[rows].flip(1), heads=ids).float()
            return scores

        return probe


class FormScorer(TripleScorer):
    """PyKEEN's TransE, TransH, DistMult, ComplEx and RotatE, by matrix product."""

    model: ERModel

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

    def encode(self, queries: Queries, lookup: Lookup) -> Probe:
        model, interaction = self.model, self.model.interaction
        groups = relation_groups(queries.triples[:, 1], queries.slots == HEAD, inverse=model.use_inverse_triples)
        parts: list[Any] = list(model.relation_representations)
        normals = parts[0](groups.relations) if isinstance(interaction, modules.TransHInteraction) else None
        relations = as_real(parts[-1](groups.relations[groups.of_query]))[:, None]
        form = Form(interaction, lookup(self.inputs(queries)), relations, groups, normals)
        return lambda candidates: form.scores(candidates, self.dtype)


def scorer_for(model: Model, **options: Any) -> Scorer:
    """The fastest scorer that gives this model's scores. The options are those of `Scorer`."""
    own = getattr(model, "scorer_class", None)
    return (own or (FormScorer if FormScorer.fits(model) else TripleScorer))(model, **options)
