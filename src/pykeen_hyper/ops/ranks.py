"""Counting the candidates that beat or tie with an answer."""

import torch
from torch import Tensor

from .. import kernels
from .dispatch import has_kernel, launch


def compare(scores: Tensor, rows: Tensor, thresholds: Tensor) -> Tensor:
    """How many of ``scores[rows[i]]`` are above ``thresholds[i]``, below it, and equal to it: shape (len(rows), 3)."""
    out = rows.new_empty(len(rows), 3)
    if has_kernel(scores):
        launch(kernels.ranks.count, len(rows), scores, rows, thresholds, out, size=len(rows) * scores.shape[1])
        return out
    for start in range(0, len(rows), len(scores)):
        part = slice(start, start + len(scores))
        chosen, threshold = scores[rows[part]], thresholds[part, None]
        out[part] = torch.stack([test(chosen, threshold).sum(1) for test in (torch.gt, torch.lt, torch.eq)], dim=1)
    return out
