"""Rules: paths of relations that often join the two ends of a fact. They name no entity."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from .. import kernels
from ..graph.graph import Graph
from ..graph.keys import combine, group
from ..graph.statements import ROLES_PER_RELATION, expand, offsets_of
from ..ops.dispatch import launch
from .index import codes_of, index_of, position

LONGEST = 6
#: For paths of three steps: the facts that rules are counted on, how many of one kind they are looked for in, and the
#: rules of one kind. Longer paths are more varied, so each grows with the length.
_SAMPLE, _SEARCHED, _MOST_RULES = 30_000, 400, 160
#: Wrong answers that a rule is charged with, plus one for each step, so that luck gives it little confidence
_DOUBT = 2
#: About how many edges the kernels read for one query
WORK = 50_000


class Trie(NamedTuple):
    """Rules in depth-first order, over one graph's kinds. Root i has the nodes ``roots[i] : roots[i + 1]``."""

    roots: np.ndarray
    depths: np.ndarray
    steps: np.ndarray
    supports: np.ndarray
    confidences: np.ndarray
    #: What turns the mass of a walk, and that of the way back, into a probability
    weights: np.ndarray
    return_weights: np.ndarray
    #: The most nodes of one root, and the longest path that was looked for
    width: int
    length: int


@dataclass(frozen=True, eq=False)
class Rules:
    """Sorted rules and their prefixes. One without support only leads to longer ones."""

    #: The kinds of edge, as pairs of roles
    roles: Tensor
    #: The kind that each rule predicts, and then those of its path, padded with -1
    paths: Tensor
    #: On answers and on all entities, in turn: how many a rule reached, its mass, and that of the way back
    counts: Tensor

    @property
    def supports(self) -> Tensor:
        return self.counts[:, 0]

    @cached_property
    def confidences(self) -> Tensor:
        return self.supports / (self.counts[:, 1] + _DOUBT + self.lengths)

    @cached_property
    def lengths(self) -> Tensor:
        return (self.paths[:, 1:] >= 0).sum(1)

    @cached_property
    def root_codes(self) -> Tensor:
        return codes_of(self.roles[self.paths[:, 0].unique_consecutive()])

    def trie(self, graph: Graph) -> Trie:
        depths, sizes = self.lengths, self.paths[:, 0].unique_consecutive(return_counts=True)[1]
        steps = position(codes_of(graph.edges.roles), codes_of(self.roles))[self.paths.gather(1, depths[:, None])[:, 0]]
        weights = [self.counts[:, column] / (self.counts[:, column + 1] + 1) for column in (2, 4)]
        parts = (offsets_of(sizes), depths.int(), steps.int(), self.supports.contiguous(), self.confidences, *weights)
        limits = (max(sizes.tolist(), default=0), max([3, *depths.unique().tolist()]))
        return Trie._make([*(part.numpy() for part in parts), *limits])

    @classmethod
    def mine(cls, graph: Graph, statements: Tensor, generator: torch.Generator) -> Self:
        """From the statements under the mask, each of which is barred while its paths are looked for."""
        index, length = index_of(graph), path_length(graph)
        kinds, sizes, facts = _sample(graph, statements, _SAMPLE * length // 3, generator)
        found = torch.full((len(kinds), _MOST_RULES * (length - 2), LONGEST), -1, dtype=torch.int32)
        arguments = (index, offsets_of(sizes), facts, length, _SEARCHED * (length - 2) ** 2, found)
        launch(kernels.mining.find, len(kinds), *arguments, size=len(facts) * WORK)
        paths = torch.cat([kinds.int()[:, None, None].expand(*found.shape[:2], 1), found], dim=2)[found[..., 0] >= 0]
        paths, _ = _with_prefixes(paths)

        counts, ruled = torch.zeros(len(paths), 6), torch.isin(kinds, paths[:, 0])
        trie = cls(graph.edges.roles, paths, counts + 1).trie(graph)
        counted = (kinds[ruled], offsets_of(sizes[ruled]), facts[ruled.repeat_interleave(sizes)], counts)
        launch(kernels.mining.count, int(ruled.sum()), index, trie, *counted, size=len(facts) * WORK)
        # One case is no rule, and one that is hardly ever right costs more than it tells.
        kept = (counts[:, 0] >= 2) & ((counts[:, 0] > 0.001 * counts[:, 1]) | (counts[:, 2] > 0.005 * counts[:, 3]))
        # A longer rule with the very counts of a shorter one is that rule with a detour.
        order = torch.from_numpy(trie.depths).argsort(stable=True)
        firsts = order[group(combine(paths[order, 0].long(), *counts[order, :2].long().unbind(1)))[0]]
        kept &= (counts[:, 0] < 10).index_fill_(0, firsts, True)
        paths, places = _with_prefixes(paths[kept])
        return cls(graph.edges.roles, paths, torch.zeros(len(paths), 6).index_copy_(0, places, counts[kept]))


def path_length(graph: Graph) -> int:
    """Sparse graphs need long paths, and can afford them."""
    degree = len(graph.edges.neighbours) / max(int(graph.mentions.count_nonzero()), 1)
    return min(LONGEST, max(3, int(math.log(30_000) / math.log(degree + 1))))


def _quotas(sizes: Tensor, is_main: Tensor, size: int) -> Tensor:
    """How many facts each kind gets: an equal share of ``size``, or all that it has.

    Many kinds may take up to five times that. Beyond it, the rarest kinds get none, those through qualifiers first.
    """
    rising, others = sizes.sort().values, torch.arange(len(sizes), 0, -1)
    usual, most = (max([0, *((total - offsets_of(rising)[:-1]) // others).tolist()]) for total in (size, 5 * size))
    quotas = sizes.clamp_max(max(usual, min(64, most), 16))
    order = (is_main.long() << 32 | sizes).argsort(descending=True, stable=True)
    return quotas.index_fill_(0, order[quotas[order].cumsum(0) > 5 * size], 0)


def _sample(graph: Graph, statements: Tensor, size: int, generator: torch.Generator) -> tuple[Tensor, Tensor, Tensor]:
    """The kinds, how many facts each has, and those as (source, target, family)."""
    edges = graph.edges
    chosen = torch.randperm(len(edges.neighbours), generator=generator, dtype=torch.int32)
    chosen = chosen[statements[edges.statements[chosen]]]
    kinds, order = edges.kinds[chosen].sort(stable=True)
    distinct, sizes = kinds.unique_consecutive(return_counts=True)
    quotas = _quotas(sizes, (edges.roles[distinct] % ROLES_PER_RELATION < 2).all(1), size)
    chosen = chosen[order[expand(offsets_of(sizes)[:-1], quotas)[1]]].long()
    sources = torch.searchsorted(edges.offsets, chosen, right=True) - 1
    facts = torch.stack([sources, edges.neighbours[chosen], graph.families[edges.statements[chosen]]], dim=1)
    chosen = chosen[sources != facts[:, 1]]
    kinds, sizes = edges.kinds[chosen].long().unique_consecutive(return_counts=True)
    return kinds, sizes, facts[sources != facts[:, 1]]


def _with_prefixes(paths: Tensor) -> tuple[Tensor, Tensor]:
    """The paths and all their prefixes, each once and sorted, and where the given ones stand among those."""
    columns = torch.arange(LONGEST + 1)
    prefixes = [paths[paths[:, depth] >= 0].where(columns < depth, -1) for depth in range(2, LONGEST + 1)]
    rows = torch.cat([paths, *prefixes])
    order = torch.from_numpy(np.lexsort(rows.numpy().T[::-1]))
    is_first = torch.ones(len(rows), dtype=torch.bool)
    is_first[1:] = (rows[order].diff(dim=0) != 0).any(1)
    return rows[order[is_first]], (is_first.cumsum(0) - 1)[order.argsort()][: len(paths)]
