"""Relations that store one fact twice: symmetric, inverse and duplicate ones.

A *mirror* is a row (relation, other relation, reversed). It says that (h, relation, t) and (h, other, t) state the same
fact, or (t, other, h) if reversed. Triples are (n, 3) arrays of ids. This module needs no torch, as `inspect` uses it.
"""

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

#: Of the smaller relation's pairs that chance does not explain, the share that must be mirrored. Different relations
#: need more, since they often overlap without saying the same, as birthplace and residence do.
SYMMETRIC_SHARE, INVERSE_SHARE, DUPLICATE_SHARE = 0.25, 0.5, 0.7
#: The chance of finding any mirror in a graph whose relations link random entities
_FALSE_ALARMS = 0.01
#: The overlap that chance explains is estimated from this many of a relation's pairs.
_SAMPLE = 128


def find_mirrors(triples: ArrayLike) -> np.ndarray:
    """Symmetric relations as (r, r, 1), inverse ones as (r, s, 1) and duplicates as (r, s, 0), with r < s, sorted.

    A relation that lies within a larger one counts too. Repeated rows, self-loops and the order of rows do not matter.
    """
    triples = _as_rows(triples)
    triples = triples[triples[:, 0] != triples[:, 2]]
    if not len(triples):
        return _as_rows([])
    triples = _distinct(triples)
    sizes = np.bincount(triples[:, 1])
    mirrors, shared = _overlaps(triples, len(sizes))
    swap = sizes[mirrors[:, 0]] > sizes[mirrors[:, 1]]
    smaller_first = np.where(swap[:, None], mirrors[:, [1, 0, 2]], mirrors)
    symmetric, size = mirrors[:, 0] == mirrors[:, 1], sizes[smaller_first[:, 0]]
    needed = np.select([symmetric, mirrors[:, 2] == 1], [SYMMETRIC_SHARE, INVERSE_SHARE], DUPLICATE_SHARE)
    trials = size / (1 + symmetric)  # a symmetric pair is two triples, but one observation
    share = shared / size
    kept = (share >= needed) & (shared > 1 + symmetric)
    share, (paired, null) = share[kept], _chance(triples, sizes, smaller_first[kept])
    # Chernoff's bound on so large an overlap arising by chance, against the number of possible mirrors
    surprise = trials[kept] * (_relative_entropy(share, null) + _relative_entropy(1 - share, 1 - null))
    significant = (share > null) & (surprise > np.log(np.count_nonzero(sizes) ** 2 / _FALSE_ALARMS))
    return mirrors[kept][significant & (share - paired >= needed[kept] * (1 - paired))]


def families(triples: ArrayLike, mirrors: ArrayLike) -> np.ndarray:
    """For each row, the first row that has the same triple or is joined to it by a chain of mirrors."""
    from scipy.sparse.csgraph import connected_components  # slow to import, and `inspect` does not need it

    triples, mirrors = _as_rows(triples), _as_rows(mirrors)
    if not len(triples):
        return np.zeros(0, dtype=np.int64)
    firsts, numbers, links = _links(triples, mirrors)
    count, components = connected_components(links, directed=False)
    earliest = np.full(count, len(triples))
    np.minimum.at(earliest, components, firsts)
    return earliest[components][numbers]


def count_mirrored(triples: ArrayLike, others: ArrayLike, mirrors: ArrayLike) -> int:
    """How many of the triples have a mirror among the others. A triple is not its own mirror."""
    triples, others, mirrors = _as_rows(triples), _as_rows(others), _as_rows(mirrors)
    if not (len(triples) and len(mirrors)):
        return 0
    firsts, numbers, links = _links(np.concatenate([triples, others]), mirrors)
    is_other = np.bincount(numbers[len(triples) :], minlength=len(firsts))
    return int(np.count_nonzero(((links + links.T) @ is_other)[numbers[: len(triples)]]))


def _relative_entropy(p: np.ndarray, q: np.ndarray) -> np.ndarray:
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(p > 0, p * np.log(p / q), 0.0)


def _as_rows(rows: ArrayLike) -> np.ndarray:
    return np.asarray(rows, dtype=np.int64).reshape(-1, 3)


def _distinct(triples: np.ndarray) -> np.ndarray:
    """Each triple once, sorted by relation, head and tail."""
    pairs, numbers = np.unique(triples[:, 0] << 32 | triples[:, 2], return_inverse=True)
    keys = np.sort(triples[:, 1] << 32 | numbers)
    keys = keys[np.diff(keys, prepend=-1) > 0]
    pairs = pairs[keys & 0xFFFFFFFF]
    return np.stack([pairs >> 32, keys >> 32, pairs & 0xFFFFFFFF], axis=1)


