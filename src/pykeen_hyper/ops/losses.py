"""Losses over a matrix of scores, without a matrix of labels."""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from .. import kernels
from .dispatch import has_kernel, launch


class _FusedLoss(torch.autograd.Function):
    """The sum of a kernel's losses. The kernel also gives the gradients of the scores and of one value per row."""

    @staticmethod
    def forward(context: Any, kernel: Callable[..., None], scores: Tensor, per_row: Tensor, *arguments: Any) -> Tensor:
        losses, context.unused = torch.empty(len(scores)), (None,) * len(arguments)
        context.grads = (torch.empty(scores.shape, dtype=scores.dtype), torch.zeros(len(scores)))
        launch(kernel, len(scores), scores, per_row, *arguments, losses, *context.grads, size=scores.numel())
        return losses.sum()

    @staticmethod
    def backward(context: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
        scores, per_row = context.grads if upstream == 1 else (grad * upstream for grad in context.grads)
        return None, scores, per_row if context.needs_input_grad[2] else None, *context.unused


def softmax_loss(
    scores: Tensor, answers: Tensor, shares: Tensor, *, smoothing: float, entities: int, surplus: Tensor | None = None
) -> Tensor:
    """The mean cross-entropy over all entities, where column c stands for the share ``shares[c]`` of them.

    The target is ``1 - smoothing`` on the answer's column, and the rest is spread evenly over all entities.
    ``surplus`` is the logarithm of a further term in each row's partition sum.
    """
    surplus = shares.new_full((len(scores),), -math.inf) if surplus is None else surplus - math.log(entities)
    if has_kernel(scores):
        mean = _FusedLoss.apply(kernels.losses.softmax, scores, surplus, shares[None], answers, float(smoothing))
        return mean + math.log(entities)
    scores = scores.float()
    target = (1 - smoothing) * scores.gather(1, answers[:, None])[:, 0] + smoothing * (scores @ shares)
    return ((scores + shares.log()).logsumexp(1).logaddexp(surplus) - target).mean() + math.log(entities)


def binary_loss(scores: Tensor, offsets: Tensor, columns: Tensor, *, floor: float, lift: float, scale: float) -> Tensor:
    """``scale`` times the summed binary cross-entropy against ``floor``, plus ``lift`` at the answers.

    Row i's answers are ``columns[offsets[i] : offsets[i + 1]]``; those outside the matrix are skipped.
    """
    if has_kernel(scores):
        return _FusedLoss.apply(kernels.losses.binary, scores, offsets, columns, floor, lift, scale)
    scores = scores.float()
    rows = torch.searchsorted(offsets[1:-1], torch.arange(len(columns), device=columns.device), right=True)
    inside = (columns >= 0) & (columns < scores.shape[1])
    hits = scores.flatten().gather(0, rows * scores.shape[1] + columns * inside) * inside
    return scale * (functional.softplus(scores).sum() - floor * scores.sum() - lift * hits.sum())
