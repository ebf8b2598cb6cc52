"""Matrix products, through the library that is fastest on the device."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from .dispatch import has_kernel

#: oneDNN compiles a routine for each new shape, so row counts that vary are rounded up to a multiple of this.
ROW_STEP = 64
_ONEDNN_FROM = 2**24  # multiplications


def _product(a: Tensor, b: Tensor, bias: Tensor | None = None) -> Tensor:
    # Torch sends float32 to MKL, which runs at half of oneDNN's speed on AMD's CPUs.
    if a.dtype == torch.float32 and torch.backends.mkldnn.is_available() and a.numel() * len(b) >= _ONEDNN_FROM:
        return torch.ops.mkldnn._linear_pointwise(a, b, bias, "none", [], "")
    return functional.linear(a, b, bias)


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        weight = weight.to(x.dtype)
        context.save_for_backward(x, weight)
        return _product(x, weight, None if bias is None else bias.to(x.dtype))

    @staticmethod
    def backward(context: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        x, weight = context.saved_tensors
        # In float32 the left factor is copied if it is transposed, so the narrower one goes there.
        swap = x.dtype == torch.float32 and x.shape[1] < grad.shape[1]
        grad_weight = _product(x.T, grad.T).T if swap else _product(grad.T, x.T)
        return _product(grad, weight.T), grad_weight, grad.sum(0) if context.needs_input_grad[2] else None


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """``x @ weight.T + bias`` in the number format of ``x``."""
    if not has_kernel(x):
        return functional.linear(x, weight.to(x.dtype), None if bias is None else bias.to(x.dtype))
    if len(x) > ROW_STEP and len(x) % ROW_STEP:
        return _Linear.apply(functional.pad(x, (0, 0, 0, -len(x) % ROW_STEP)), weight, bias)[: len(x)]
    return _Linear.apply(x, weight, bias)
