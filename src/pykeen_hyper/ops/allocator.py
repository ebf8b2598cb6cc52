"""Avoiding page faults, which cost more than the work on a large temporary tensor."""

import numpy as np
import torch
from torch import Tensor

#: glibc maps larger blocks afresh each time.
_LARGEST_REUSED = 32 * 2**20


def empty(rows: int, columns: int, dtype: torch.dtype = torch.float32) -> Tensor:
    """A matrix on the CPU. NumPy asks Linux for huge pages where torch does not."""
    if rows * columns * dtype.itemsize < _LARGEST_REUSED:
        return torch.empty(rows, columns, dtype=dtype)
    return torch.from_numpy(np.empty((rows, columns * dtype.itemsize), np.uint8)).view(dtype)


def take_rows(table: Tensor, rows: Tensor) -> Tensor:
    """``table[rows]``, for a float32 table with long rows."""
    return torch.index_select(table, 0, rows, out=empty(len(rows), table.shape[1]) if table.is_cpu else None)
