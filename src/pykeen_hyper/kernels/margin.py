"""The margin loss over single triples, for TransE, TransH and DistMult with or without a hierarchy.

A triple here has five columns: head, relation, tail, cluster and sub-relation. Its relation vector is the sum of one
row from each of three tables. ``tables`` is (entities, relations, clusters, sub-relations, normals).
"""

import numpy as np

from .simd import LANES, Array, Vector, absolute, add_to, dot, inline, kernel, load, splat, total, where_greater

Tables = tuple[Array, Array, Array, Array, Array]
Ids = tuple[int, int, int, int, int]


@kernel
def assign(start: int, stop: int, triples: Array, teacher: Array, centroids: Array, options: Array) -> None:
    """Fill in each triple's sub-relation: of its relation's ``options``, the one nearest to the teacher's t - h."""
    for i in range(start, stop):
        head, relation, tail = triples[i, 0], triples[i, 1], triples[i, 2]
        triples[i, 4], least = options[relation, 0], np.float32(np.inf)
        if options[relation, 0] == 0:
            continue
        for option in range(options.shape[1]):
            squares = splat(0.0)
            for column in range(0, teacher.shape[1], LANES):
                gap = load(teacher, tail, column) - load(teacher, head, column)
                gap -= load(centroids, options[relation, option], column)
                squares += gap * gap
            if total(squares) < least:
                triples[i, 4], least = options[relation, option], total(squares)


@inline
def _ids(triples: Array, i: int) -> Ids:
    """Read once: the compiler would read them again after every store."""
    return triples[i, 0], triples[i, 1], triples[i, 2], triples[i, 3], triples[i, 4]


@inline
def _vectors(tables: Tables, ids: Ids, column: int) -> tuple[Vector, Vector, Vector]:
    relation = load(tables[1], ids[1], column) + load(tables[2], ids[3], column) + load(tables[3], ids[4], column)
    return load(tables[0], ids[0], column), relation, load(tables[0], ids[2], column)


@inline
def _height(tables: Tables, ids: Ids) -> float:
    """TransH's w . (h - t)."""
    return dot(tables[4], ids[1], tables[0], ids[0]) - dot(tables[4], ids[1], tables[0], ids[2])


@inline
def _slope(gap: Vector, norm: int, weight: float) -> Vector:
    if norm == 1:
        return where_greater(gap, 0.0, -weight, where_greater(0.0, gap, weight, 0.0))
    return gap * (-2 * weight)


@kernel
def score(start: int, stop: int, tables: Tables, triples: Array, norm: int, root: bool, out: Array) -> None:
    """``norm`` is 1 or 2 for a translation, and 0 for DistMult. There is a projection if there are normals."""
    project = len(tables[4]) > 0
    for i in range(start, stop):
        ids = _ids(triples, i)
        height = _height(tables, ids) if project else np.float32(0)
        sums = splat(0.0)
        for column in range(0, tables[0].shape[1], LANES):
            head, relation, tail = _vectors(tables, ids, column)
            if norm == 0:
                sums += head * relation * tail
                continue
            gap = head + relation - tail
            if project:
                gap -= load(tables[4], ids[1], column) * height
            sums -= absolute(gap) if norm == 1 else gap * gap
        out[i] = -np.sqrt(-total(sums)) if root else total(sums)


@kernel
def backward(
    tables: Tables, triples: Array, norm: int, root: bool, scores: Array, margin: float, scale: float, grads: Tables
) -> float:
    """Return the loss, and add its gradients to ``grads``. A row of ``scores`` is a triple and its negatives."""
    loss, group = 0.0, scores.shape[1]
    for row in range(len(scores)):
        violations = 0
        for negative in range(1, group):
            excess = margin + scores[row, negative] - scores[row, 0]
            if not excess <= 0:  # a NaN must reach the loss
                loss += excess
                violations += 1
                _add_gradient(
                    tables, _ids(triples, row * group + negative), norm, root, scores[row, negative], scale, grads
                )
        if violations:
            _add_gradient(tables, _ids(triples, row * group), norm, root, scores[row, 0], -violations * scale, grads)
    return loss * scale


@inline
def _add_gradient(tables: Tables, ids: Ids, norm: int, root: bool, value: float, weight: float, grads: Tables) -> None:
    project, dim = len(tables[4]) > 0, tables[0].shape[1]
    if root:
        weight = weight / (-2 * value) if value < 0 else 0.0
    height, along = _height(tables, ids) if project else np.float32(0), splat(0.0)
    for column in range(0, dim * project, LANES):
        head, relation, tail = _vectors(tables, ids, column)
        normal = load(tables[4], ids[1], column)
        along += _slope(head + relation - tail - normal * height, norm, weight) * normal
    lean = total(along)
    for column in range(0, dim, LANES):
        head, relation, tail = _vectors(tables, ids, column)
        if norm == 0:
            slope, for_head, for_tail = head * tail * weight, relation * tail * weight, head * relation * weight
        else:
            normal = load(tables[4], ids[1], column) if project else splat(0.0)
            slope = _slope(head + relation - tail - normal * height, norm, weight)
            for_head = slope - normal * lean
            for_tail = 0.0 - for_head
        if project:
            add_to(grads[4], ids[1], column, 0.0 - slope * height - (head - tail) * lean)
        add_to(grads[0], ids[0], column, for_head)
        add_to(grads[0], ids[2], column, for_tail)
        add_to(grads[1], ids[1], column, slope)
        add_to(grads[2], ids[3], column, slope)
        add_to(grads[3], ids[4], column, slope)


@kernel
def penalise(table: Array, weight: float, grad: Array) -> float:
    """Add the gradient of ``weight`` times the table's squared length to ``grad``, and return that penalty."""
    squares = 0.0
    for row in range(len(table)):
        squares += dot(table, row, table, row)
        for column in range(0, table.shape[1], LANES):
            add_to(grad, row, column, load(table, row, column) * (2 * weight))
    return weight * squares
