"""An HRS model's weights, wired around a fitted hierarchy."""

from collections.abc import Sequence
from typing import Any

import torch
from pykeen.models import ERModel
from pykeen.nn.modules import RotatEInteraction
from torch import Tensor

from ...graph.graph import Graph
from ...ops.rows import gather
from ..forms import has_form
from ..scorer import HasScorer, Scorer
from ..stock import TripleScorer
from . import equations
from .hierarchy import Hierarchy
from .interaction import HRSInteraction
from .representations import Frozen, HierarchicalRelations, Table
from .scorer import HRSScorer
from .teacher import uniform_vectors

#: A loop's bias must grow far larger than a vector's values, at the same learning rate.
_LOOP_SCALE = 8


class HRS(ERModel, HasScorer):
    """``paces`` and ``loop_bias`` are not in the paper. The arguments are described in `HRSModel`."""

    interaction: HRSInteraction

    def __init__(
        self,
        hierarchy: Hierarchy,
        interaction: HRSInteraction,
        entities: Table,
        *,
        use_clusters: bool,
        paces: tuple[Tensor, float],
        relation_dropout: float,
        loop_bias: bool,
        penalties: Sequence[float],
        initialization: str,
        **kwargs: Any,
    ) -> None:
        (count, options), dim, teacher_dim = hierarchy.options.shape, entities.shape[0], hierarchy.entities.shape[1]
        relations = [
            HierarchicalRelations(
                hierarchy,
                dim,
                *paces,
                use_clusters=use_clusters,
                rotation=isinstance(interaction.base, RotatEInteraction),
                rate=relation_dropout,
                is_complex=entities.is_complex,
            ),
            Frozen(count, (options, teacher_dim), hierarchy.option_centroids),
        ]
        if interaction.projects:
            relations.append(Table(count, dim, unit_length=True, rate=0.0, is_complex=entities.is_complex))
        super().__init__(
            interaction=interaction,
            entity_representations=[entities, Frozen(entities.max_id, (teacher_dim,), hierarchy.teacher_vectors)],
            relation_representations=relations,
            **kwargs,
        )
        self.hierarchy, self.initialization, self.penalties = hierarchy, initialization, tuple(penalties)
        self.loops = torch.nn.Parameter(torch.empty(self.num_relations, 1)) if loop_bias else None
        self.reset_parameters_()

    def scorer(self, graph: Graph, **options: Any) -> Scorer:
        return (HRSScorer if has_form(self.interaction.base) else TripleScorer)(self, graph, **options)

    @property
    def entities(self) -> Table:
        return self.entity_representations[0]  # type: ignore[return-value]

    @property
    def relations(self) -> HierarchicalRelations:
        return self.relation_representations[0]  # type: ignore[return-value]

    @property
    def normals(self) -> Table | None:
        return self.relation_representations[2] if self.interaction.projects else None  # type: ignore[return-value]

    @torch.no_grad()
    def _reset_parameters_(self) -> None:
        if not hasattr(self, "hierarchy"):  # PyKEEN's constructor calls this before ours is done
            return
        self.interaction.reset_parameters()
        if self.loops is not None:
            self.loops.zero_()
        self.relations.clusters.zero_()
        self.relations.sub_relations.zero_()
        for table, taught in (
            (self.entities.weight, self.hierarchy.entities),
            (self.relations.own, self.hierarchy.relations),
        ):
            if self.initialization == "normal":
                table.normal_(std=0.1)
            else:
                table.copy_(taught if self.initialization == "teacher" else uniform_vectors(*table.shape))
        if self.interaction.assignment == "best":  # equal sub-relations would get equal gradients, and stay equal
            self.relations.sub_relations[1:].normal_(std=0.05)
        if self.normals is not None:
            self.normals.weight.copy_(uniform_vectors(*self.normals.weight.shape))

    def penalty(self, batch_size: int) -> Tensor:
        """Equation 8 is a sum, like the paper's loss, so beside a mean loss it is divided by the batch size."""
        relations, divisor = self.relations, batch_size if self.loss.reduction == "mean" else 1
        term = equations.penalty(self.penalties, relations.clusters, relations.own, relations.sub_relations)
        return term / divisor + ERModel.collect_regularization_term(self)

    def sub_relations_of(self, triples: Tensor) -> Tensor:
        """The option that the teacher gives each triple."""
        ends, centroids = self.hierarchy.entities[triples[..., ::2]], self.hierarchy.option_centroids(triples[..., 1])
        return equations.nearest_sub_relation(ends[..., 0, :], ends[..., 1, :], centroids)

    def plain_scores(self, triples: Tensor) -> Tensor:
        """The scores of a model without our additions, in far fewer operations than PyKEEN's `score_hrt`."""
        relations = triples[..., 1]
        options = self.relations.vectors(torch.arange(self.num_relations, device=triples.device))
        rows = relations if options.shape[1] == 1 else relations * options.shape[1] + self.sub_relations_of(triples)
        heads, tails = self.entities.vectors(triples[..., ::2]).unbind(-2)
        normal = [] if self.normals is None else [self.normals.vectors(relations)]
        return self.interaction.base_score(heads, gather(options.flatten(0, 1), rows), normal, tails)

    def loop_amounts(self, relations: Tensor) -> Tensor:
        assert self.loops is not None
        return _LOOP_SCALE * gather(self.loops, relations)[..., 0]

    @torch.no_grad()
    def options_of(self, triples: Tensor) -> Tensor:
        """Which of its relation's sub-relations each triple has, counted from 0."""
        self.eval()
        parts = (self._get_representations(*part.to(self.device).unbind(1), mode=None) for part in triples.split(4096))
        return torch.cat([self.interaction.choose(*part).cpu() for part in parts])
