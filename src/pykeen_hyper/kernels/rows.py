"""Sums and products over chosen rows of tables."""

import numpy as np

from .simd import LANES, Array, add_to, dot, kernel, load, store


@kernel
def scatter(start: int, stop: int, values: Array, ids: Array, table: Array) -> None:
    """Set the rows ``start:stop`` of ``table`` to the sum of the values that have their id."""
    table[start:stop] = 0
    for i in range(len(ids)):
        if start <= ids[i] < stop:
            for column in range(0, table.shape[1], LANES):
                add_to(table, ids[i], column, load(values, i, column))


@kernel
def pair_dots(start: int, stop: int, a: Array, a_rows: Array, b: Array, b_rows: Array, out: Array) -> None:
    for i in range(start, stop):
        out[i] = dot(a, a_rows[i], b, b_rows[i])


@kernel
def pair_sums(start: int, stop: int, owners: Array, table: Array, rows: Array, weights: Array, out: Array) -> None:
    """Set ``out[start:stop]``. An owner's pairs are chained first, so that it is summed in float32 and in cache."""
    lasts, earlier = np.full(stop - start + 1, -1, np.int32), np.empty(len(owners), np.int32)
    for i in range(len(owners)):
        place = owners[i] - start + 1 if (start <= owners[i]) & (owners[i] < stop) else 0
        earlier[i], lasts[place] = lasts[place], i
    sums = np.zeros((1, table.shape[1]), np.float32)
    for owner in range(start, stop):
        i = lasts[owner - start + 1]
        while i >= 0:
            row, weight, i = rows[i], weights[i], earlier[i]
            for column in range(0, table.shape[1], LANES):
                add_to(sums, 0, column, load(table, row, column) * weight)
        for column in range(0, table.shape[1], LANES):
            store(out, owner, column, load(sums, 0, column))
            store(sums, 0, column, 0.0)
