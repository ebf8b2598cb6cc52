"""Dropout. Torch draws its mask on one thread, which on a CPU takes longer than the products around it."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from .. import kernels
from .dispatch import draw_seed, has_kernel, launch


def _apply(x: Tensor, gate: Tensor | None, rate: float, seed: int) -> Tensor:
    rows = x.reshape(-1, x.shape[-1])
    out = torch.empty(rows.shape, dtype=x.dtype)
    gate = None if gate is None else gate.reshape(rows.shape)
    launch(kernels.dropout.apply, len(rows), rows, gate, rate, seed, out, size=x.numel())
    return out.view(x.shape)


class _Dropout(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: Tensor, rate: float, relu: bool) -> Tensor:
        context.inputs = (x if relu else None, rate, draw_seed())
        return _apply(x, *context.inputs)

    @staticmethod
    def backward(context: Any, grad: Tensor) -> tuple[Tensor, None, None]:
        return _apply(grad, *context.inputs), None, None


def dropout(x: Tensor, rate: float, *, relu: bool = False) -> Tensor:
    """Zero a share ``rate`` of the values and scale up the rest, after a ReLU if asked for."""
    if rate and has_kernel(x):
        return _Dropout.apply(x, float(rate), relu)
    x = x.relu() if relu else x
    return functional.dropout(x, rate) if rate else x
