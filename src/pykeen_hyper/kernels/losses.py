"""Losses over a matrix of scores, with their gradients from the same pass."""

import numpy as np

from .simd import (
    LANES,
    Array,
    absolute,
    exp,
    kernel,
    largest,
    load,
    load_one,
    load_or,
    maximum,
    splat,
    store,
    store_one,
    total,
    where_greater,
)


@kernel
def softmax(
    start: int,
    stop: int,
    scores: Array,
    surplus: Array,
    shares: Array,
    answers: Array,
    smoothing: float,
    losses: Array,
    grad: Array,
    grad_surplus: Array,
) -> None:
    """The mean cross-entropy, where column c stands for the share ``shares[0, c]`` of all entities."""
    width, scale = scores.shape[1], 1 / len(scores)
    masses = np.empty((1, width), np.float32)
    for row in range(start, stop):
        highest, mass, mean = splat(-np.inf), splat(0.0), splat(0.0)
        for column in range(0, width, LANES):
            highest = maximum(highest, load_or(scores, row, column, -np.inf))
        shift = max(largest(highest), surplus[row])
        for column in range(0, width, LANES):
            score, share = load_or(scores, row, column, shift), load(shares, 0, column)
            weighted = exp(score - shift) * share
            store(masses, 0, column, weighted)
            mass += weighted
            mean += score * share
        beside = np.exp(surplus[row] - shift)
        partition = total(mass) + beside
        grad_surplus[row] = beside / partition * scale
        for column in range(0, width, LANES):
            slope = load(masses, 0, column) * (scale / partition) - load(shares, 0, column) * (smoothing * scale)
            store(grad, row, column, slope)
        answer = answers[row]
        hit = masses[0, answer] / partition - shares[0, answer] * smoothing - (1 - smoothing)
        store_one(grad, row, answer, hit * scale)
        answer_score = load_one(scores, row, answer)
        losses[row] = (np.log(partition) + shift - (1 - smoothing) * answer_score - smoothing * total(mean)) * scale


@kernel
def binary(
    start: int,
    stop: int,
    scores: Array,
    offsets: Array,
    columns: Array,
    floor: float,
    lift: float,
    scale: float,
    losses: Array,
    grad: Array,
    _: Array,
) -> None:
    """Binary cross-entropy against ``floor``, plus ``lift`` at those of a row's ``columns`` that exist."""
    width = scores.shape[1]
    for row in range(start, stop):
        sums = splat(0.0)
        for column in range(0, width, LANES):
            score = load(scores, row, column)
            small = exp(0.0 - absolute(load_or(scores, row, column, np.inf)))
            ratio = small / (small + 2.0)  # log1p(small) = 2 atanh(ratio)
            square = ratio * ratio
            log1p = ratio * (2.0 + square * (2 / 3 + square * (2 / 5 + square * (2 / 7 + square * (2 / 9)))))
            sums += maximum(score, 0.0) + log1p - score * floor
            store(grad, row, column, (where_greater(score, 0.0, 1.0, small) / (small + 1.0) - floor) * scale)
        loss = total(sums)
        for column in columns[offsets[row] : offsets[row + 1]]:
            if 0 <= column < width:
                answer_score = load_one(scores, row, column)
                store_one(grad, row, column, (1 / (1 + np.exp(-answer_score)) - floor - lift) * scale)
                loss -= lift * answer_score
        losses[row] = loss * scale
