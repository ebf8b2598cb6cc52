"""An HRS score as a PyKEEN interaction."""

from typing import Any

import torch
from class_resolver import HintOrType, OptionalKwargs
from pykeen.nn.modules import Interaction, TransHInteraction, interaction_resolver
from torch import Tensor

from ...errors import InputError, require_among
from .equations import nearest_sub_relation


class HRSInteraction(Interaction):
    """Wraps a base interaction, and gives it the relation vector of the scored pair's own sub-relation.

    An entity is (vector, teacher's vector). A relation is (a vector for each option, each option's centroid), and for
    TransH also its normal. A pair's sub-relation is the one whose centroid is nearest to the teacher's t - h, or with
    ``assignment="best"`` the one that scores the pair highest.
    """

    entity_shape = ("d", "e")

    def __init__(
        self, base: HintOrType[Interaction] = None, base_kwargs: OptionalKwargs = None, assignment: str = "teacher"
    ) -> None:
        super().__init__()
        require_among(("teacher", "best"), assignment=assignment)
        self.assignment = assignment
        self.base = self._refuse() if base is None else interaction_resolver.make(base, base_kwargs)
        self.projects = isinstance(self.base, TransHInteraction)
        if tuple(self.base.entity_shape) != ("d",) or not (self.projects or tuple(self.base.relation_shape) == ("d",)):
            raise InputError(
                f"HRS needs a base with one vector per entity and relation, not {type(self.base).__name__}."
            )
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

    def base_score(self, head: Tensor, relation: Tensor, normal: list[Tensor], tail: Tensor) -> Tensor:
        return self.base(h=head, r=(*normal, relation) if self.projects else relation, t=tail)

    def choose(self, h: Any, r: Any, t: Any) -> Tensor:
        """Each pair's option."""
        (head, teacher_head), (options, centroids, *normal), (tail, teacher_tail) = h, r, t
        if self.assignment == "best":
            with torch.no_grad():
                scores = [self.base_score(head, option, normal, tail) for option in options.unbind(-2)]
            return torch.stack(scores, dim=-1).argmax(-1)
        return nearest_sub_relation(teacher_head, teacher_tail, centroids)

    def forward(self, h: Any, r: Any, t: Any) -> Tensor:
        (options, _, *normal), choice = r, self.choose(h, r, t)
        places = choice[..., None, None].expand(*choice.shape, 1, options.shape[-1])
        relation = options.expand(*choice.shape, -1, -1).gather(-2, places).squeeze(-2)
        return self.base_score(h[0], relation, normal, t[0])
