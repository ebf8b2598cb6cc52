"""The margin loss on the CPU kernels, for the teacher and for the HRS models alike."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ... import kernels
from ...ops.dispatch import launch
from ...ops.distinct import distinct


class Part(NamedTuple):
    """One of equation 4's tables, its row in each whole relation vector, and its weight in equation 8."""

    table: Tensor
    rows: Tensor
    penalty: float = 0.0


class MarginKernel:
    """Sets the tables' gradients for a batch, without autograd. Whoever applies them must leave them zeroed.

    Args:
        parts: The tables whose rows add up to the whole relation vectors.
        normals: TransH's.
        norm: 1 or 2 for a translation, and 0 for DistMult.
        root: Whether an L2 distance is not squared.
        sparse: Give the entities a gradient for the rows in use only.
    """

    def __init__(
        self,
        entities: Tensor,
        parts: Sequence[Part],
        normals: Tensor | None = None,
        *,
        norm: int,
        margin: float,
        root: bool = False,
        sparse: bool = False,
    ) -> None:
        self.norm, self.margin, self.root, self.sparse = norm, float(margin), root, sparse
        whole = entities.new_zeros(len(parts[0].rows), entities.shape[1])
        self.tables = (entities, whole, whole[:0] if normals is None else normals, *(part.table for part in parts))
        self.grads = tuple(map(torch.zeros_like, self.tables))
        self._parts = [(part.rows.numpy(), float(part.penalty)) for part in parts]
        self._grads = tuple(grad.numpy() for grad in self.grads)

    def backward(self, batch: Tensor) -> float:
        """The mean loss of (triples, 1 + negatives, 4) ids: head, relation, tail, and row of the whole vector."""
        (size, group, _), margin = batch.shape, kernels.margin
        arrays, triples = tuple(table.detach().numpy() for table in self.tables), batch.numpy().reshape(-1, 4)
        parts = [(table, rows, weight / size) for table, (rows, weight) in zip(arrays[3:], self._parts, strict=True)]
        arrays[1][:] = self._grads[1][:] = 0
        penalty = sum(margin.compose(*part, arrays[1]) for part in parts)

        losses, notes = np.empty(size, np.float32), np.empty((len(triples), 3), np.float32)
        inputs, work, scale = (
            (arrays[:3], triples, self.norm),
            len(triples) * arrays[0].shape[1],
            1 / (size * (group - 1)),
        )
        launch(margin.forward, size, *inputs, self.root, self.margin, losses, notes, size=work)
        launch(margin.backward, len(arrays[0]), *inputs, notes, scale, self._grads[:3], size=work)
        for part, out in zip(parts, self._grads[3:], strict=True):
            margin.decompose(*part, self._grads[1], out)
        for table, grad in zip(self.tables, self.grads, strict=True):
            table.grad = grad if table.requires_grad else None
        if self.sparse:
            ids, grad = distinct(batch[..., 0:3:2].flatten())[0], self.grads[0]
            self.tables[0].grad = torch.sparse_coo_tensor(ids[None], grad[ids], grad.shape, check_invariants=False)
            grad.index_fill_(0, ids, 0)
        return float(losses.sum()) * scale + penalty
