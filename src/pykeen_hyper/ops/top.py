"""The highest scores of each row."""

import torch
from torch import Tensor

_BLOCK = 64


def top_scores(scores: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """``scores.topk(count)``, which on a CPU is several times faster if blocks are first ruled out by their maxima."""
    rows, width = scores.shape
    blocks = width // _BLOCK
    if blocks <= 2 * count:
        return scores.topk(min(count, width))
    best = scores[:, : blocks * _BLOCK].unflatten(1, (blocks, _BLOCK)).amax(2).topk(count).indices
    inside = (best[..., None] * _BLOCK + torch.arange(_BLOCK, device=scores.device)).flatten(1)
    columns = torch.cat([inside, torch.arange(blocks * _BLOCK, width, device=scores.device).expand(rows, -1)], dim=1)
    values, places = scores.gather(1, columns).topk(count)
    return values, columns.gather(1, places)
