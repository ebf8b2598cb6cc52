"""What was learned about a graph's relations, and its stored form."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import NamedTuple, Self

import torch
from torch import Tensor

from .combiner import Combiner
from .rules import Rules


class Gaps(NamedTuple):
    """A logistic curve from a suggestion's score to its probability, if the data lacks a ``share`` more facts."""

    slope: float = 1.0
    intercept: float = -2.3
    share: float = 0.1

    def probabilities(self, scores: Tensor) -> Tensor:
        """The curve is extrapolated for the best suggestions, so it stops short of certainty."""
        return 0.9 * (self.slope * scores + self.intercept).sigmoid()


@dataclass(frozen=True, eq=False)
class Evidence:
    """It names no entity, so it holds for any graph over the same relations."""

    rules: Rules
    #: See `popularity.role_fits`.
    fits: Tensor
    #: Whether it reads a query's qualifiers
    qualified: bool
    #: The combiner for where there is no model, and that for a model's shortlist
    alone: Combiner
    joint: Combiner
    #: See `Prior.scale`.
    scale: float = 1.0
    gaps: Gaps = Gaps()  # noqa: RUF009

    def tensors(self) -> dict[str, Tensor]:
        parts = {
            "rules": {field.name: getattr(self.rules, field.name) for field in fields(Rules)},
            "alone": self.alone.state_dict(),
            "joint": self.joint.state_dict(),
        }
        numbers = {"qualified": self.qualified, "scale": self.scale, "gaps": self.gaps}
        return {
            "fits": self.fits,
            **{name: torch.tensor(value, dtype=torch.float64) for name, value in numbers.items()},
            **{f"{part}.{name}": value.contiguous() for part, named in parts.items() for name, value in named.items()},
        }

    @classmethod
    def from_tensors(cls, tensors: Mapping[str, Tensor]) -> Self:
        def part(prefix: str) -> dict[str, Tensor]:
            return {name.removeprefix(prefix): value for name, value in tensors.items() if name.startswith(prefix)}

        return cls(
            Rules(**part("rules.")),
            tensors["fits"],
            bool(tensors["qualified"]),
            Combiner.from_weights(part("alone.")),
            Combiner.from_weights(part("joint.")),
            float(tensors["scale"]),
            Gaps(*tensors["gaps"].tolist()),
        )
