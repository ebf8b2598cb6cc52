"""Bounded walks along the paths of rules. `evidence.index.Index` and `evidence.rules.Trie` describe the arrays.

Every step looks at a fixed number of edges at most, so a hub costs no more than that.
"""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numba.extending import register_jitable

from . import compiling
from .simd import Array

# These functions allocate nothing. Without reference counts they compile and run several times faster.
kernel = partial(compiling.kernel, _nrt=False)
part = register_jitable(error_model="numpy", _nrt=False)

#: The entities that a walk keeps after each step
BEAM = 48


class Walk(NamedTuple):
    """One thread's working memory."""

    #: For each edge, whether it is barred. For each segment and each entity, how many of its edges are.
    barred: Array
    lost: Array
    lost_degrees: Array
    #: The entities reached, for one rule after another: (entity, the place it came from, the edge), and their mass
    reached: Array
    masses: Array
    #: The probability that a walk from there, along the same path backwards, ends at the source
    returns: Array
    #: The last steps: (rule, segment, the place it starts from), and the mass that each of its edges carries
    ends: Array
    shares: Array
    #: The entities of the step in hand, their mass, and for each entity its place among them plus one
    step: Array
    step_masses: Array
    step_returns: Array
    places: Array
    kept: Array
    bounds: Array
    path: Array


def new_walk(index: Any, width: int) -> Walk:
    """``width`` is the most nodes that one kind has in the trie."""
    entities, size = len(index.masks), (width + 1) * BEAM
    return Walk(
        np.zeros(len(index.neighbours), np.bool_),
        np.zeros(len(index.kinds), np.int32),
        np.zeros(entities, np.int32),
        np.empty((size, 3), np.int32),
        np.empty(size, np.float32),
        np.empty(size, np.float32),
        np.empty((size, 3), np.int32),
        np.empty(size, np.float32),
        np.empty((8 * BEAM, 3), np.int32),
        np.empty(8 * BEAM, np.float32),
        np.empty(8 * BEAM, np.float32),
        np.zeros(entities, np.int32),
        np.empty(BEAM, np.int32),
        np.empty((16, 2), np.int64),
        np.empty(16, np.int32),
    )


@part
def bar(index: Any, walk: Walk, family: int, change: int) -> None:
    """Take a family's edges away with a ``change`` of 1, and put them back with -1."""
    if family >= 0:
        for place in range(index.family_starts[family], index.family_starts[family + 1]):
            edge = index.family_edges[place]
            walk.barred[edge] = change > 0
            walk.lost[index.backs[edge]] += change  # each edge has its reverse in the family
            walk.lost_degrees[index.neighbours[edge]] += change


@part
def search(values: Array, low: int, high: int, wanted: int) -> int:
    """The first place of a sorted range whose value is not below the wanted one."""
    while low < high:
        middle = (low + high) >> 1
        if values[middle] < wanted:
            low = middle + 1
        else:
            high = middle
    return low


@part
def segment_of(masks: Array, firsts: Array, kinds: Array, entity: int, kind: int) -> int:
    """The entity's edges of one kind, or -1."""
    if not masks[entity] >> (kind & 63) & 1:
        return -1
    place = search(kinds, firsts[entity], firsts[entity + 1], kind)
    return place if place < firsts[entity + 1] and kinds[place] == kind else -1


@part
def edge_to(starts: Array, neighbours: Array, barred: Array, segment: int, entity: int) -> int:
    """An edge of the segment that leads to the entity and is not barred, or -1."""
    edge = search(neighbours, starts[segment], starts[segment + 1], entity)
    while edge < starts[segment + 1] and neighbours[edge] == entity:
        if not barred[edge]:
            return edge
        edge += 1
    return -1


@part
def way_back(starts: Array, backs: Array, lost: Array, edge: int) -> Any:
    """The probability that a step from the edge's end, along the reverse kind, takes this edge."""
    return np.float32(1) / np.float32(starts[backs[edge] + 1] - starts[backs[edge]] - lost[backs[edge]])


