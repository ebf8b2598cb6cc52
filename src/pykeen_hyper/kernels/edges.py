"""Listing a graph's edges and sorting them, in time that is linear in their number."""

from .simd import Array, kernel, prefetch

#: The columns of an edge's row. Its kind and its way back later take the place of its roles.
SOURCE, NEIGHBOUR, ROLE, NEIGHBOUR_ROLE, STATEMENT = range(5)
KIND, BACK = ROLE, NEIGHBOUR_ROLE
#: How many turns ahead of its use a value is asked for. These loops otherwise wait on memory.
_AHEAD = 16


@kernel
def list_edges(triples: Array, offsets: Array, qualifiers: Array, starts: Array, between: bool, rows: Array) -> int:
    """Count the edges that `graph.edges.find_edges` describes, and write as many as ``rows`` has room for."""
    count = 0
    for i in range(len(triples)):
        first, size = offsets[i] - 2, offsets[i + 1] - offsets[i] + 2
        for a in range(size):
            source = triples[i, 2 * a] if a < 2 else qualifiers[first + a, 1]
            for b in range((size if a < 2 or between else 2) * starts[source]):
                if a != b and count < len(rows):
                    rows[count, SOURCE], rows[count, STATEMENT] = source, i
                    rows[count, NEIGHBOUR] = triples[i, 2 * b] if b < 2 else qualifiers[first + b, 1]
                    rows[count, ROLE] = 3 * triples[i, 1] + a if a < 2 else 3 * qualifiers[first + a, 0] + 2
                    rows[count, NEIGHBOUR_ROLE] = 3 * triples[i, 1] + b if b < 2 else 3 * qualifiers[first + b, 0] + 2
                count += a != b
    return count


@kernel
def count_ids(start: int, stop: int, rows: Array, column: int, counts: Array) -> None:
    """Cut the rows into as many parts as ``counts`` has rows, and count the ids in each part's column."""
    for part in range(start, stop):
        own, end = counts[part], len(rows) * (part + 1) // len(counts)
        for i in range(len(rows) * part // len(counts), end):
            prefetch(own, rows[min(i + _AHEAD, end - 1), column])
            own[rows[i, column]] += 1


@kernel
def counts_to_places(counts: Array, offsets: Array) -> None:
    """Replace each count by the place of the first row that it counts. ``offsets`` gets that of each id's first."""
    place = 0
    for value in range(counts.shape[1]):
        offsets[value] = place
        for part in range(len(counts)):
            counts[part, value], place = place, place + counts[part, value]
    offsets[-1] = place


@kernel
def place_rows(start: int, stop: int, rows: Array, column: int, places: Array, out: Array) -> None:
    for part in range(start, stop):
        own, end = places[part], len(rows) * (part + 1) // len(places)
        for i in range(len(rows) * part // len(places), end):
            prefetch(own, rows[min(i + 2 * _AHEAD, end - 1), column])
            prefetch(out, own[rows[min(i + _AHEAD, end - 1), column]] * rows.shape[1])
            place = own[rows[i, column]]
            own[rows[i, column]] += 1
            for j in range(rows.shape[1]):
                out[place, j] = rows[i, j]


@kernel
def number_pairs(rows: Array, first: int, second: int, target: int, pairs: Array) -> int:
    """For rows in the order of two columns: list their distinct pairs, and put the number of each row's in a third."""
    count = 0
    for i in range(len(rows)):
        if not count or rows[i, first] != pairs[count - 1, 0] or rows[i, second] != pairs[count - 1, 1]:
            pairs[count, 0], pairs[count, 1] = rows[i, first], rows[i, second]
            count += 1
        rows[i, target] = count - 1
    return count


@kernel
def renumber(rows: Array, column: int, numbers: Array) -> None:
    for i in range(len(rows)):
        rows[i, column] = numbers[rows[i, column]]


@kernel
def list_segments(offsets: Array, edge_kinds: Array, firsts: Array, masks: Array, kinds: Array, starts: Array) -> int:
    """Fill in the first four fields of an `evidence.index.Index`, and return the number of segments."""
    count = 0
    for entity in range(len(masks)):
        firsts[entity], mask, kind = count, 0, -1
        for edge in range(offsets[entity], offsets[entity + 1]):
            kinds[count], starts[count] = edge_kinds[edge], edge  # overwritten, unless a segment starts here
            count += edge_kinds[edge] != kind
            kind = edge_kinds[edge]
            mask |= 1 << (kind & 63)
        masks[entity] = mask
    firsts[-1], starts[count] = count, len(edge_kinds)
    return count
