"""Reading rows of a table."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from .. import kernels
from .allocator import empty
from .dispatch import draw_seed, has_kernel, launch


def sum_rows(values: Tensor, ids: Tensor, rows: int) -> Tensor:
    """A float32 table whose row i is the sum of the values that have the id i."""
    if not has_kernel(values):
        return values.new_zeros(rows, values.shape[1], dtype=torch.float32).index_add_(0, ids, values.float())
    table = empty(rows, values.shape[1])
    launch(kernels.rows.scatter, rows, values, ids, table, size=values.numel() + table.numel())
    return table


def _sparse(ids: Tensor, values: Tensor, shape: torch.Size) -> Tensor:
    return torch.sparse_coo_tensor(ids[None], values, shape, check_invariants=False)


class _Gather(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, table: Tensor, ids: Tensor, sparse: bool) -> Tensor:
        context.ids, context.shape, context.sparse = ids, table.shape, sparse
        return table.index_select(0, ids)

    @staticmethod
    def backward(context: Any, grad: Tensor) -> tuple[Tensor, None, None]:
        if context.sparse:
            return _sparse(context.ids, grad.contiguous(), context.shape), None, None
        return sum_rows(grad, context.ids, context.shape[0]), None, None


def gather(table: Tensor, ids: Tensor, *, sparse: bool = False) -> Tensor:
    """``table[ids]``. With ``sparse``, the table's gradient holds only these rows."""
    if not has_kernel(table):
        return functional.embedding(ids, table, sparse=sparse)
    return _Gather.apply(table, ids.reshape(-1), sparse).view(*ids.shape, table.shape[1])


class _AddRows(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, values: Tensor, ids: Tensor, rows: int) -> Tensor:
        context.ids = ids
        return sum_rows(values, ids, rows).to(values.dtype)

    @staticmethod
    def backward(context: Any, grad: Tensor) -> tuple[Tensor, None, None]:
        return grad.index_select(0, context.ids), None, None


def add_rows(values: Tensor, ids: Tensor, rows: int) -> Tensor:
    """`sum_rows` with a gradient, and in the format of the values."""
    return _AddRows.apply(values, ids, rows) if has_kernel(values) else sum_rows(values, ids, rows).to(values.dtype)


class _NormalisedRows(torch.autograd.Function):
    @staticmethod
    def forward(
        context: Any, table: Tensor, ids: Tensor | None, affine: Tensor, rate: float, dtype: torch.dtype, sparse: bool
    ) -> Tensor:
        context.whole, ids = ids is None, torch.arange(len(table)) if ids is None else ids
        out, moments = empty(len(ids), table.shape[1], dtype), torch.empty(len(ids), 2)
        context.inputs = (table, ids, affine, float(rate), draw_seed() if rate else 0)
        context.moments, context.sparse = moments, sparse
        launch(kernels.norm.forward, len(ids), *context.inputs, out, moments, size=out.numel())
        return out

    @staticmethod
    def backward(context: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        table, ids = context.inputs[:2]
        blocks = -(-len(ids) // kernels.norm.BLOCK)
        rows, affine = empty(len(ids), table.shape[1], table.dtype), torch.zeros(2 * blocks, grad.shape[1])
        launch(kernels.norm.backward, blocks, *context.inputs, context.moments, grad, rows, affine, size=grad.numel())
        if context.sparse:
            rows = _sparse(ids, rows, table.shape)
        elif not (context.whole or ids.equal(torch.arange(len(table)))):
            rows = sum_rows(rows, ids, len(table))
        return rows, None, affine.view(blocks, 2, -1).sum(0), None, None, None


def normalised_rows(
    table: Tensor,
    ids: Tensor | None,
    norm: torch.nn.LayerNorm,
    *,
    rate: float,
    dtype: torch.dtype,
    sparse: bool = False,
) -> Tensor:
    """``dropout(norm(table[ids]), rate)`` in the format ``dtype``. Without ids, that is all rows."""
    if not has_kernel(table):
        rows = table if ids is None else functional.embedding(ids, table, sparse=sparse)
        return functional.dropout(norm(rows.to(norm.weight.dtype)), rate).to(dtype)
    return _NormalisedRows.apply(table, ids, torch.stack([norm.weight, norm.bias]), rate, dtype, sparse)
