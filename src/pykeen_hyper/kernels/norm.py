"""``dropout(layer_norm(table[ids]))`` in one pass, so that a step touches only the rows in use."""

import numpy as np

from .dropout import drop
from .simd import LANES, Array, add_to, kernel, load, load_or, splat, store, total

EPSILON = 1e-5
#: Rows whose gradients for the scale and shift are summed together, whichever thread takes them
BLOCK = 256


@kernel
def forward(
    start: int, stop: int, table: Array, ids: Array, affine: Array, rate: float, seed: int, out: Array, moments: Array
) -> None:
    """``affine`` holds the scale and the shift. ``moments`` receives each row's mean and inverse deviation."""
    width = table.shape[1]
    for i in range(start, stop):
        row, sums, squares = ids[i], splat(0.0), splat(0.0)
        for column in range(0, width, LANES):
            sums += load(table, row, column)
        mean = total(sums) / np.float32(width)
        for column in range(0, width, LANES):
            centred = load_or(table, row, column, mean) - mean
            squares += centred * centred
        inverse = np.float32(1 / np.sqrt(total(squares) / width + EPSILON))
        moments[i, 0], moments[i, 1] = mean, inverse
        for column in range(0, width, LANES):
            value = (load(table, row, column) - mean) * inverse * load(affine, 0, column) + load(affine, 1, column)
            store(out, i, column, drop(value, rate, seed, i * width + column))


@kernel
def backward(
    start: int,
    stop: int,
    table: Array,
    ids: Array,
    affine: Array,
    rate: float,
    seed: int,
    moments: Array,
    upstream: Array,
    grad_rows: Array,
    grad_affine: Array,
) -> None:
    """Work on the blocks ``start:stop``. ``grad_affine`` has two zeroed rows for each block."""
    width = table.shape[1]
    for i in range(start * BLOCK, min(stop * BLOCK, len(ids))):
        row, mean, inverse = ids[i], moments[i, 0], moments[i, 1]
        sums, products = splat(0.0), splat(0.0)
        for column in range(0, width, LANES):
            grad = drop(load(upstream, i, column), rate, seed, i * width + column)
            normalised = (load(table, row, column) - mean) * inverse
            add_to(grad_affine, 2 * (i // BLOCK), column, grad * normalised)
            add_to(grad_affine, 2 * (i // BLOCK) + 1, column, grad)
            grad *= load(affine, 0, column)
            sums += grad
            products += grad * normalised
            store(grad_rows, i, column, grad)
        shift, slope = total(sums) / np.float32(width), total(products) / np.float32(width)
        for column in range(0, width, LANES):
            normalised = (load(table, row, column) - mean) * inverse
            store(grad_rows, i, column, (load(grad_rows, i, column) - shift - normalised * slope) * inverse)
