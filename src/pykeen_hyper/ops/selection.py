"""Scores from products, where each (query, candidate) pair takes the product of its own sub-relation."""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from .. import kernels
from .dispatch import has_kernel, launch
from .rows import gather, sum_rows


class Choice(NamedTuple):
    """Query q and candidate c take the first s with the highest ``affinity[sources[q], s, c] + priors[q, s]``."""

    sources: Tensor
    affinity: Tensor
    priors: Tensor


def select(products: Tensor, offsets: Tensor, bias: Tensor, groups: Tensor, choice: Choice, *, root: bool) -> Tensor:
    """``products[q, s, c] + offsets[q, s] + bias[groups[q], c]`` at the chosen option s, in float32.

    ``bias`` may have one row for all groups. With ``root``, a sum x is a negative squared distance, and the result is
    ``-sqrt(-x)``.
    """
    if has_kernel(products):
        return _Select.apply(products, offsets, bias, groups, choice, root)
    sums = products.float() + offsets[..., None]
    if sums.shape[1] > 1:
        sums = sums.gather(1, (choice.affinity[choice.sources] + choice.priors[..., None]).argmax(1, keepdim=True))
    sums = sums[:, 0] + (gather(bias, groups) if len(bias) > 1 else bias)
    return -(-sums).clamp_min(1e-12).sqrt() if root else sums


class _Select(torch.autograd.Function):
    @staticmethod
    def forward(
        context: Any, products: Tensor, offsets: Tensor, bias: Tensor, groups: Tensor, choice: Choice, root: bool
    ) -> Tensor:
        out = torch.empty(len(products), products.shape[2])
        context.inputs = (choice.sources, choice.affinity.flatten(0, 1), choice.priors, root)
        context.shape, context.dtype, context.bias_rows = products.shape, products.dtype, len(bias)
        context.groups = groups
        context.save_for_backward(out)
        arguments = (products.flatten(0, 1), offsets, bias, groups, *context.inputs, out)
        launch(kernels.selection.forward, len(out), *arguments, size=products.numel())
        return out

    @staticmethod
    def backward(context: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        sums, products = torch.empty(grad.shape), torch.empty(context.shape, dtype=context.dtype)
        offsets = torch.empty(context.shape[:2])
        arguments = (*context.saved_tensors, *context.inputs, grad, sums, products.flatten(0, 1), offsets)
        launch(kernels.selection.backward, len(grad), *arguments, size=products.numel())
        bias = None
        if context.needs_input_grad[2]:
            bias = sum_rows(sums, context.groups, context.bias_rows) if context.bias_rows > 1 else sums.sum(0)[None]
        return products, offsets, bias, None, None, None
