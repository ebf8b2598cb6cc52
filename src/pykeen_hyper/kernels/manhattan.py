"""Negative L1 distances between all pairs of two sets of vectors.

``blocks`` holds the candidates 64 at a time and transposed, ``blocks[block * dim + d, lane]``, so that a block stays in
the first-level cache while every query passes over it.
"""

from .simd import LANES, Array, absolute, kernel, load, splat, store

BLOCK = 4 * LANES


@kernel
def distances(start: int, stop: int, queries: Array, blocks: Array, out: Array) -> None:
    dim = queries.shape[1]
    if blocks.shape[1] != BLOCK:  # also tells the compiler that no load below passes the end of a row
        return
    for block in range(start, stop):
        for query in range(0, len(queries), 2):
            other = min(query + 1, len(queries) - 1)
            a0 = a1 = a2 = a3 = b0 = b1 = b2 = b3 = splat(0.0)
            for d in range(dim):
                row, a, b = block * dim + d, splat(queries[query, d]), splat(queries[other, d])
                c0, c1 = load(blocks, row, 0), load(blocks, row, LANES)
                c2, c3 = load(blocks, row, 2 * LANES), load(blocks, row, 3 * LANES)
                a0, a1, a2, a3 = (
                    a0 - absolute(a - c0),
                    a1 - absolute(a - c1),
                    a2 - absolute(a - c2),
                    a3 - absolute(a - c3),
                )
                b0, b1, b2, b3 = (
                    b0 - absolute(b - c0),
                    b1 - absolute(b - c1),
                    b2 - absolute(b - c2),
                    b3 - absolute(b - c3),
                )
            for target, parts in ((query, (a0, a1, a2, a3)), (other, (b0, b1, b2, b3))):
                for part in range(4):
                    store(out, target, block * BLOCK + part * LANES, parts[part])
