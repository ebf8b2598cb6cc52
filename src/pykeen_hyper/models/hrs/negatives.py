"""Bernoulli negatives (Wang et al., 2014)."""

from typing import Any

import torch
from pykeen.sampling import BernoulliNegativeSampler, NegativeSampler
from torch import Tensor


class BernoulliSampler(BernoulliNegativeSampler):
    """PyKEEN's sampler, without its pass over all triples for each relation, and without boolean indexing."""

    def __init__(self, *, mapped_triples: Tensor, **kwargs: Any) -> None:
        NegativeSampler.__init__(self, mapped_triples=mapped_triples, **kwargs)
        relations = mapped_triples[:, 1]
        heads, tails = (
            torch.bincount((relations << 32 | entities).unique() >> 32, minlength=self.num_relations)
            for entities in (mapped_triples[:, 0], mapped_triples[:, 2])
        )
        # Tails per head over the sum of that and heads per tail
        self.corrupt_head_probability = tails / (heads + tails).clamp_min(1)

    def corrupt_batch(self, positive_batch: Tensor) -> Tensor:
        negatives = positive_batch[..., None, :].repeat_interleave(self.num_negs_per_pos, dim=-2)
        shape, device = (*negatives.shape[:-1], 1), negatives.device
        sides = 2 * (torch.rand(shape, device=device) >= self.corrupt_head_probability[negatives[..., 1:2]])
        others = torch.randint(max(self.num_entities - 1, 1), shape, device=device)
        others += others >= negatives.gather(-1, sides)
        return negatives.scatter_(-1, sides, others.clamp_max_(self.num_entities - 1))
