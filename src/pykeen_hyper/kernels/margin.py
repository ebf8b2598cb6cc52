"""The margin loss over single triples, for TransE, TransH and DistMult with or without a hierarchy.

A triple here has four columns: head, relation, tail, and the row of its whole relation vector. ``tables`` is
(entities, whole relation vectors, normals). ``norm`` is 1 or 2 for a translation, and 0 for DistMult. There is a
projection if there are normals.
"""

from typing import Any

import numpy as np

from .simd import (
    LANES,
    Array,
    Vector,
    absolute,
    add_to,
    dot,
    inline,
    kernel,
    load,
    prefetch_row,
    splat,
    store,
    total,
    where_greater,
)

Tables = tuple[Array, Array, Array]
Ids = tuple[int, int, int, int]
#: Deals relations out to the threads evenly, though like ones have neighbouring ids
_SCATTER = 0x9E3779B1
#: How many triples ahead the vectors of the entities are fetched
_AHEAD = 4


@inline
def _fetch(entities: Array, triples: Array, i: int) -> None:
    prefetch_row(entities, triples[i, 0])
    prefetch_row(entities, triples[i, 2])


@kernel
def assign(start: int, stop: int, triples: Array, teacher: Array, centroids: Array, options: Array) -> None:
    """Fill in each triple's row: the option nearest to the teacher's t - h, or its relation's place after all those."""
    for i in range(start, stop):
        _fetch(teacher, triples, min(i + _AHEAD, stop - 1))
        head, relation, tail = triples[i, 0], triples[i, 1], triples[i, 2]
        best, least = len(centroids) + relation, np.float32(np.inf)
        for option in range(options.shape[1] * (options[relation, 0] > 0)):
            squares, row = splat(0.0), options[relation, option]
            for column in range(0, teacher.shape[1], LANES):
                gap = load(teacher, tail, column) - load(teacher, head, column) - load(centroids, row, column)
                squares += gap * gap
            distance = total(squares)
            best, least = row if distance < least else best, min(distance, least)
        triples[i, 3] = best


@inline
def _ids(triples: Array, i: int) -> Ids:
    """Read once: the compiler would read them again after every store."""
    return triples[i, 0], triples[i, 1], triples[i, 2], triples[i, 3]


@inline
def _vectors(tables: Tables, ids: Ids, column: int) -> tuple[Vector, Vector, Vector]:
    return load(tables[0], ids[0], column), load(tables[1], ids[3], column), load(tables[0], ids[2], column)


@inline
def _slope(gap: Vector, norm: int, weight: float) -> Vector:
    if norm == 1:
        return where_greater(gap, 0.0, -weight, where_greater(0.0, gap, weight, 0.0))
    return gap * (-2 * weight)


@inline
def _score(tables: Tables, ids: Ids, norm: int) -> tuple[Any, Any, Any]:
    """The score before any root, and for TransH w . (h - t) and w . slope."""
    project, sums, leans = len(tables[2]) > 0, splat(0.0), splat(0.0)
    height = (
        dot(tables[2], ids[1], tables[0], ids[0]) - dot(tables[2], ids[1], tables[0], ids[2])
        if project
        else np.float32(0)
    )
    for column in range(0, tables[0].shape[1], LANES):
        head, relation, tail = _vectors(tables, ids, column)
        if norm == 0:
            sums += head * relation * tail
            continue
        gap = head + relation - tail
        if project:
            normal = load(tables[2], ids[1], column)
            gap -= normal * height
            leans += _slope(gap, norm, 1.0) * normal
        sums -= absolute(gap) if norm == 1 else gap * gap
    return total(sums), height, total(leans)


@kernel
def forward(
    start: int,
    stop: int,
    tables: Tables,
    triples: Array,
    norm: int,
    root: bool,
    margin: float,
    losses: Array,
    notes: Array,
) -> None:
    """Each of ``losses`` is that of a triple and the negatives after it.

    ``notes`` receives, for each triple, the slope of that loss in its score, and the two products of `_score`.
    """
    group = len(triples) // len(losses)
    for row in range(start, stop):
        first, loss, violations = row * group, np.float32(0), 0
        positive = np.float32(0)
        for i in range(first, first + group):
            _fetch(tables[0], triples, min(i + _AHEAD, len(triples) - 1))
            score, notes[i, 1], notes[i, 2] = _score(tables, _ids(triples, i), norm)
            notes[i, 0] = 1
            if root:
                score = -np.sqrt(-score)
                notes[i, 0] = -0.5 / score if score < 0 else 0
            if i == first:
                positive = score
                continue
            excess = np.float32(margin) + score - positive
            violated = not excess <= 0  # a NaN must reach the loss
            notes[i, 0] *= violated
            loss += excess if violated else np.float32(0)
            violations += violated
        notes[first, 0] *= -violations
        losses[row] = loss


