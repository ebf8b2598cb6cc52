"""The margin loss on the CPU kernels, for the teacher and for the HRS models alike."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from .. import kernels
from ..ops.dispatch import launch


class Tables(NamedTuple):
    entities: Tensor
    relations: Tensor
    clusters: Tensor
    sub_relations: Tensor
    #: Without rows, unless the model is TransH
    normals: Tensor


class MarginKernel:
    """Sets the tables' gradients for a batch, without autograd. Whoever applies them must leave them zeroed.

    Args:
        norm: 1 or 2 for a translation, and 0 for DistMult.
        root: Whether an L2 distance is not squared.
        penalties: Equation 8's weights for the clusters, relations and sub-relations.
        sparse: Give the entities a gradient for the rows in use only.
    """

    def __init__(
        self,
        tables: Tables,
        *,
        norm: int,
        margin: float,
        root: bool = False,
        penalties: Sequence[float] = (0, 0, 0),
        sparse: bool = False,
    ) -> None:
        self.tables, self.grads = tables, Tables(*map(torch.zeros_like, tables))
        self.norm, self.margin, self.root, self.sparse = norm, float(margin), root, sparse
        self.penalties = dict(zip((2, 1, 3), penalties, strict=True))
        self._grads = tuple(grad.numpy() for grad in self.grads)

    def backward(self, batch: Tensor) -> float:
        """The mean loss of (triples, 1 + negatives, 5) ids: head, relation, tail, cluster and sub-relation."""
        size, group = batch.shape[:2]
        tables, triples = tuple(table.detach().numpy() for table in self.tables), batch.numpy().reshape(-1, 5)
        scores, how = np.empty(size * group, np.float32), (self.norm, self.root)
        launch(kernels.margin.score, len(triples), tables, triples, *how, scores, size=scores.size * tables[0].shape[1])
        weighting = (self.margin, 1 / (size * (group - 1)))
        loss = kernels.margin.backward(tables, triples, *how, scores.reshape(size, group), *weighting, self._grads)
        for index, weight in self.penalties.items():
            if weight:
                loss += kernels.margin.penalise(tables[index], weight / size, self._grads[index])
        self._grads[3][0] = 0  # row 0 stands for no sub-relation
        for table, grad in zip(self.tables, self.grads, strict=True):
            table.grad = grad if table.requires_grad else None
        if self.sparse:
            ids = batch[..., 0:3:2].unique()
            rows, shape = self.grads.entities[ids], self.grads.entities.shape
            self.tables.entities.grad = torch.sparse_coo_tensor(ids[None], rows, shape, check_invariants=False)
            self.grads.entities.index_fill_(0, ids, 0)
        return loss
