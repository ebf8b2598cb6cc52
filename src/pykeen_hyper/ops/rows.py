"""Reading and summing rows of a table. Unlike `index_select` and `index_add`, these repeat exactly on a GPU too."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from .. import kernels
from .allocator import empty
from .dispatch import draw_seed, has_kernel, launch


def sum_as_integers(values: Tensor, ids: Tensor, rows: int) -> Tensor:
    """A GPU adds in no fixed order, which changes a sum of floats from run to run, but not one of integers.

    With a million values, each is cut to a 2^41st of the largest.
    """
    largest = torch.linalg.vector_norm(values, torch.inf).reshape(1).to(_sum_dtype(values))
    scale = 2.0**61 / len(values) / largest.clamp_min(1e-20)
    return ids.new_zeros(rows, *values.shape[1:]).index_add_(0, ids, (values * scale).long()) / scale


def _sum_dtype(values: Tensor) -> torch.dtype:
    return torch.promote_types(values.dtype, torch.float32)


def sum_rows(values: Tensor, ids: Tensor, rows: int) -> Tensor:
    """A table, in at least float32, whose row i is the sum of the values that have the id i."""
    if values.is_cuda and values.numel():
        return sum_as_integers(values, ids, rows)
    if not has_kernel(values) or values.ndim != 2:
        values = values.to(_sum_dtype(values))
        return values.new_zeros(rows, *values.shape[1:]).index_add_(0, ids, values)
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
    return _Gather.apply(table, ids.reshape(-1), sparse).view(*ids.shape, *table.shape[1:])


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
    return _AddRows.apply(values, ids, rows)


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
        rows = table if ids is None else gather(table, ids, sparse=sparse)
        return functional.dropout(norm(rows.to(norm.weight.dtype)), rate).to(dtype)
    return _NormalisedRows.apply(table, ids, torch.stack([norm.weight, norm.bias]), rate, dtype, sparse)
