"""The definition of an HRS score."""

from typing import Any

import torch
from class_resolver import HintOrType, OptionalKwargs
from pykeen.nn.modules import Interaction, TransHInteraction, interaction_resolver
from torch import Tensor

from ..errors import InputError


class HRSInteraction(Interaction):
    """Wraps a base interaction, and gives it the relation vector of the scored pair's own sub-relation.

    An entity is (vector, teacher's vector). A relation is (a vector for each option, each option's centroid), and for
    TransH also its normal.
    """

    entity_shape = ("d", "e")

    def __init__(self, base: HintOrType[Interaction] = None, base_kwargs: OptionalKwargs = None) -> None:
        super().__init__()
        self.base = self._refuse() if base is None else interaction_resolver.make(base, base_kwargs)
        self.projects = isinstance(self.base, TransHInteraction)
        if tuple(self.base.entity_shape) != ("d",) or not (self.projects or tuple(self.base.relation_shape) == ("d",)):
            raise InputError(f"HRS needs a base with one vector per entity and relation, not {type(self.base).__name__}.")
        self.relation_shape = ("sd", "se", "d") if self.projects else ("sd", "se")

    @property
    def dimensions(self) -> set[str]:
        # Only `pipeline(interaction=...)` and `make_model` ask for these, and they would leave the teacher random.
        return self._refuse()

    @staticmethod
    def _refuse() -> Any:
        raise InputError(
            "The HRS interaction needs a fitted teacher, which only the models provide. Pass model='TransEHRS', "
            "'TransHHRS' or 'DistMultHRS', or model='HRSModel' with model_kwargs={'base': ...}."
        )

    def forward(self, h: Any, r: Any, t: Any) -> Tensor:
        (head, teacher_head), (options, centroids, *normal), (tail, teacher_tail) = h, r, t
        # The centroid c nearest to t - h maximises t.c - h.c - |c|^2 / 2.
        closeness = torch.einsum("...e,...se->...s", teacher_tail, centroids) - centroids.square().sum(-1) / 2
        closeness = closeness - torch.einsum("...e,...se->...s", teacher_head, centroids)
        choice = closeness.argmax(-1)[..., None, None]
        relation = options.expand(*closeness.shape, -1).gather(-2, choice.expand(*choice.shape[:-1], options.shape[-1]))
        relation = relation.squeeze(-2)
        return self.base(h=head, r=(*normal, relation) if self.projects else relation, t=tail)
