"""Scores from products, where each (query, candidate) pair takes the product of its own sub-relation.

With S options a query, ``products`` has the rows ``query * S + option`` and ``affinity`` the rows
``source * S + option``. A pair takes the first option with the highest ``affinity + prior``.
"""

import numpy as np

from .simd import LANES, Array, Vector, inline, kernel, load, maximum, splat, sqrt, store, total, where_greater

#: The least squared distance, which keeps the slope of its root finite
FLOOR = 1e-12


@inline
def _choose(affinity: Array, priors: Array, query: int, source: int, column: int) -> Vector:
    options, choice = priors.shape[1], splat(0.0)
    if options > 1:
        best = load(affinity, source * options, column) + priors[query, 0]
        for option in range(1, options):
            value = load(affinity, source * options + option, column) + priors[query, option]
            choice = where_greater(value, best, option, choice)
            best = maximum(best, value)
    return choice


@kernel
def forward(
    start: int,
    stop: int,
    products: Array,
    offsets: Array,
    bias: Array,
    groups: Array,
    sources: Array,
    affinity: Array,
    priors: Array,
    root: bool,
    out: Array,
) -> None:
    options = priors.shape[1]
    for query in range(start, stop):
        bias_row = groups[query] if len(bias) > 1 else 0
        for column in range(0, out.shape[1], LANES):
            choice = _choose(affinity, priors, query, sources[query], column)
            score = load(products, query * options, column) + offsets[query, 0]
            for option in range(1, options):
                value = load(products, query * options + option, column) + offsets[query, option]
                score = where_greater(choice, option - 0.5, value, score)
            score += load(bias, bias_row, column)
            store(out, query, column, 0.0 - sqrt(maximum(0.0 - score, FLOOR)) if root else score)


@kernel
def backward(
    start: int,
    stop: int,
    scores: Array,
    sources: Array,
    affinity: Array,
    priors: Array,
    root: bool,
    upstream: Array,
    grad_sums: Array,
    grad_products: Array,
    grad_offsets: Array,
) -> None:
    """``grad_sums`` receives the gradient before the root, from which the bias takes its own."""
    options = priors.shape[1]
    sums = np.empty((options, LANES), np.float32)
    for query in range(start, stop):
        sums[:] = 0
        for column in range(0, scores.shape[1], LANES):
            choice = _choose(affinity, priors, query, sources[query], column)
            grad = load(upstream, query, column)
            if root:
                distance = 0.0 - load(scores, query, column)
                grad = where_greater(distance, 2 * FLOOR**0.5, grad / (distance * 2.0), 0.0)
            store(grad_sums, query, column, grad)
            for option in range(options):
                share = where_greater(0.25, (choice - option) * (choice - option), grad, 0.0)
                store(grad_products, query * options + option, column, share)
                store(sums, option, 0, load(sums, option, 0) + share)
        for option in range(options):
            grad_offsets[query, option] = total(load(sums, option, 0))
