"""Negative L1 distances from queries to a fixed set of candidates."""

from functools import cached_property

import torch
from torch import Tensor
from torch.nn import functional

from .. import kernels
from .dispatch import has_kernel, launch

#: Values that the torch definition holds at once
_DIFFERENCES = 2**26


class Manhattan:
    """Called with (queries, dim) vectors, it gives ``-cdist(queries, candidates, p=1)``."""

    def __init__(self, candidates: Tensor) -> None:
        self.candidates = candidates

    @cached_property
    def _blocks(self) -> Tensor:
        block = kernels.manhattan.BLOCK
        padded = functional.pad(self.candidates, (0, 0, 0, -len(self.candidates) % block))
        return padded.view(-1, block, padded.shape[1]).transpose(1, 2).reshape(-1, block)

    def __call__(self, queries: Tensor) -> Tensor:
        if queries.requires_grad or self.candidates.requires_grad:
            return -torch.cdist(queries, self.candidates, p=1)
        if not has_kernel(queries):  # on a GPU, cdist starts a block of threads for each distance
            parts = queries.split(max(1, _DIFFERENCES // self.candidates.numel()))
            return -torch.cat([torch.linalg.vector_norm(part[:, None] - self.candidates, 1, dim=2) for part in parts])
        out = torch.empty(len(queries), len(self.candidates))
        blocks = len(self._blocks) // queries.shape[1]
        launch(
            kernels.manhattan.distances, blocks, queries, self._blocks, out, size=out.numel() * queries.shape[1] // 8
        )
        return out
