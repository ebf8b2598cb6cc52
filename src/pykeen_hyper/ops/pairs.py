"""Products and sums over listed pairs of rows. Each is the other's gradient."""

from typing import Any

import torch
from torch import Tensor

from .. import kernels
from .dispatch import has_kernel, launch
from .rows import add_rows, gather


class _PairDots(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, a: Tensor, a_rows: Tensor, b: Tensor, b_rows: Tensor) -> Tensor:
        context.save_for_backward(a, a_rows, b, b_rows)
        out = torch.empty(len(a_rows))
        launch(kernels.rows.pair_dots, len(out), a, a_rows, b, b_rows, out, size=len(out) * a.shape[1])
        return out

    @staticmethod
    def backward(context: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
        a, a_rows, b, b_rows = context.saved_tensors
        return (
            pair_sums(b, b_rows, upstream, a_rows, len(a)),
            None,
            pair_sums(a, a_rows, upstream, b_rows, len(b)),
            None,
        )


def pair_dots(a: Tensor, a_rows: Tensor, b: Tensor, b_rows: Tensor) -> Tensor:
    """``a[a_rows[i]] . b[b_rows[i]]`` for each i, in float32."""
    if has_kernel(a):
        return _PairDots.apply(a, a_rows, b, b_rows)
    return (gather(a, a_rows) * gather(b, b_rows)).sum(1, dtype=torch.float32)


class _PairSums(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, table: Tensor, rows: Tensor, weights: Tensor, owners: Tensor, count: int) -> Tensor:
        context.save_for_backward(table, rows, weights, owners)
        out = torch.empty(count, table.shape[1], dtype=table.dtype)
        launch(kernels.rows.pair_sums, count, owners, table, rows, weights, out, size=len(rows) * table.shape[1])
        return out

    @staticmethod
    def backward(context: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        table, rows, weights, owners = context.saved_tensors
        return (
            pair_sums(grad, owners, weights, rows, len(table)),
            None,
            pair_dots(grad, owners, table, rows),
            None,
            None,
        )


def pair_sums(table: Tensor, rows: Tensor, weights: Tensor, owners: Tensor, count: int) -> Tensor:
    """``count`` rows, of which row k is the sum of ``weights[i] * table[rows[i]]`` wherever ``owners[i]`` is k."""
    if has_kernel(table):
        return _PairSums.apply(table, rows, weights, owners, count)
    return add_rows(gather(table, rows) * weights[:, None], owners, count).to(table.dtype)
