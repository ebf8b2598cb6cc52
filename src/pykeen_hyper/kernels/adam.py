"""Adam, for a whole table or for some of its rows."""

import numpy as np

from .simd import LANES, Array, absolute, kernel, load, prefetch_row, splat, sqrt, store, total, where_greater

#: Moments below this become zero. They would otherwise decay into subnormal numbers, which are slow.
_NEGLIGIBLE = 1e-35


@kernel
def step(
    start: int,
    stop: int,
    table: Array,
    ids: Array | None,
    grad: Array,
    means: Array,
    squares: Array,
    settings: Array,
    unit_length: bool,
) -> None:
    """Update ``table[ids[i]]``, or ``table[i]``, with ``grad[i]``, and clear that gradient."""
    rate, beta1, beta2, epsilon, correction, shrink, penalty = settings
    for i in range(start, stop):
        if ids is not None:
            ahead = ids[min(i + 2, stop - 1)]
            prefetch_row(table, ahead)
            prefetch_row(means, ahead)
            prefetch_row(squares, ahead)
        row, length = i if ids is None else ids[i], splat(0.0)
        for column in range(0, table.shape[1], LANES):
            value = load(table, row, column)
            slope = load(grad, i, column) + value * penalty
            mean = load(means, row, column) * beta1 + slope * (1 - beta1)
            square = load(squares, row, column) * beta2 + slope * slope * (1 - beta2)
            value = value * shrink - mean * rate / (sqrt(square) * correction + epsilon)
            store(means, row, column, where_greater(_NEGLIGIBLE, absolute(mean), 0.0, mean))
            store(squares, row, column, where_greater(_NEGLIGIBLE, square, 0.0, square))
            store(table, row, column, value)
            store(grad, i, column, 0.0)
            length += value * value
        if unit_length:
            scale = 1 / max(np.sqrt(total(length)), 1e-12)
            for column in range(0, table.shape[1], LANES):
                store(table, row, column, load(table, row, column) * scale)
