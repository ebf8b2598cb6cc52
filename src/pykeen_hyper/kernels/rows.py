"""Summing gradients into the rows of a table."""

from .simd import LANES, Array, add_to, kernel, load


@kernel
def scatter(start: int, stop: int, values: Array, ids: Array, table: Array) -> None:
    """Set the rows ``start:stop`` of ``table`` to the sum of the values that have their id."""
    table[start:stop] = 0
    for i in range(len(ids)):
        if start <= ids[i] < stop:
            for column in range(0, table.shape[1], LANES):
                add_to(table, ids[i], column, load(values, i, column))
