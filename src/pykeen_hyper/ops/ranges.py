"""Listing the positions in ranges, in room that is fixed ahead, so that a GPU need not say how many there are."""

from typing import NamedTuple

import torch
from torch import Tensor


class Positions(NamedTuple):
    #: The number of each position's range
    owners: Tensor
    values: Tensor
    #: False for what only fills up the room: copies of real positions, or zeros if there are none
    is_real: Tensor


def positions(starts: Tensor, counts: Tensor, room: int | None = None) -> Positions:
    """Those in ``starts[i] : starts[i] + counts[i]`` for each i, filled up to ``room``."""
    ends = counts.cumsum(0)
    shifts = starts - ends + counts
    if room is None:
        owners = torch.repeat_interleave(counts)
        numbers = torch.arange(len(owners), device=counts.device)
        return Positions(owners, numbers + shifts[owners], torch.ones_like(owners, dtype=torch.bool))
    numbers, total = torch.arange(room, device=counts.device), ends[-1:]
    wrapped = numbers % total.clamp_min(1)
    owners = torch.searchsorted(ends[:-1], wrapped, right=True)
    return Positions(owners, (wrapped + shifts[owners]) * (total > 0), numbers < total)


def room_for(count: int) -> int:
    """The next number with three significant bits, so that few sizes occur and at most a fifth is spare."""
    step = 1 << max(count.bit_length() - 3, 0)
    return -(-count // step) * step
