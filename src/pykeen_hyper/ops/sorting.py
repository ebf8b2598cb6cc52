"""Sorting the rows of a table by a column of ids, in linear time and on all threads."""

import numpy as np
import torch

from .. import kernels
from .dispatch import launch


def sort_rows(rows: np.ndarray, column: int, values: int, out: np.ndarray) -> np.ndarray:
    """A stable sort into ``out``, for ids below ``values``. Returns where each id's rows begin, then the total."""
    # Each part of the rows has a counter for every id, so there are never more counters than rows.
    parts = max(1, min(torch.get_num_threads(), len(rows) // max(values, 1)))
    places, offsets = np.zeros((parts, values), np.int32), np.empty(values + 1, np.int32)
    launch(kernels.edges.count_ids, parts, rows, column, places, size=rows.size)
    kernels.edges.counts_to_places(places, offsets)
    launch(kernels.edges.place_rows, parts, rows, column, places, out, size=rows.size)
    return offsets
