"""The paper's encoder with our additions, each of which is optional."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from ...graph.graph import Graph
from ...ops.dropout import dropout
from .encoder import Encoder
from .layer import Linear
from .links import Links
from .neighbourhood import Neighbourhood


class Shortcut(Linear):
    """A gate through which the query's entity vectors reach its own. It starts closed."""

    def reset_parameters(self) -> None:
        for values in self.parameters():
            nn.init.zeros_(values)


def _hiding_rates(graph: Graph, rare: int, device: torch.device) -> Tensor:
    return (rare / (rare + graph.mentions)).to(device)


@dataclass(frozen=True)
class InputDropout:
    """Dropout on the entities of a query: on their values at ``rate``, and on rare entities as a whole."""

    rate: float
    #: An entity with n mentions is hidden with the probability rare / (rare + n), so always if it has none.
    rare: int | None

    def __call__(self, vectors: Tensor, ids: Tensor, graph: Graph, *, training: bool) -> Tensor:
        vectors = dropout(vectors, self.rate * training)
        if not self.rare:
            return vectors
        rates = graph.index(_hiding_rates, self.rare, ids.device)[ids]
        shown = torch.rand_like(rates) >= rates if training else rates < 1
        return vectors * shown[:, None].to(vectors.dtype)


class Network(nn.Module):
    """Hy-Transformer's weights. It holds no facts: its scorer is given a graph."""

    def __init__(
        self,
        encoder: Encoder,
        input_dropout: InputDropout,
        shortcut: Shortcut | None,
        loops: Linear | None,
        links: Links | None,
        neighbourhood: Neighbourhood | None,
    ) -> None:
        super().__init__()
        self.encoder, self.input_dropout = encoder, input_dropout
        self.shortcut, self.loops, self.links, self.neighbourhood = shortcut, loops, links, neighbourhood

    def initialize(self, *, small: bool) -> None:
        self.encoder.initialize(small=small)
        for part in (self.shortcut, self.loops, self.links, self.neighbourhood):
            if part is not None:
                part.reset_parameters()
