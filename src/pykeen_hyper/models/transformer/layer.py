"""A post-norm Transformer layer over packed tokens (equation 3)."""

import torch
from torch import Tensor, nn

from ...ops.attention import attention
from ...ops.dropout import dropout
from ...ops.products import linear
from ...ops.rows import gather, normalised_rows


class Linear(nn.Linear):
    def forward(self, x: Tensor) -> Tensor:
        return linear(x, self.weight, self.bias)


class Layer(nn.Module):
    """Computes what `torch.nn.TransformerEncoderLayer` does for each statement, without padding."""

    def __init__(self, dim: int, hidden_dim: int, heads: int, rate: float) -> None:
        super().__init__()
        self.heads, self.rate = heads, rate
        self.query, self.key_value, self.projection = Linear(dim, dim), Linear(dim, 2 * dim), Linear(dim, dim)
        self.expand, self.contract = Linear(dim, hidden_dim), Linear(hidden_dim, dim)
        self.first_norm, self.second_norm = nn.LayerNorm(dim), nn.LayerNorm(dim)

    @torch.no_grad()
    def reset_parameters(self) -> None:
        for part in self.children():
            part.reset_parameters()  # type: ignore[operator]
        bound = (6 / (4 * self.query.in_features)) ** 0.5  # Xavier's, for queries, keys and values as one matrix
        for module in (self.query, self.key_value):
            module.weight.uniform_(-bound, bound)
        for module in (self.query, self.key_value, self.projection):
            module.bias.zero_()

    def forward(self, tokens: Tensor, lengths: Tensor, only: Tensor | None = None, pairs: int | None = None) -> Tensor:
        """The new vectors of all tokens, or of ``only`` one token in each statement. For ``pairs``, see `attention`."""
        rate = self.rate * self.training
        x, rows = (tokens, lengths) if only is None else (gather(tokens, only), torch.ones_like(lengths))
        attended = attention(
            self.query(x), self.key_value(tokens), rows, lengths, heads=self.heads, rate=rate, pairs=pairs
        )
        x = x + dropout(self.projection(attended), rate)
        x = normalised_rows(x, None, self.first_norm, rate=0, dtype=x.dtype)
        x = x + dropout(self.contract(dropout(self.expand(x), rate, relu=True)), rate)
        return normalised_rows(x, None, self.second_norm, rate=0, dtype=x.dtype)
