"""Objectives that set each triple against negatives of its own, from a PyKEEN sampler."""

from collections.abc import Iterator
from typing import cast

import torch
from pykeen.losses import MarginRankingLoss
from pykeen.models import Model
from pykeen.nn import modules
from pykeen.sampling import NegativeSampler
from torch import Tensor

from ..models.hrs.margin import MarginKernel, Part
from ..models.hrs.model import HRS
from ..ops import processes
from ..ops.dispatch import has_kernel, on_host
from .objectives import Objective


def _is_plain(model: Model, sampler: NegativeSampler, smoothing: float) -> bool:
    """Whether this is the HRS paper's training, with none of our additions."""
    if not isinstance(model, HRS) or type(model.loss) is not MarginRankingLoss:
        return False
    base = model.interaction.base
    translation = type(base) in (modules.TransEInteraction, modules.TransHInteraction) and base.p in (1, 2)
    extras = (
        smoothing,
        sampler.filterer,
        model.entities.regularizer,
        model.entities.rate,
        model.relations.rate,
        model.relations.pace != 1,
        model.loops is not None,
    )
    plain = model.loss.reduction == "mean" and model.interaction.assignment == "teacher" and not any(extras)
    return plain and (translation or type(base) is modules.DistMultInteraction)


class SampledNegatives(Objective):
    """Any model and loss, through autograd. Batches are those of PyKEEN's sLCWA loop."""

    _CHUNK = 2**19  # negatives that are drawn at once

    def __init__(self, model: Model, triples: Tensor, sampler: NegativeSampler, smoothing: float) -> None:
        self.model, self.triples, self.sampler, self.smoothing = model, triples, sampler, smoothing
        self.is_replayable = _is_plain(model, sampler, smoothing)

    def __len__(self) -> int:
        return len(self.triples)

    def batches(self, rows: list[Tensor]) -> Iterator[dict[str, Tensor | None]]:
        # Only the Bernoulli sampler works on other devices, where each call costs the same whatever its size.
        device, step = self.model.device, 1 if self.triples.is_cpu else self._batches_at_once(rows)
        for start in range(0, len(rows), step):
            chunk = rows[start : start + step]
            positives = self.triples[torch.cat(chunk).to(self.triples.device)]  # which is the sampler's device
            sizes, tensors = [len(numbers) for numbers in chunk], (positives, *self.sampler.sample(positives))
            parts = ([None] * len(sizes) if part is None else part.to(device).split(sizes) for part in tensors)
            for batch in zip(*parts, strict=True):
                yield dict(zip(("positives", "negatives", "masks"), batch, strict=True))

    def _batches_at_once(self, rows: list[Tensor]) -> int:
        return max(1, self._CHUNK // (len(rows[0]) * self.sampler.num_negs_per_pos))

    def total(self, batch: dict[str, Tensor]) -> Tensor:
        model, masks = self.model, batch["masks"]
        if isinstance(model, HRS) and self.is_replayable and not on_host(batch["positives"]):
            scores = model.plain_scores(torch.cat([batch["positives"][:, None], batch["negatives"]], dim=1))
            return model.loss.process_slcwa_scores(scores[:, :1], scores[:, 1:]) + model.penalty(len(scores))
        negatives = batch["negatives"] if masks is None else batch["negatives"][masks]
        loss = model.loss.process_slcwa_scores(
            positive_scores=model.score_hrt(batch["positives"]),
            negative_scores=model.score_hrt(negatives.view(-1, 3)).view(negatives.shape[:-1]),
            label_smoothing=self.smoothing,
            batch_filter=masks,
            num_entities=model.num_entities,
        )
        return (loss + model.collect_regularization_term()).sum()


class KernelMargin(SampledNegatives):
    """The HRS paper's training, on the CPU kernels."""

    @staticmethod
    def fits(model: HRS, sampler: NegativeSampler, smoothing: float) -> bool:
        return _is_plain(model, sampler, smoothing) and processes.count() == 1 and has_kernel(model.entities.weight)

    def __init__(self, model: HRS, triples: Tensor, sampler: NegativeSampler, *, sparse: bool) -> None:
        super().__init__(model, triples, sampler, smoothing=0.0)
        self.hierarchy, self.annotated = model.hierarchy, model.hierarchy.annotate(triples)
        base, relations = model.interaction.base, model.relations
        owners, subs = model.hierarchy.members()
        tables = (relations.clusters, relations.own, relations.sub_relations)
        norm = getattr(base, "p", 0)
        self.kernel = MarginKernel(
            model.entities.weight,
            list(map(Part, tables, (model.hierarchy.clusters[owners], owners, subs), model.penalties)),
            None if model.normals is None else model.normals.weight,
            norm=norm,
            root=norm == 2 and not base.power_norm,
            margin=cast(MarginRankingLoss, model.loss).margin,
            sparse=sparse,
        )

    def batches(self, rows: list[Tensor]) -> Iterator[dict[str, Tensor | None]]:
        step = self._batches_at_once(rows)
        for start in range(0, len(rows), step):
            chunk = rows[start : start + step]
            positives = self.annotated.index_select(0, torch.cat(chunk))
            # PyKEEN's basic sampler corrupts heads in the first half of what it is given, so it gets single batches.
            sizes = [len(numbers) for numbers in chunk]
            whole = hasattr(self.sampler, "corrupt_head_probability")
            parts = positives[:, :3].contiguous().split(len(positives) if whole else sizes)
            negatives = self.hierarchy.annotate(torch.cat([self.sampler.corrupt_batch(part) for part in parts]))
            for batch in torch.cat([positives[:, None], negatives], dim=1).split(sizes):
                yield {"positives": batch[:, 0, :3], "negatives": batch[:, 1:, :3], "annotated": batch}

    def backward(self, batch: dict[str, Tensor], weight: float) -> float:
        loss = self.kernel.backward(batch["annotated"])
        self.kernel.grads[-1][0] = 0  # row 0 stands for no sub-relation
        return loss
