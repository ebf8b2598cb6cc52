"""A query's shortlist, and what the graph says about each candidate. `evidence.features` names the columns."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from .simd import Array
from .walks import Walk, bar, edge_to, follow, kernel, largest, new_walk, part, search, segment_of, way_back

#: The columns of one anchor. Those before `_NOTED` are worked out for every entity that they touch.
_PEER_BEST, _PEER_SUM, _SIMILAR, _ALIKE_BEST, _ALIKE_SUM, _NEAR, _FAR, _ROUGH, _NOTED = range(9)
_BEST, _LIKELIEST, _BY_LENGTH, _CONFIDENCE_SUM, _LIKELIHOOD_SUM, _RULES, _SUPPORT = 7, 10, 13, 17, 18, 19, 20
_REVERSE, _REVERSE_SUM, _BOTH, _BOTH_SUM = 21, 24, 25, 26
_LINKED, _SAME_KIND, _IS_ANCHOR, _ANCHOR_DEGREE, _KNOWN, ANCHOR_WIDTH = range(27, 33)
#: The columns of a candidate alone
_IN_ROLE, _DEGREE, _ROLES, _FIT_BEST, _FIT_MEAN, _FIT_WORST, CANDIDATE_WIDTH = range(7)
#: The most edges of one segment that are read, and the most entities that one anchor takes notes on
_READ, _TOUCHED = 256, 2**15


class Notes(NamedTuple):
    """Values for the few entities that a query touches: entity e has the row ``rows[e] - 1``, or none."""

    values: Array
    rows: Array
    entities: Array
    size: Array


class Tally(NamedTuple):
    """Amounts for the few keys in hand, out of many. Keys are entities or segments."""

    amounts: Array
    places: Array
    keys: Array
    size: Array


def _new_tally(keys: int, most: int) -> Tally:
    return Tally(np.zeros(most, np.float32), np.zeros(keys, np.int32), np.empty(most, np.int32), np.zeros(1, np.int64))


@part
def _place(places: Array, keys: Array, size: Array, key: int) -> int:
    """The key's place, which is made if need be. Where there is no room, it is the last, which nothing reads."""
    if not places[key]:
        if size[0] == len(keys) - 1:
            return size[0]
        keys[size[0]] = key
        size[0] += 1
        places[key] = size[0]
    return places[key] - 1


@part
def _clear(tally: Tally) -> None:
    for i in range(tally.size[0]):
        tally.places[tally.keys[i]], tally.amounts[i] = 0, 0
    tally.size[0] = 0


@part
def _spread(index: Any, walk: Walk, segment: int, most: int, amount: float, tally: Tally) -> None:
    """Add the amount for each of the segment's first neighbours."""
    neighbours, barred, (amounts, places, keys, size) = index.neighbours, walk.barred, tally
    for edge in range(index.starts[segment], index.starts[segment + 1]):
        if not barred[edge]:
            amounts[_place(places, keys, size, neighbours[edge])] += amount
            most -= 1
            if not most:
                break


@part
def _note(tally: Tally, scale: float, best: int, total: int, weight: float, notes: Notes) -> None:
    """Move the amounts to the notes: into a column of maxima unless it is -1, one of sums, and the rough score."""
    values, rows, entities, size = notes
    for i in range(tally.size[0]):
        row, amount = _place(rows, entities, size, tally.keys[i]), scale * tally.amounts[i]
        if best >= 0:
            values[row, _ROUGH] += weight * max(amount - values[row, best], 0)
            values[row, best] = max(values[row, best], amount)
        else:
            values[row, _ROUGH] += weight * amount
        values[row, total] += amount
    _clear(tally)


