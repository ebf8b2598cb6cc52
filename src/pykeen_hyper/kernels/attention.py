"""Attention within each statement, over tokens that are packed without padding.

``asking`` has a row per asking token and head. ``memory`` has, per token, a row for each head's key and then for each
head's value. ``bounds[s]`` is statement s's first asking token, first token and first (asking token, token) pair.
``weights`` and ``keep`` have a row per pair and a column per head.
"""

import numpy as np

from .simd import LANES, Array, dot, kernel, load, splat, store


@kernel
def forward(
    start: int, stop: int, asking: Array, memory: Array, bounds: Array, keep: Array, weights: Array, out: Array
) -> None:
    heads, width = weights.shape[1], asking.shape[1]
    scale = np.float32(width**-0.5)
    for statement in range(start, stop):
        first, length = bounds[statement, 1], bounds[statement + 1, 1] - bounds[statement, 1]
        pair = bounds[statement, 2]
        for token in range(bounds[statement, 0], bounds[statement + 1, 0]):
            for head in range(heads):
                row, key = token * heads + head, 2 * first * heads + head
                highest, mass = np.float32(-np.inf), np.float32(0)
                for j in range(length):
                    weights[pair + j, head] = dot(asking, row, memory, key + 2 * j * heads) * scale
                    highest = max(highest, weights[pair + j, head])
                for j in range(length):
                    weights[pair + j, head] = np.exp(weights[pair + j, head] - highest)
                    mass += weights[pair + j, head]
                for j in range(length):
                    weights[pair + j, head] /= mass
                for column in range(0, width, LANES):
                    mixed = splat(0.0)
                    for j in range(length):
                        value = load(memory, key + (2 * j + 1) * heads, column)
                        mixed += value * (weights[pair + j, head] * keep[pair + j, head])
                    store(out, row, column, mixed)
            pair += length


@kernel
def backward(
    start: int,
    stop: int,
    asking: Array,
    memory: Array,
    bounds: Array,
    keep: Array,
    weights: Array,
    upstream: Array,
    grad_logits: Array,
    grad_asking: Array,
    grad_memory: Array,
) -> None:
    heads, width = weights.shape[1], asking.shape[1]
    scale = np.float32(width**-0.5)
    for statement in range(start, stop):
        first, length = bounds[statement, 1], bounds[statement + 1, 1] - bounds[statement, 1]
        askers = bounds[statement + 1, 0] - bounds[statement, 0]
        for head in range(heads):
            first_row, key = bounds[statement, 0] * heads + head, 2 * first * heads + head
            for i in range(askers):
                row, pair, mean = first_row + i * heads, bounds[statement, 2] + i * length, np.float32(0)
                for j in range(length):
                    grad = dot(upstream, row, memory, key + (2 * j + 1) * heads) * keep[pair + j, head]
                    grad_logits[pair + j, head] = grad
                    mean += grad * weights[pair + j, head]
                for j in range(length):
                    grad_logits[pair + j, head] = (grad_logits[pair + j, head] - mean) * weights[pair + j, head] * scale
                for column in range(0, width, LANES):
                    mixed = splat(0.0)
                    for j in range(length):
                        mixed += load(memory, key + 2 * j * heads, column) * grad_logits[pair + j, head]
                    store(grad_asking, row, column, mixed)
            for j in range(length):
                for column in range(0, width, LANES):
                    for_key, for_value = splat(0.0), splat(0.0)
                    for i in range(askers):
                        row, pair = first_row + i * heads, bounds[statement, 2] + i * length + j
                        for_key += load(asking, row, column) * grad_logits[pair, head]
                        for_value += load(upstream, row, column) * (weights[pair, head] * keep[pair, head])
                    store(grad_memory, key + 2 * j * heads, column, for_key)
                    store(grad_memory, key + (2 * j + 1) * heads, column, for_value)
