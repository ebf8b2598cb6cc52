"""The paper's model: equations 2 to 7. The layer of equation 3 is a standard one."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from ...ops.distinct import distinct
from ...ops.dropout import dropout
from ...ops.products import ROW_STEP
from ...ops.rows import gather, normalised_rows
from .layer import Layer, Linear
from .tokens import ROLES, Tokens


class Encoder(nn.Module):
    """A query's score for an entity is the product of ``output(mask's vector)`` and ``entity_vectors`` (equation 4)."""

    def __init__(
        self,
        entities: int,
        relations: int,
        layers: list[Layer],
        *,
        dim: int,
        entity_dropout: float,
        entity_norm: bool,
        relation_norm: bool,
    ) -> None:
        super().__init__()
        self.entity_dropout = entity_dropout
        self.entities, self.relations, self.mask, self.roles = (
            nn.Parameter(torch.empty(rows, dim)) for rows in (entities, 2 * relations, 1, len(ROLES))
        )
        self.entity_norm = nn.LayerNorm(dim) if entity_norm else None
        self.relation_norm = nn.LayerNorm(dim) if relation_norm else None
        self.layers, self.output = nn.ModuleList(layers), Linear(dim, dim)

    @torch.no_grad()
    def initialize(self, *, small: bool) -> None:
        """Xavier's start as in the paper, or a ``small`` one."""
        for module in filter(None, (self.entity_norm, self.relation_norm, self.output, *self.layers)):
            module.reset_parameters()
        for table, like in ((self.entities,) * 2, (self.mask, self.entities), (self.relations,) * 2):
            table.normal_(std=0.004 if small else (2 / sum(like.shape)) ** 0.5)
        self.roles.normal_()
        if small:
            self.output.weight *= 0.1

    def entity_vectors(self, table: Tensor, ids: Tensor, dtype: torch.dtype, *, sparse: bool = False) -> Tensor:
        """Equation 6, for rows of ``entities`` or ``mask``: dropout(layer_norm(E))."""
        rate = self.entity_dropout * self.training
        if self.entity_norm is None:
            return dropout(gather(table, ids, sparse=sparse), rate).to(dtype)
        return normalised_rows(table, ids, self.entity_norm, rate=rate, dtype=dtype, sparse=sparse)

    def relation_vectors(self, ids: Tensor) -> Tensor:
        """Equation 7: layer_norm(R). Relation r has the id 2r, and its reciprocal 2r + 1."""
        vectors = gather(self.relations, ids)
        return vectors if self.relation_norm is None else self.relation_norm(vectors)

    def embed(self, tokens: Tokens, entities: Tensor) -> Tensor:
        """Equation 2: each token's vector plus its role's. ``entities`` are the vectors of `Tokens.entities`."""
        (relations, relation_rows), dtype = distinct(tokens.relations), entities.dtype
        mask = self.entity_vectors(self.mask, relations.new_zeros(1), dtype)
        table = torch.cat([mask, self.relation_vectors(relations).to(dtype), entities])
        rows = torch.zeros_like(tokens.roles)
        rows[tokens.relation_places] = 1 + relation_rows
        rows[tokens.entity_places] = 1 + len(relations) + torch.arange(len(entities), device=rows.device)
        padding = (0, -len(rows) % (2 * ROW_STEP))  # keeps the number of distinct shapes small
        roles = gather(self.roles.to(dtype), functional.pad(tokens.roles, padding))
        return gather(table, functional.pad(rows, padding)) + roles

    def forward(self, tokens: Tokens, entities: Tensor, pairs: int | None = None) -> tuple[Tensor, Tensor]:
        """Equation 3: the last layer's input at all tokens, and its output at the masks, where alone it is needed."""
        x = self.embed(tokens, entities)
        for layer in self.layers[:-1]:
            x = layer(x, tokens.lengths, pairs=pairs)
        return x, self.layers[-1](x, tokens.lengths, only=tokens.masks, pairs=len(tokens.roles))
