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
    """The sum over rows of a kernel's losses. The kernel gives their gradient too."""

    @staticmethod
    def forward(context: Any, scores: Tensor, kernel: Callable[..., None], arguments: tuple[Any, ...]) -> Tensor:
        losses, context.grad = torch.empty(len(scores)), torch.empty(scores.shape, dtype=scores.dtype)
        launch(kernel, len(scores), scores, *arguments, losses, context.grad, size=scores.numel())
        return losses.sum()

    @staticmethod
    def backward(context: Any, upstream: Tensor) -> tuple[Tensor, None, None]:
        return context.grad if upstream == 1 else context.grad * upstream, None, None


def softmax_loss(scores: Tensor, answers: Tensor, shares: Tensor, *, smoothing: float, entities: int) -> Tensor:
    """The mean cross-entropy over all entities, where column c stands for the share ``shares[c]`` of them.

    The target is ``1 - smoothing`` on the answer's column, and the rest is spread evenly over all entities.
    """
    if has_kernel(scores):
        mean = _FusedLoss.apply(scores, kernels.losses.softmax, (shares[None], answers, float(smoothing)))
        return mean + math.log(entities)
    scores = scores.float()
    target = (1 - smoothing) * scores.gather(1, answers[:, None])[:, 0] + smoothing * (scores @ shares)
    return ((scores + shares.log()).logsumexp(1) - target).mean() + math.log(entities)


def binary_loss(scores: Tensor, offsets: Tensor, columns: Tensor, *, floor: float, lift: float, scale: float) -> Tensor:
    """``scale`` times the summed binary cross-entropy against ``floor``, plus ``lift`` at the answers.

    Row i's answers are ``columns[offsets[i] : offsets[i + 1]]``; those outside the matrix are skipped.
    """
    if has_kernel(scores):
        return _FusedLoss.apply(scores, kernels.losses.binary, (offsets, columns, floor, lift, scale))
    scores = scores.float()
    rows = torch.repeat_interleave(offsets.diff(), output_size=len(columns))
    inside = (columns >= 0) & (columns < scores.shape[1])
    hits = scores[rows, columns * inside] * inside
    return scale * (functional.softplus(scores).sum() - floor * scores.sum() - lift * hits.sum())
