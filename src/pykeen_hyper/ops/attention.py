"""Multi-head attention within each statement, over tokens that are packed without padding."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from .. import kernels
from .dispatch import has_kernel, launch
from .dropout import dropout
from .ranges import positions
from .rows import add_rows, gather


def attention(
    asking: Tensor,
    memory: Tensor,
    askers: Tensor,
    lengths: Tensor,
    *,
    heads: int,
    rate: float,
    pairs: int | None = None,
) -> Tensor:
    """Let ``askers[s]`` rows of ``asking`` attend to the ``lengths[s]`` rows of ``memory`` of each statement s.

    ``asking`` is (rows, dim) and ``memory`` is (tokens, 2 dim): keys, then values. Rows past the last statement give
    zeros. ``pairs`` is at least the sum of ``askers * lengths``, if such a bound is known.
    """
    bounds = functional.pad(torch.stack([askers, lengths, askers * lengths], dim=1).cumsum(0), (0, 0, 1, 0))
    pairs = pairs or int(bounds[-1, 2])
    keep = dropout(torch.ones(1, pairs * heads, device=asking.device), rate).view(pairs, heads)
    if has_kernel(asking):
        return _Attention.apply(asking, memory, bounds, keep)
    statement, within, is_real = positions(torch.zeros_like(lengths), askers * lengths, pairs)
    (first_rows, first_tokens, _), length = bounds[statement].unbind(1), lengths[statement]
    row = first_rows + within // length
    keys, values = gather(memory, first_tokens + within % length).view(pairs, 2, heads, -1).unbind(1)
    logits = (gather(asking, row).view_as(keys) * keys).sum(-1, dtype=torch.float32) * keys.shape[-1] ** -0.5
    per_row = logits.new_zeros(len(asking), heads)
    highest = per_row.scatter_reduce(0, row[:, None].expand_as(logits), logits.detach(), "amax", include_self=False)
    masses = (logits - highest[row]).exp() * is_real[:, None]
    weights = masses / gather(add_rows(masses, row, len(asking)), row) * keep
    return add_rows((weights[..., None].to(values.dtype) * values).flatten(1), row, len(asking))


class _Attention(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, asking: Tensor, memory: Tensor, bounds: Tensor, keep: Tensor) -> Tensor:
        width = asking.shape[1] // keep.shape[1]
        context.inputs = (asking.reshape(-1, width), memory.reshape(-1, width), bounds, keep, torch.empty_like(keep))
        context.shapes, context.size = (asking.shape, memory.shape), keep.numel() * width
        out = _blank(asking.shape, asking.dtype, int(bounds[-1, 0]))
        launch(kernels.attention.forward, len(bounds) - 1, *context.inputs, out.view(-1, width), size=context.size)
        return out

    @staticmethod
    def backward(context: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        asking, _, bounds, keep, _ = context.inputs
        width = asking.shape[1]
        grads = [_blank(shape, grad.dtype, int(bounds[-1, side])) for side, shape in enumerate(context.shapes)]
        outputs = (torch.empty_like(keep), *(part.view(-1, width) for part in grads))
        upstream = grad.reshape(-1, width)
        launch(kernels.attention.backward, len(bounds) - 1, *context.inputs, upstream, *outputs, size=context.size)
        return *grads, None, None


def _blank(shape: torch.Size, dtype: torch.dtype, used: int) -> Tensor:
    out = torch.empty(shape, dtype=dtype)
    out[used:] = 0
    return out
