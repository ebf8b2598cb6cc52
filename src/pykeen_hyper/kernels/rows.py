"""Sums and products over chosen rows of tables."""

from .simd import LANES, Array, add_to, dot, kernel, load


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
def pair_gradient(start: int, stop: int, a_rows: Array, b: Array, b_rows: Array, upstream: Array, grad: Array) -> None:
    """Set the rows ``start:stop`` of the gradient of `pair_dots` for its first table."""
    grad[start:stop] = 0
    for i in range(len(a_rows)):
        if start <= a_rows[i] < stop:
            for column in range(0, grad.shape[1], LANES):
                add_to(grad, a_rows[i], column, load(b, b_rows[i], column) * upstream[i])
