"""Dropout whose mask is a hash of the seed and the position, so that it is never stored."""

from .simd import LANES, Array, Vector, inline, kernel, load, store, uniform, where_greater


@inline
def drop(vector: Vector, rate: float, seed: int, position: int) -> Vector:
    if rate == 0:
        return vector
    return where_greater(rate, uniform(seed, position), 0.0, vector * (1 / (1 - rate)))


@kernel
def apply(start: int, stop: int, x: Array, gate: Array | None, rate: float, seed: int, out: Array) -> None:
    """Drop values of ``x``, and those where ``gate`` is not positive: with ``gate = x`` that is a ReLU."""
    width = x.shape[1]
    for row in range(start, stop):
        for column in range(0, width, LANES):
            value = drop(load(x, row, column), rate, seed, row * width + column)
            if gate is not None:
                value = where_greater(load(gate, row, column), 0.0, value, 0.0)
            store(out, row, column, value)
