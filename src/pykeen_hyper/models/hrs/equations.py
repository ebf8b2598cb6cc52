"""The paper's model (section 3.2). Equation 6 is PyKEEN's margin loss, and equation 7 its base interaction."""

from collections.abc import Sequence

import torch
from torch import Tensor


def relation_vector(cluster: Tensor | float, own: Tensor, sub_relation: Tensor | float) -> Tensor:
    """Equation 4. A variant has 0 in place of the layer that it lacks (equations 9 and 11)."""
    return own + cluster + sub_relation


def penalty(weights: Sequence[float], clusters: Tensor, own: Tensor, sub_relations: Tensor) -> Tensor | float:
    """Equation 8."""
    tables = (clusters, own, sub_relations)
    return sum(weight * table.square().sum() for weight, table in zip(weights, tables, strict=True) if weight)


def nearest_sub_relation(head: Tensor, tail: Tensor, centroids: Tensor) -> Tensor:
    """Section 3.1: a pair has the sub-relation whose centroid is nearest to the teacher's t - h.

    That centroid c maximises t.c - h.c - |c|^2 / 2, which needs no vector for each pair.
    """
    closeness = torch.einsum("...e,...se->...s", tail, centroids) - centroids.square().sum(-1) / 2
    return (closeness - torch.einsum("...e,...se->...s", head, centroids)).argmax(-1)
