"""Interactions rewritten so that scoring all candidates is one matrix product, or one pass of L1 distances."""

from typing import NamedTuple

import torch
from pykeen.nn import modules
from torch import Tensor

from ..ops.distinct import distinct
from ..ops.manhattan import Manhattan
from ..ops.products import linear
from ..ops.rows import gather
from ..ops.selection import Choice, select
from .scorer import Candidates

_BILINEAR = (modules.DistMultInteraction, modules.ComplExInteraction)


def has_form(interaction: modules.Interaction) -> bool:
    kind = type(interaction)
    norms = {modules.TransEInteraction: (1, 2), modules.TransHInteraction: (1, 2), modules.RotatEInteraction: (2,)}
    if kind is modules.RotatEInteraction and interaction.power_norm:
        return False
    return kind in _BILINEAR or getattr(interaction, "p", None) in norms.get(kind, ())


def is_by_relation(interaction: modules.Interaction) -> bool:
    """Whether the form takes a batch's relations in turn, and so waits for a GPU."""
    return isinstance(interaction, modules.TransHInteraction) and interaction.p == 1


def as_real(vectors: Tensor) -> Tensor:
    return torch.view_as_real(vectors.resolve_conj()).flatten(-2) if vectors.is_complex() else vectors


def as_complex(vectors: Tensor) -> Tensor:
    return torch.view_as_complex(vectors.unflatten(-1, (-1, 2)))


class Groups(NamedTuple):
    """The distinct (relation, direction) pairs of a batch. What depends on those alone is worked out once for each."""

    of_query: Tensor
    relations: Tensor
    #: -1 where the head is asked for through the relation itself, and 1 where the tail is
    signs: Tensor


class Form:
    """Queries as vectors, one for each option of their relation.

    Args:
        interaction: One for which `has_form` holds.
        known: The given entity of each query, (queries, dim).
        relations: Each query's relation vectors, (queries, options, dim).
        normals: For TransH, each group's normal.
    """

    def __init__(
        self, interaction: modules.Interaction, known: Tensor, relations: Tensor, groups: Groups, normals: Tensor | None
    ) -> None:
        signs = groups.signs[groups.of_query, None, None]
        self.groups, self.normals, self.offsets = groups, normals, known.new_zeros(relations.shape[:2])
        self.distance = type(interaction) not in _BILINEAR
        self.manhattan = self.distance and interaction.p == 1
        self.root = self.distance and not self.manhattan and not interaction.power_norm
        known = known[:, None]
        if interaction.is_complex:
            relations = as_complex(relations)
            self.vectors = as_real(as_complex(known) * torch.complex(relations.real, relations.imag * signs))
        elif self.distance:
            self.vectors = torch.addcmul(self._project(known), relations, signs)
        else:
            self.vectors = known * relations
        if self.distance and not self.manhattan:  # -|q - Pt|^2 = 2 Pq.t - |q|^2 - |Pt|^2
            self.offsets = -torch.linalg.vecdot(self.vectors, self.vectors)
            self.vectors = 2 * self._project(self.vectors)

    def _project(self, vectors: Tensor) -> Tensor:
        if self.normals is None:
            return vectors
        normals = gather(self.normals, self.groups.of_query)[:, None]
        return torch.addcmul(vectors, torch.linalg.vecdot(vectors, normals)[..., None], normals, value=-1)

    def _manhattan(self, candidates: Candidates) -> Tensor:
        if self.normals is None:
            return candidates.manhattan(self.vectors.flatten(0, 1))
        # An L1 distance does not come apart, so the candidates are projected for each relation.
        groups, order = self.groups.of_query.sort(stable=True)
        (groups, sizes), vectors, parts = groups.unique_consecutive(return_counts=True), candidates.vectors, []
        for normal, queries in zip(self.normals[groups], self.vectors[order].split(sizes.tolist()), strict=True):
            parts.append(Manhattan(vectors.addr(vectors @ normal, normal, alpha=-1))(queries.flatten(0, 1)))
        return torch.cat(parts).view(len(order), -1)[order.argsort()].view(-1, len(vectors))

    def scores(self, candidates: Candidates, dtype: torch.dtype, choice: Choice | None = None) -> Tensor:
        """Without a ``choice``, each pair takes the option that scores it highest."""
        rows, bias = self.vectors.flatten(0, 1), self.offsets.new_zeros(1, len(candidates.ids))
        products = self._manhattan(candidates) if self.manhattan else linear(rows.to(dtype), candidates.vectors)
        if self.distance and not self.manhattan:
            bias = -candidates.squared_lengths[None]
            if self.normals is not None:  # PyKEEN's TransH has normals of any length
                heights = linear(self.normals.to(dtype), candidates.vectors).float()
                bias = torch.addcmul(bias, heights.square(), 2 - self.normals.square().sum(1, keepdim=True))
        elif self.offsets.shape[1] == 1:
            return products
        products, each = products.view(*self.offsets.shape, -1), torch.arange(len(self.offsets), device=rows.device)
        choice = choice or Choice(each, products.detach(), self.offsets.detach())
        return select(products, self.offsets, bias, self.groups.of_query, choice, root=self.root)


def relation_groups(relations: Tensor, heads_asked: Tensor, *, inverse: bool) -> Groups:
    """With ``inverse``, a head query is a tail query on the reciprocal relation, which PyKEEN numbers 2r + 1."""
    codes, of_query = distinct(2 * relations + heads_asked)
    if inverse:
        return Groups(of_query, codes, torch.ones(len(codes), device=codes.device))
    return Groups(of_query, codes // 2, 1.0 - 2 * (codes % 2))
