"""Finding rules, and counting how often they are right. A row is one kind of edge with a sample of its facts."""

from typing import Any

import numpy as np

from .simd import Array
from .walks import Walk, bar, edge_to, follow, kernel, largest, new_walk, part, segment_of, way_back

#: The most paths that are listed from one end of a fact, and the most that join the two ends
_PATHS, _JOINED = 1024, 1024
_SLOTS = 2**15
#: A segment with more edges than this is counted without being read.
_READ = 64


@part
def _list_paths(
    index: Any, walk: Walk, source: int, target: int, depth: int, backwards: bool, tree: Array, masses: Array
) -> int:
    """Fill ``tree`` with (entity, parent, kind, depth). Kinds and masses are those of a walk towards the answer."""
    firsts, kinds, starts, neighbours, backs = index.firsts, index.kinds, index.starts, index.neighbours, index.backs
    barred, lost = walk.barred, walk.lost
    tree[0, 0], tree[0, 1], tree[0, 3], masses[0], low, count = source, -1, 0, 1, 0, 1
    for level in range(1, depth + 1):
        high, room = count, _PATHS if level == depth else count + (_PATHS - count) // 4
        for parent in range(low, high):
            entity = tree[parent, 0]
            if entity == target or count == room:
                continue
            before, allowed = tree[max(tree[parent, 1], 0), 0], (room - count) // (high - parent) + 1
            segments = max(firsts[entity + 1] - firsts[entity], 1)
            most = allowed // segments + 1
            for segment in range(firsts[entity], firsts[entity + 1], segments // _PATHS + 1):
                size = starts[segment + 1] - starts[segment]
                for edge in range(starts[segment], starts[segment + 1], (size + most - 1) // most):
                    other, walked = neighbours[edge], backs[edge] if backwards else segment
                    if count < room and not barred[edge] and other != source and other != before:
                        tree[count, 0], tree[count, 1], tree[count, 2], tree[count, 3] = (
                            other,
                            parent,
                            kinds[walked],
                            level,
                        )
                        masses[count] = masses[parent] / (starts[walked + 1] - starts[walked] - lost[walked])
                        count += 1
        low = high
    return count


def find(start: int, stop: int, index: Any, offsets: Array, facts: Array, length: int, most: int, out: Array) -> None:
    """Write each row's best paths to ``out``, which starts as -1. A fact is (source, target, family).

    Paths from both ends meet in the middle. The best join many facts, and a random walk along them finds the answer.
    """
    sizes = ((2, _PATHS, 4), len(index.masks), _PATHS, 2 * _SLOTS, _SLOTS, (_SLOTS, out.shape[2]), _SLOTS, out.shape[1])
    numbers = tuple(np.zeros(size, np.int32) for size in sizes)
    amounts = tuple(np.empty(size, np.float32) for size in ((2, _PATHS), _SLOTS, _SLOTS))
    _find(
        start,
        stop,
        index,
        new_walk(index, 0),
        numbers,
        amounts,
        np.empty(_SLOTS, np.int64),
        offsets,
        facts,
        length,
        most,
        out,
    )


@kernel
def _find(
    start: int,
    stop: int,
    index: Any,
    walk: Walk,
    numbers: Any,
    amounts: Any,
    keys: Array,
    offsets: Array,
    facts: Array,
    length: int,
    most: int,
    out: Array,
) -> None:
    # ``latest`` and ``earlier`` chain the paths from the target by entity. ``slots`` is a hash table of the rules.
    (trees, latest, earlier, slots, homes, paths, seen, best), (tree_masses, masses, supports) = numbers, amounts
    ahead, behind, ahead_masses, behind_masses = trees[0], trees[1], tree_masses[0], tree_masses[1]
    path = walk.path[: out.shape[2]]
    for row in range(start, stop):
        found = 0
        for fact in range(offsets[row], min(offsets[row + 1], offsets[row] + most)):
            source, target, family, joined = facts[fact, 0], facts[fact, 1], facts[fact, 2], 0
            bar(index, walk, family, 1)
            firsts = _list_paths(index, walk, source, target, (length + 1) // 2, False, ahead, ahead_masses)
            seconds = _list_paths(index, walk, target, source, length // 2, True, behind, behind_masses)
            for j in range(seconds):
                earlier[j], latest[behind[j, 0]] = latest[behind[j, 0]], j + 1
            for i in range(1, firsts):
                link = latest[ahead[i, 0]]
                while link and joined < _JOINED:
                    j, link = link - 1, earlier[link - 1]
                    middle = ahead[i, 3]
                    if not 0 <= middle - behind[j, 3] <= 1 or (j and ahead[i, 0] == target):
                        continue
                    if j and ahead[ahead[i, 1], 0] == behind[behind[j, 1], 0]:
                        continue
                    joined, key, forward, backward = joined + 1, 0, i, j
                    for k in range(middle):
                        path[middle - 1 - k], forward = ahead[forward, 2], ahead[forward, 1]
                    for k in range(middle, len(path)):
                        path[k], backward = behind[backward, 2] if backward > 0 else -1, behind[max(backward, 0), 1]
                    for k in range(len(path)):
                        key = (key + path[k] + 2) * 0x1E3779B97F4A7C15
                    slot = key >> 40 & 2 * _SLOTS - 1
                    while slots[slot] and keys[slots[slot] - 1] != key:
                        slot = slot + 1 & 2 * _SLOTS - 1
                    if not slots[slot]:
                        if found == _SLOTS:
                            continue
                        keys[found], homes[found], masses[found], supports[found], seen[found] = key, slot, 0, 0, -1
                        for k in range(len(path)):
                            paths[found, k] = path[k]
                        found += 1
                        slots[slot] = found
                    rule = slots[slot] - 1
                    masses[rule] += ahead_masses[i] * behind_masses[j]
                    supports[rule] += seen[rule] != fact
                    seen[rule] = fact
            for j in range(seconds):
                latest[behind[j, 0]] = 0
            bar(index, walk, family, -1)
        for rule in range(found):
            slots[homes[rule]] = 0
            masses[rule] *= supports[rule] - 0.9
        for place in range(largest(masses, found, best)):
            for k in range(len(path)):
                out[row, place, k] = paths[best[place], k]


def count(start: int, stop: int, index: Any, trie: Any, *arguments: Array) -> None:
    marks = (np.full(len(index.masks), -1, np.int64), np.zeros(len(index.masks), np.int64))
    _count(start, stop, index, trie, new_walk(index, trie.width), marks, *arguments)


@kernel
def _count(
    start: int,
    stop: int,
    index: Any,
    trie: Any,
    walk: Walk,
    marks: Any,
    kinds: Array,
    offsets: Array,
    facts: Array,
    out: Array,
) -> None:
    """Add to each rule's row of ``out``: the answers and all entities that it reaches, and the same for its
    mass and for the mass of the way back.

    The fact itself is barred, and the query's other answers are left out.
    """
    starts, neighbours, barred, ends, shares = index.starts, index.neighbours, walk.barred, walk.ends, walk.shares
    (known, met), turn, backs, lost = marks, 0, index.backs, walk.lost
    for row in range(start, stop):
        for fact in range(offsets[row], offsets[row + 1]):
            source, target, family, previous = facts[fact, 0], facts[fact, 1], facts[fact, 2], -1
            bar(index, walk, family, 1)
            own = segment_of(index.masks, index.firsts, index.kinds, source, kinds[row])
            for edge in range(starts[own], min(starts[own + 1], starts[own] + 64 * _READ)):
                known[neighbours[edge]] = fact
            known[source], known[target] = fact, -1
            for end in range(follow(index, trie, walk, row, source, target)):
                rule, segment, hits, others, fresh = ends[end, 0], ends[end, 1], 0, 0, 0
                turn, previous = turn + (rule != previous), rule
                was_met, own_back, all_back = met[target] == turn, 0.0, 0.0
                if starts[segment + 1] - starts[segment] > _READ:
                    others = fresh = starts[segment + 1] - starts[segment]
                    for edge in range(starts[segment], starts[segment] + 8):
                        all_back += 0 if barred[edge] else way_back(starts, backs, lost, edge) * others / 8
                    edge = edge_to(starts, neighbours, barred, segment, target)
                    if edge >= 0:
                        hits, own_back = 1, way_back(starts, backs, lost, edge)
                else:
                    for edge in range(starts[segment], starts[segment + 1]):
                        entity = neighbours[edge]
                        if not barred[edge] and known[entity] != fact:
                            hits, others, fresh = hits + (entity == target), others + 1, fresh + (met[entity] != turn)
                            met[entity], back = turn, way_back(starts, backs, lost, edge)
                            own_back, all_back = own_back + back * (entity == target), all_back + back
                if hits:
                    met[target] = turn
                out[rule, 0] += hits > 0 and not was_met
                out[rule, 1] += fresh
                out[rule, 2] += hits * shares[end]
                out[rule, 3] += others * shares[end]
                out[rule, 4] += own_back * walk.returns[ends[end, 2]]
                out[rule, 5] += all_back * walk.returns[ends[end, 2]]
            bar(index, walk, family, -1)