@part
def largest(values: Array, count: int, out: Array) -> int:
    """Put the places of the largest of the first ``count`` values in ``out``, in no order. Returns how many."""
    size = min(count, len(out))
    for i in range(size):
        out[i] = i
    if count > size > 0:  # a heap with the least on top, which is built and then passed over the rest
        for i in range(-(size // 2), count - size):
            place = -i - 1 if i < 0 else 0
            item = out[place] if i < 0 else size + i
            if i >= 0 and values[item] <= values[out[0]]:
                continue
            while 2 * place + 1 < size:
                child = 2 * place + 1
                if child + 1 < size and values[out[child + 1]] < values[out[child]]:
                    child += 1
                if values[out[child]] >= values[item]:
                    break
                out[place], place = out[child], child
            out[place] = item
    return size


@part
def follow(index: Any, trie: Any, walk: Walk, root: int, source: int, avoided: int) -> int:
    """Walk from the source along each rule of one kind, never through it or ``avoided``. Returns how many `ends`."""
    masks, firsts, kinds, starts, neighbours = index.masks, index.firsts, index.kinds, index.starts, index.neighbours
    barred, lost, reached, ends, shares = walk.barred, walk.lost, walk.reached, walk.ends, walk.shares
    backs, masses, returns, step_returns = index.backs, walk.masses, walk.returns, walk.step_returns
    step, step_masses, places, kept, bounds = walk.step, walk.step_masses, walk.places, walk.kept, walk.bounds
    depths, steps, supports, last = trie.depths, trie.steps, trie.supports, trie.roots[root + 1]
    reached[0, 0], reached[0, 1], masses[0], bounds[0, 0], bounds[0, 1] = source, -1, 1, 0, 1
    used, count, deepest, returns[0] = 1, 0, 0, 1
    for rule in range(trie.roots[root], last):
        depth = depths[rule]
        if depth > deepest + 1:
            continue
        first, deepest = count, depth - 1
        for place in range(bounds[depth - 1, 0], bounds[depth - 1, 1]):
            segment = segment_of(masks, firsts, kinds, reached[place, 0], steps[rule])
            size = starts[segment + 1] - starts[segment] - lost[segment] if segment >= 0 else 0
            if size:
                ends[count, 0], ends[count, 1], ends[count, 2] = rule, segment, place
                shares[count] = masses[place] / size
                count += 1
        if count > first and rule + 1 < last and depths[rule + 1] > depth:
            found, most = 0, max(4, 2 * BEAM // (count - first))
            for end in range(first, count):
                segment, place = ends[end, 1], ends[end, 2]
                left = min(most, starts[segment + 1] - starts[segment] - lost[segment])
                share, edge = masses[place] / left, starts[segment] - 1
                while left:
                    edge += 1
                    if barred[edge]:
                        continue
                    left, entity = left - 1, neighbours[edge]
                    back = returns[place] * way_back(starts, backs, lost, edge)
                    if places[entity]:
                        step_masses[places[entity] - 1] += share
                        step_returns[places[entity] - 1] += back
                    elif entity != source and entity != avoided:
                        step[found, 0], step[found, 1], step[found, 2], step_masses[found] = entity, place, edge, share
                        step_returns[found], found = back, found + 1
                        places[entity] = found
            for i in range(found):
                places[step[i, 0]] = 0
            bounds[depth, 0] = used
            for i in range(largest(step_masses, found, kept)):
                for column in range(3):
                    reached[used, column] = step[kept[i], column]
                masses[used], returns[used] = step_masses[kept[i]], step_returns[kept[i]]
                used += 1
            bounds[depth, 1], deepest = used, depth
        if not supports[rule]:  # it only leads to longer ones
            count = first
    return count


@part
def _share_of(index: Any, walk: Walk, source: int, kind: int, target: int) -> float:
    """Of the source's edges of one kind and one more to the target, the share that leads there."""
    segment = segment_of(index.masks, index.firsts, index.kinds, source, kind) if kind >= 0 else -1
    if segment < 0:
        return 1.0
    low, high, lost = index.starts[segment], index.starts[segment + 1], walk.lost[segment]
    own = search(index.neighbours, low, high, target + 1) - search(index.neighbours, low, high, target)
    return (max(own - lost, 0) + 1) / (high - low - lost + 1)


def trace(start: int, stop: int, index: Any, trie: Any, *arguments: Any) -> None:
    _trace(start, stop, index, trie, new_walk(index, trie.width), *arguments)


@kernel
def _trace(
    start: int,
    stop: int,
    index: Any,
    trie: Any,
    walk: Walk,
    anchors: Any,
    families: Array,
    targets: Array,
    rules: Array,
    weights: Array,
    paths: Array,
) -> None:
    """For query i and ``targets[i, j]``: the strongest ``rules[i, j]`` that join them, with a path each.

    A rule's strength is its confidence times its weight, which is the target's `_share_of` the anchor's kind.
    The outputs start as -1, and end in no order. A path visits no entity twice.
    """
    starts, neighbours, confidences = index.starts, index.neighbours, trie.confidences
    barred, reached, ends, visited = walk.barred, walk.reached, walk.ends, walk.path
    for query in range(start, stop):
        bar(index, walk, families[query], 1)
        for anchor in range(anchors.offsets[query], anchors.offsets[query + 1]):
            if anchors.roots[anchor] < 0:
                continue
            for end in range(follow(index, trie, walk, anchors.roots[anchor], anchors.entities[anchor], -1)):
                rule, depth = ends[end, 0], trie.depths[ends[end, 0]]
                for j in range(targets.shape[1]):
                    weakest, least = 0, np.inf
                    for k in range(rules.shape[2]):
                        other = rules[query, j, k]
                        value = confidences[other] * weights[query, j, k] if other >= 0 else -1
                        value = -np.inf if other == rule else value
                        if value < least:
                            weakest, least = k, value
                    if least == -np.inf or confidences[rule] <= least:
                        continue
                    edge = edge_to(starts, neighbours, barred, ends[end, 1], targets[query, j])
                    if edge < 0:
                        continue
                    weight = _share_of(index, walk, anchors.entities[anchor], anchors.kinds[anchor], targets[query, j])
                    if confidences[rule] * weight <= least:
                        continue
                    visited[0], place, is_simple = targets[query, j], ends[end, 2], True
                    for k in range(1, depth + 1):
                        visited[k], place = reached[place, 0], reached[place, 1]
                        for before in range(k):
                            is_simple &= visited[before] != visited[k]
                    if is_simple:
                        rules[query, j, weakest], weights[query, j, weakest], place = rule, weight, ends[end, 2]
                        for k in range(paths.shape[3] - 1, -1, -1):
                            paths[query, j, weakest, k] = edge if k < depth else -1
                            if k < depth:
                                edge, place = reached[place, 2], reached[place, 1]
        bar(index, walk, families[query], -1)