@inline
def _add_gradient(tables: Tables, ids: Ids, role: int, norm: int, notes: tuple[float, ...], grads: Tables) -> None:
    """For the triple's head (``role`` 0), relation (1) or tail (2)."""
    weight, height, lean = notes
    grad, row = (grads[1], ids[3]) if role == 1 else (grads[0], ids[0] if role == 0 else ids[2])
    if norm == 0:
        for column in range(0, grad.shape[1], LANES):
            head, relation, tail = _vectors(tables, ids, column)
            add_to(grad, row, column, (relation if role == 0 else head) * (relation if role == 2 else tail) * weight)
        return
    weight = -weight if role == 2 else weight
    if not len(tables[2]):
        for column in range(0, grad.shape[1], LANES):
            head, relation, tail = _vectors(tables, ids, column)
            add_to(grad, row, column, _slope(head + relation - tail, norm, weight))
        return
    for column in range(0, grad.shape[1], LANES):
        (head, relation, tail), normal = _vectors(tables, ids, column), load(tables[2], ids[1], column)
        slope = _slope(head + relation - tail - normal * height, norm, weight)
        if role == 1:
            add_to(grads[2], ids[1], column, 0.0 - slope * height - (head - tail) * (lean * weight))
        add_to(grad, row, column, slope if role == 1 else slope - normal * (lean * weight))


@inline
def _add_gradients(
    start: int,
    stop: int,
    tables: Tables,
    triples: Array,
    role: int,
    norm: int,
    notes: Array,
    scale: float,
    grads: Tables,
) -> None:
    chosen, count = np.empty(len(triples) + 1, np.int64), 0
    for i in range(len(triples)):  # listed first, since a branch on each triple could not be predicted
        owner = np.int64(np.uint32(triples[i, 1] * _SCATTER)) * len(tables[0]) >> 32 if role == 1 else triples[i, role]
        chosen[count] = i
        count += (notes[i, 0] != 0) & (start <= owner) & (owner < stop)
    for place in range(count):
        i, ahead = chosen[place], chosen[min(place + _AHEAD, count - 1)]
        _fetch(tables[0], triples, ahead)
        if role != 1:
            prefetch_row(grads[0], triples[ahead, role])
        _add_gradient(
            tables, _ids(triples, i), role, norm, (notes[i, 0] * np.float32(scale), notes[i, 1], notes[i, 2]), grads
        )


@kernel
def backward(
    start: int, stop: int, tables: Tables, triples: Array, norm: int, notes: Array, scale: float, grads: Tables
) -> None:
    """Add ``scale`` times the gradients for the entities ``start:stop``, and for the same share of the relations."""
    # With the role a constant, the inner loops have no branch on it, and run several times faster.
    _add_gradients(start, stop, tables, triples, 0, norm, notes, scale, grads)
    _add_gradients(start, stop, tables, triples, 2, norm, notes, scale, grads)
    _add_gradients(start, stop, tables, triples, 1, norm, notes, scale, grads)


@kernel
def compose(table: Array, rows: Array, weight: float, whole: Array) -> float:
    """Add ``table[rows[i]]`` to ``whole[i]``, and return ``weight`` times the table's squared length."""
    for i in range(len(rows)):
        for column in range(0, table.shape[1], LANES):
            add_to(whole, i, column, load(table, rows[i], column))
    squares = 0.0
    for row in range(len(table) * (weight != 0)):
        squares += dot(table, row, table, row)
    return weight * squares


@kernel
def decompose(table: Array, rows: Array, weight: float, upstream: Array, grad: Array) -> None:
    """Set the gradient of `compose` for its table."""
    for row in range(len(table)):
        for column in range(0, table.shape[1], LANES):
            store(grad, row, column, load(table, row, column) * (2 * weight))
    for i in range(len(rows)):
        for column in range(0, table.shape[1], LANES):
            add_to(grad, rows[i], column, load(upstream, i, column))