def _pairs_and_roles(triples: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The number of each triple's unordered pair of entities, and its role there: 2 * relation + direction."""
    heads, relations, tails = triples.T
    pairs = np.unique(np.minimum(heads, tails) << 32 | np.maximum(heads, tails), return_inverse=True)[1]
    return pairs, 2 * relations + (heads > tails)


def _overlaps(triples: np.ndarray, num_relations: int) -> tuple[np.ndarray, np.ndarray]:
    """Every (r, s, reversed) that shares a pair of entities, and how many of r's triples have their mirror in s."""
    pairs, roles = _pairs_and_roles(triples)
    table = sparse.csr_array((np.ones(len(pairs), np.int32), (pairs, roles)), (pairs.max() + 1, 2 * num_relations))
    table = table[np.diff(table.indptr) > 1]
    both = (table.T @ table).tocoo()
    kept = (both.row != both.col) & (both.row // 2 <= both.col // 2)
    first, second = both.row[kept], both.col[kept]
    # Building the matrix adds up the two directions.
    sums = sparse.csr_array((both.data[kept], (first // 2, second & ~1 | (first ^ second) & 1)), both.shape).tocoo()
    return _as_rows(np.stack([sums.row, sums.col // 2, sums.col % 2], axis=1)), sums.data


def _chance(triples: np.ndarray, sizes: np.ndarray, candidates: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each (r, s, reversed), the share of r's triples that would have a mirror in s by chance, in two senses.

    The first pairs the heads and tails of s at random, which explains the overlap within dense blocks of entities.
    It overstates chance for an entity with one triple in s, since that may be the mirror itself. There, the second
    draws the entity from the whole graph, so that the mirrors of small relations can be significant.
    """
    if not len(candidates):
        return np.zeros(0), np.zeros(0)
    counts = np.minimum(sizes[candidates[:, 0]], _SAMPLE)
    owners, places = _ranges(counts)
    relations, others, reverse = candidates[owners].T
    drawn = triples[(sizes.cumsum() - sizes)[relations] + places * sizes[relations] // counts[owners]]
    degrees = []
    for side in (0, 2):
        table = sparse.csr_array(
            (np.ones(len(triples)), (triples[:, side], triples[:, 1])), (triples[:, ::2].max() + 1, len(sizes))
        )
        degrees.append(table[np.where(reverse, drawn[:, 2 - side], drawn[:, side]), others])
    paired = np.minimum(degrees[0] * degrees[1], sizes[others]) / (sizes[others] + 1)
    anywhere = np.maximum(*degrees).clip(1) / np.count_nonzero(np.bincount(triples[:, ::2].ravel()))
    null = np.maximum(anywhere, paired * (np.minimum(*degrees) > 1))
    return np.bincount(owners, paired) / counts, np.bincount(owners, null) / counts


def _ranges(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Every (i, j) with j < counts[i]."""
    owners = np.repeat(np.arange(len(counts)), counts)
    return owners, np.arange(len(owners)) - (counts.cumsum() - counts)[owners]


def _links(triples: np.ndarray, mirrors: np.ndarray) -> tuple[np.ndarray, np.ndarray, sparse.csr_array]:
    """The first row of each distinct triple, each row's number among those, and which of them mirror each other."""
    pairs, roles = _pairs_and_roles(triples)
    keys, firsts, numbers = np.unique(pairs << 32 | roles, return_index=True, return_inverse=True)
    mirrors, relations = mirrors[mirrors[:, 0].argsort()], triples[firsts, 1]
    counts = np.bincount(mirrors[:, 0], minlength=relations.max() + 1)
    # Only a pair with several triples can hold a mirror.
    sources, places = _ranges(counts[relations] * (np.bincount(keys >> 32)[keys >> 32] > 1))
    _, others, reverse = mirrors[(counts.cumsum() - counts)[relations[sources]] + places].T
    reverse = reverse & (triples[:, 0] != triples[:, 2])[firsts[sources]]
    wanted = keys[sources] >> 32 << 32 | 2 * others | keys[sources] & 1 ^ reverse
    targets = np.searchsorted(keys, wanted).clip(max=len(keys) - 1)
    found = (keys[targets] == wanted) & (targets != sources)
    links = sparse.csr_array((np.ones(found.sum()), (sources[found], targets[found])), (len(keys), len(keys)))
    return firsts, numbers, links