@part
def _traits(index: Any, walk: Walk, entity: int, most: int, tally: Tally) -> None:
    """Count about ``most`` traits of an entity. A trait is a neighbour's segment that leads back to it."""
    starts, backs, barred, lost, (amounts, places, keys, size) = (
        index.starts,
        index.backs,
        walk.barred,
        walk.lost,
        tally,
    )
    first, last, kinds = index.firsts[entity], index.firsts[entity + 1], 0
    for segment in range(first, last):
        kinds += starts[segment + 1] - starts[segment] > lost[segment]
    left = 2 * most
    for segment in range(first, last):
        allowed, previous = min(most // max(kinds, 1) + 2, left), -1
        for edge in range(starts[segment], min(starts[segment + 1], starts[segment] + _READ)):
            if allowed and not barred[edge] and backs[edge] != previous:
                previous, allowed, left = backs[edge], allowed - 1, left - 1
                amounts[_place(places, keys, size, previous)] += 1


@part
def _peers(
    index: Any, walk: Walk, source: int, kind: int, traits: Tally, tally: Tally, peers: Tally, notes: Notes
) -> None:
    """The answers of the entities that share a trait with the source, and of those that share the most."""
    masks, firsts, kinds, starts, neighbours = index.masks, index.firsts, index.kinds, index.starts, index.neighbours
    barred, lost, (amounts, places, keys, size) = walk.barred, walk.lost, tally
    _traits(index, walk, source, 32, traits)
    for i in range(traits.size[0]):
        trait, count, left, previous = traits.keys[i], 0, 48, -1
        weight = 1 / np.sqrt(starts[trait + 1] - starts[trait] - lost[trait])
        for edge in range(starts[trait], starts[trait + 1]):
            if barred[edge]:
                continue
            left, peer = left - 1, neighbours[edge]
            if not left:
                break
            if (peer == source) | (peer == previous):
                continue
            segment, previous = segment_of(masks, firsts, kinds, peer, kind), peer
            if segment >= 0 and starts[segment + 1] - starts[segment] > lost[segment]:
                count, most, last = count + 1, 16, -1
                peers.amounts[_place(peers.places, peers.keys, peers.size, peer)] += weight
                for answer in range(starts[segment], starts[segment + 1]):
                    if not barred[answer]:
                        amounts[_place(places, keys, size, neighbours[answer])] += neighbours[answer] != last
                        most, last = most - 1, neighbours[answer]
                        if not most:
                            break
        _note(tally, 1 / (count + 2), _PEER_BEST, _PEER_SUM, 0.1, notes)
    total = 0.1
    for i in range(largest(peers.amounts, peers.size[0], walk.kept[:24])):
        weight = np.float64(peers.amounts[walk.kept[i]]) ** 2
        _spread(index, walk, segment_of(masks, firsts, kinds, peers.keys[walk.kept[i]], kind), 64, weight, tally)
        total += weight
    _note(tally, 1 / total, -1, _SIMILAR, 0.1, notes)
    _clear(traits)
    _clear(peers)


@part
def _alike(index: Any, walk: Walk, own: int, traits: Tally, tally: Tally, notes: Notes) -> None:
    """The entities with a trait that is common among the known answers, which are in the segment ``own``."""
    starts = index.starts
    _spread(index, walk, own, 24, 1.0, tally)
    for i in range(tally.size[0]):
        _traits(index, walk, np.int64(tally.keys[i]), 32, traits)
    scale = (starts[own + 1] - starts[own] - walk.lost[own]) / max(tally.size[0], 1)
    _clear(tally)
    for i in range(traits.size[0]):
        trait = traits.keys[i]
        size = starts[trait + 1] - starts[trait] - walk.lost[trait]
        count = traits.amounts[i]
        answers = min(count + (count - 1) * (scale - 1), size)
        traits.amounts[i] = (answers - 0.5) / (size + 2) * ((count < size) & (trait != own))
    for i in range(largest(traits.amounts, traits.size[0], walk.kept)):
        confidence = traits.amounts[walk.kept[i]]
        if confidence > 0:
            _spread(index, walk, np.int64(traits.keys[walk.kept[i]]), _READ, 1.0, tally)
            for j in range(tally.size[0]):
                tally.amounts[j] = confidence
            _note(tally, 1.0, _ALIKE_BEST, _ALIKE_SUM, 0.1, notes)
    _clear(traits)


@part
def _nearby(index: Any, walk: Walk, source: int, steps: int, tally: Tally, notes: Notes) -> None:
    """Where a random walk over edges of any kind leads, which needs no rule."""
    neighbours, barred, (amounts, places, keys, size) = index.neighbours, walk.barred, tally
    entities, masses, count = walk.step[:, 0], walk.step_masses, 1
    entities[0], masses[0] = source, 1
    for step in range(steps):
        for i in range(count):
            first, last = index.starts[index.firsts[entities[i]]], index.starts[index.firsts[entities[i] + 1]]
            degree = last - first - walk.lost_degrees[entities[i]]
            left = min(degree, max(24, _READ // count))
            for edge in range(first, last):
                if not left:
                    break
                if not barred[edge]:
                    left -= 1
                    if neighbours[edge] != source:
                        amounts[_place(places, keys, size, neighbours[edge])] += masses[i] / degree
        count = largest(amounts, size[0], walk.kept[:32])
        for i in range(count):
            entities[i], masses[i] = keys[walk.kept[i]], amounts[walk.kept[i]]
        if step:
            _note(tally, 1.0, -1, _NEAR if step == 1 else _FAR, 0.02, notes)
        _clear(tally)


@part
def _gather(
    index: Any,
    trie: Any,
    walk: Walk,
    anchors: Any,
    anchor: int,
    segments: Tally,
    tally: Tally,
    peers: Tally,
    notes: Notes,
) -> int:
    """Take notes from one anchor. Returns the number of the walk's ends, whose segments stay in ``segments``."""
    source, root, kind, ends = anchors.entities[anchor], anchors.roots[anchor], anchors.kinds[anchor], 0
    for i in range(notes.size[0]):
        notes.rows[notes.entities[i]] = 0
        for column in range(_NOTED):
            notes.values[i, column] = 0
    notes.size[0] = 0
    _clear(segments)
    _nearby(index, walk, source, trie.length, tally, notes)
    _peers(index, walk, source, kind, segments, tally, peers, notes)
    own = segment_of(index.masks, index.firsts, index.kinds, source, kind)
    if own >= 0:
        _alike(index, walk, own, segments, tally, notes)
    if root >= 0:
        ends, (amounts, places, keys, size) = follow(index, trie, walk, root, source, -1), segments
        for end in range(ends):
            rule = walk.ends[end, 0]
            amount = trie.weights[rule] * walk.shares[end] + 0.1 * trie.confidences[rule]
            amounts[_place(places, keys, size, walk.ends[end, 1])] += amount
        for i in range(size[0]):
            if index.starts[keys[i] + 1] - index.starts[keys[i]] - walk.lost[keys[i]] <= _READ:
                _spread(index, walk, np.int64(keys[i]), _READ, np.float64(amounts[i]), tally)
        _note(tally, 1.0, -1, _ROUGH, 0.0, notes)
    return ends


@part
def _match(index: Any, walk: Walk, segment: int, chosen: Tally, out: Array, count: int) -> int:
    """List the segment's edges to chosen entities, from ``out[count]`` on."""
    starts, neighbours, barred, places = index.starts, index.neighbours, walk.barred, chosen.places
    if starts[segment + 1] - starts[segment] - walk.lost[segment] <= 8 * _READ:
        for edge in range(starts[segment], starts[segment + 1]):
            if places[neighbours[edge]] and not barred[edge] and count < len(out):
                out[count], count = edge, count + 1
    else:
        for place in range(chosen.size[0]):
            edge = edge_to(starts, neighbours, barred, segment, chosen.keys[place])
            if edge >= 0 and count < len(out):
                out[count], count = edge, count + 1
    return count


@part
def _keep_three(out: Array, row: int, column: int, value: float) -> None:
    for k in range(column, column + 3):
        out[row, k], value = max(out[row, k], value), min(out[row, k], value)


@part
def _apply_rules(
    index: Any, trie: Any, walk: Walk, ends: int, segments: Tally, chosen: Tally, matches: Any, out: Array
) -> None:
    """Many rules end in one segment, so each is matched with the shortlist once."""
    lists, ways, bounds, hits, masses, returns = matches
    for i in range(segments.size[0]):
        bounds[i + 1] = _match(index, walk, np.int64(segments.keys[i]), chosen, lists, bounds[i])
    for k in range(bounds[segments.size[0]]):
        ways[k] = way_back(index.starts, index.backs, walk.lost, lists[k])
        lists[k] = chosen.places[index.neighbours[lists[k]]] - 1
    count, last_steps, places = 0, walk.ends, segments.places
    for end in range(ends):
        rule, i, share = last_steps[end, 0], places[last_steps[end, 1]] - 1, walk.shares[end] + np.float32(1e-30)
        back = walk.returns[last_steps[end, 2]]
        for k in range(bounds[max(i, 0)], bounds[i + 1]):
            if not masses[lists[k]]:
                hits[count], count = lists[k], count + 1
            masses[lists[k]] += share
            returns[lists[k]] += back * ways[k]
        if count and (end + 1 == ends or last_steps[end + 1, 0] != rule):
            confidence, weight, column = (
                trie.confidences[rule],
                trie.weights[rule],
                _BY_LENGTH + min(trie.depths[rule], 4) - 1,
            )
            for k in range(count):
                row = hits[k]
                likelihood, masses[row] = weight * masses[row], 0
                reverse, returns[row] = trie.return_weights[rule] * returns[row], 0
                both = np.sqrt(likelihood * reverse)
                _keep_three(out, row, _REVERSE, reverse)
                out[row, _BOTH] = max(out[row, _BOTH], both)
                out[row, _REVERSE_SUM] += reverse
                out[row, _BOTH_SUM] += both
                if confidence > out[row, _BEST]:
                    out[row, _SUPPORT] = trie.supports[rule]
                _keep_three(out, row, _BEST, confidence)
                _keep_three(out, row, _LIKELIEST, likelihood)
                out[row, column] = max(out[row, column], confidence)
                out[row, _CONFIDENCE_SUM] += confidence
                out[row, _LIKELIHOOD_SUM] += likelihood
                out[row, _RULES] += 1
            count = 0


@part
def _links(index: Any, walk: Walk, source: int, kind: int, chosen: Tally, lists: Array, out: Array) -> None:
    """The direct edges from the source. One that mirrors the query is no evidence, so it is not seen."""
    starts, known = index.starts, 0
    for segment in range(np.int64(index.firsts[source]), index.firsts[source + 1]):
        pair, column = np.int64(kind) << 32 | index.kinds[segment], _LINKED
        if index.kinds[segment] == kind:
            column, known = _SAME_KIND, starts[segment + 1] - starts[segment] - walk.lost[segment]
        elif index.mirrors[search(index.mirrors, 0, len(index.mirrors) - 1, pair)] == pair:
            continue
        for k in range(_match(index, walk, segment, chosen, lists, 0)):
            out[chosen.places[index.neighbours[lists[k]]] - 1, column] += 1
    degree = starts[index.firsts[source + 1]] - starts[index.firsts[source]] - walk.lost_degrees[source]
    for row in range(len(out)):
        out[row, _KNOWN], out[row, _ANCHOR_DEGREE] = known, degree
    if chosen.places[source]:
        out[chosen.places[source] - 1, _IS_ANCHOR] = 1


@part
def _describe(index: Any, walk: Walk, role: int, fits: Array, chosen: Tally, out: Array) -> None:
    """How often each candidate has the open role, and how well its other roles go with that one."""
    firsts, starts, kinds, roles, lost = index.firsts, index.starts, index.kinds, index.roles, walk.lost
    for row in range(chosen.size[0]):
        entity, count, total, best, worst, in_role = chosen.keys[row], 0, 0.0, 0.0, np.inf, 0
        for segment in range(firsts[entity], firsts[entity + 1]):
            other, size = roles[kinds[segment]], starts[segment + 1] - starts[segment] - lost[segment]
            if other == role:
                in_role += size
            elif other >= 0 and size:
                count, total = count + 1, total + fits[other]
                best, worst = max(best, fits[other]), min(worst, fits[other])
        out[row, _IN_ROLE], out[row, _ROLES], out[row, _FIT_BEST] = in_role, count, best
        out[row, _DEGREE] = starts[firsts[entity + 1]] - starts[firsts[entity]] - walk.lost_degrees[entity]
        out[row, _FIT_MEAN], out[row, _FIT_WORST] = total / max(count, 1), min(worst, best)


def is_compiled() -> bool:
    """Whether a process has cached the slowest kernel to compile, or none can."""
    folder = _fill.stats.cache_path
    return folder is None or any(Path(folder).glob("shortlist._fill-*.nbi"))


def fill(start: int, stop: int, index: Any, trie: Any, *arguments: Any) -> None:
    entities, width = len(index.masks), arguments[-1].shape[1]
    tallies = tuple(_new_tally(keys, _TOUCHED) for keys in (entities, entities, entities, entities, len(index.kinds)))
    notes = Notes(np.zeros((_TOUCHED, _NOTED), np.float32), *_new_tally(entities, _TOUCHED)[1:])
    lists, bounds = np.empty(8 * _TOUCHED, np.int32), np.zeros(_TOUCHED + 1, np.int64)
    matches = (
        lists,
        np.empty(len(lists), np.float32),
        bounds,
        np.empty(width, np.int32),
        *np.zeros((2, width), np.float32),
    )
    memory = (tallies, notes, matches, np.empty(width, np.int32), np.empty((width, ANCHOR_WIDTH), np.float32))
    _fill(start, stop, index, trie, new_walk(index, trie.width), memory, *arguments)


@kernel
def _fill(
    start: int,
    stop: int,
    index: Any,
    trie: Any,
    walk: Walk,
    memory: Any,
    anchors: Any,
    families: Array,
    roles: Array,
    fits: Array,
    fit_rows: Array,
    stored_offsets: Array,
    stored: Array,
    entities: int,
    popularity: Array,
    popularity_rows: Array,
    given: int,
    candidates: Array,
    out: Array,
) -> None:
    """Add the graph's best to the first ``given`` of each query's ``candidates``, and describe all in ``out``.

    Candidates are among the first ``entities`` and are no ``stored`` answers. An empty place is -1. ``out`` starts as
    zeros: a candidate's own columns, those of the first anchor, and the maximum and the mean over any others.
    """
    ((tally, peers, rough, chosen, segments), notes, matches, best, block), width = memory, candidates.shape[1]
    for query in range(start, stop):
        first, last, ends, own = anchors.offsets[query], anchors.offsets[query + 1], 0, out[query]
        bar(index, walk, families[query], 1)
        for place in range(given):
            if candidates[query, place] >= 0:
                _place(chosen.places, chosen.keys, chosen.size, candidates[query, place])
        for anchor in range(last - 1, first - 1, -1):
            ends = _gather(index, trie, walk, anchors, anchor, segments, tally, peers, notes)
            for i in range(notes.size[0]):
                entity = notes.entities[i]
                if not chosen.places[entity] and entity < entities:
                    rough.amounts[_place(rough.places, rough.keys, rough.size, entity)] += notes.values[i, _ROUGH]
        for i in range(rough.size[0]):  # rules cannot know who has room for one more fact
            rough.amounts[i] *= np.exp(np.float32(0.5) * popularity[popularity_rows[query], rough.keys[i]])
        for i in range(stored_offsets[query], stored_offsets[query + 1]):
            if rough.places[stored[i]]:
                rough.amounts[rough.places[stored[i]] - 1] = -1
        for i in range(largest(rough.amounts, rough.size[0], best[: width - given])):
            if rough.amounts[best[i]] >= 0:
                _place(chosen.places, chosen.keys, chosen.size, rough.keys[best[i]])
        for place in range(width):
            candidates[query, place] = chosen.keys[place] if place < chosen.size[0] else -1
        _describe(index, walk, roles[query], fits[fit_rows[query]], chosen, own)
        for anchor in range(first, last):
            if anchor > first:  # the notes hold one anchor at a time
                ends = _gather(index, trie, walk, anchors, anchor, segments, tally, peers, notes)
            for row in range(width + 1):
                noted = notes.rows[chosen.keys[row]] if row < chosen.size[0] else 0
                for column in range(ANCHOR_WIDTH):
                    block[row, column] = notes.values[noted - 1, column] if noted and column < _ROUGH else 0
            _apply_rules(index, trie, walk, ends, segments, chosen, matches, block)
            _links(index, walk, anchors.entities[anchor], anchors.kinds[anchor], chosen, matches[0], block)
            for row in range(width + 1):
                for column in range(ANCHOR_WIDTH):
                    place, value = CANDIDATE_WIDTH + column, block[row, column]
                    if anchor == first:
                        own[row, place] = value
                    else:
                        own[row, place + ANCHOR_WIDTH] = max(own[row, place + ANCHOR_WIDTH], value)
                        own[row, place + 2 * ANCHOR_WIDTH] += value / (last - first - 1)
        _clear(chosen)
        _clear(rough)
        bar(index, walk, families[query], -1)
