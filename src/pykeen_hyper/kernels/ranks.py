"""Counting the candidates that beat or tie with an answer."""

import numpy as np

from .simd import Array, kernel


@kernel
def count(start: int, stop: int, scores: Array, rows: Array, thresholds: Array, out: Array) -> None:
    """Count the scores in ``rows[i]`` above ``thresholds[i]``, below it, and equal to it. A NaN is in none of them."""
    for i in range(start, stop):
        row, threshold = scores[rows[i]], thresholds[i]
        above = below = equal = np.int32(0)
        for column in range(len(row)):
            above = np.int32(above + (row[column] > threshold))
            below = np.int32(below + (row[column] < threshold))
            equal = np.int32(equal + (row[column] == threshold))
        out[i, 0], out[i, 1], out[i, 2] = above, below, equal
