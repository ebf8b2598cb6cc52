"""Numbering distinct ids with a hash table, which is many times faster than sorting them."""

import numpy as np

from .simd import Array, kernel

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


@kernel
def number(ids: Array, values: Array, positions: Array) -> int:
    """List the distinct ``values`` as they first appear, note each id's position among them, and return their count."""
    bits, count = int(np.log2(len(ids) + 1)) + 2, 0
    slots = np.full(1 << bits, -1, np.int32)
    for i in range(len(ids)):
        slot = np.int64(np.uint64(ids[i]) * _GOLDEN >> np.uint64(64 - bits))
        while slots[slot] >= 0 and values[slots[slot]] != ids[i]:
            slot = (slot + 1) & (len(slots) - 1)
        if slots[slot] < 0:
            slots[slot], values[count] = count, ids[i]
            count += 1
        positions[i] = slots[slot]
    return count
