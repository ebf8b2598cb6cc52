"""The vectors of an HRS model, as PyKEEN representations. Complex vectors are stored as pairs of reals."""

from collections.abc import Callable
from typing import Any

import torch
from pykeen.nn import Representation
from torch import Tensor, nn
from torch.nn import functional

from ...ops.dropout import dropout
from ...ops.rows import gather
from ..forms import as_complex
from .equations import relation_vector
from .hierarchy import Hierarchy


class _Trained(Representation):
    def __init__(self, max_id: int, shape: tuple[int, ...], *, is_complex: bool, rate: float, **kwargs: Any) -> None:
        super().__init__(max_id=max_id, shape=shape, unique=False, **kwargs)
        self.is_complex, self.rate, self.stored_dim = is_complex, rate, shape[-1] * (1 + is_complex)

    def vectors(self, ids: Tensor, *, sparse: bool = False) -> Tensor:
        """The stored reals, before dropout."""
        raise NotImplementedError

    def dropped(self, vectors: Tensor) -> Tensor:
        return dropout(vectors, self.rate * self.training)

    def _plain_forward(self, indices: Tensor | None = None) -> Tensor:
        vectors = self.dropped(
            self.vectors(torch.arange(self.max_id, device=self.device) if indices is None else indices)
        )
        return as_complex(vectors) if self.is_complex else vectors

    def reset_parameters(self) -> None:
        """The model sets the start, since that can come from its teacher."""


class Table(_Trained):
    """One vector for each id, perhaps kept at unit length."""

    def __init__(self, rows: int, dim: int, *, unit_length: bool, **kwargs: Any) -> None:
        super().__init__(rows, (dim,), **kwargs)
        self.weight, self.unit_length = nn.Parameter(torch.empty(rows, self.stored_dim)), unit_length

    def vectors(self, ids: Tensor, *, sparse: bool = False) -> Tensor:
        return gather(self.weight, ids, sparse=sparse)

    @torch.no_grad()
    def post_parameter_update(self) -> None:
        if self.unit_length:
            functional.normalize(self.weight, out=self.weight)


class HierarchicalRelations(_Trained):
    """Equation 4, for each of a relation's options.

    Each relation's cluster is scaled by its entry in ``cluster_paces``, and sub-relations by ``pace``. The paper has 1.
    """

    cluster_paces: Tensor

    def __init__(
        self,
        hierarchy: Hierarchy,
        dim: int,
        cluster_paces: Tensor,
        pace: float,
        *,
        use_clusters: bool,
        rotation: bool,
        **kwargs: Any,
    ) -> None:
        super().__init__(len(hierarchy.options), (hierarchy.options.shape[1], dim), **kwargs)
        self._hierarchy, self.rotation = (hierarchy,), rotation  # a tuple, because the model owns that module
        self.pace = pace
        self.register_buffer("cluster_paces", cluster_paces[:, None], persistent=False)
        self.clusters = nn.Parameter(torch.zeros(int(hierarchy.clusters.max()) + 1, self.stored_dim), use_clusters)
        self.own = nn.Parameter(torch.zeros(self.max_id, self.stored_dim))
        self.sub_relations = nn.Parameter(torch.zeros(len(hierarchy.centroids), self.stored_dim))

    def vectors(self, ids: Tensor, *, sparse: bool = False) -> Tensor:
        if ids.numel() > self.max_id and not sparse:  # each relation's sum is then worked out once
            return gather(self.vectors(torch.arange(self.max_id, device=ids.device)), ids)
        (hierarchy,) = self._hierarchy
        ids, options = ids[..., None], hierarchy.options[ids]
        clusters: Tensor | float = 0.0
        sub_relations: Tensor | float = 0.0
        if self.clusters.requires_grad:
            clusters = gather(self.clusters, hierarchy.clusters[ids], sparse=sparse) * self.cluster_paces[ids]
        if len(self.sub_relations) > 1:
            sub_relations = gather(self.sub_relations, options, sparse=sparse) * ((options > 0)[..., None] * self.pace)
        vectors = relation_vector(clusters, gather(self.own, ids, sparse=sparse), sub_relations)
        return functional.normalize(vectors.unflatten(-1, (-1, 2)), dim=-1).flatten(-2) if self.rotation else vectors


class Frozen(Representation):
    """A view of the hierarchy."""

    def __init__(self, max_id: int, shape: tuple[int, ...], lookup: Callable[[Tensor | None], Tensor]) -> None:
        super().__init__(max_id=max_id, shape=shape, unique=False)
        self.lookup = lookup

    def _plain_forward(self, indices: Tensor | None = None) -> Tensor:
        return self.lookup(indices)
