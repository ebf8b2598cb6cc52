"""The distinct values among some ids, without waiting for a GPU to say how many there are."""

import torch
from torch import Tensor
from torch.nn import functional

from .. import kernels
from .dispatch import as_array, on_host


def distinct(ids: Tensor, *, rising: bool = False) -> tuple[Tensor, Tensor]:
    """The values, and each id's position among them. On a CPU they come as they first appear, unless ``rising``.

    On a device other than a CPU there are as many values as ids: the largest repeats, at positions that no id has.
    """
    if on_host(ids) and not rising:
        values, positions = torch.empty(2, len(ids), dtype=torch.long, device=ids.device)
        return values[: kernels.distinct.number(*map(as_array, (ids.long(), values, positions)))], positions
    if on_host(ids) or not len(ids):
        return ids.unique(return_inverse=True)
    ordered, order = ids.sort()
    numbers = functional.pad((ordered.diff() != 0).cumsum(0), (1, 0))
    values = ordered[-1:].repeat(len(ids)).scatter_(0, numbers, ordered)
    return values, torch.empty_like(order).scatter_(0, order, numbers)
