"""A graph's edges, and a query's known entities, in the form that the kernels read."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from .. import kernels
from ..graph.graph import Graph
from ..graph.queries import HEAD, OPEN, QUALIFIER, Queries
from ..graph.statements import ROLES_PER_RELATION, offsets_of
from ..ops.sorting import sort_rows

#: A query's evidence starts from at most this many of its entities.
MOST_ANCHORS = 6


class Index(NamedTuple):
    """A *segment* holds one entity's edges of one kind, sorted by neighbour."""

    #: Entity e has the segments ``firsts[e] : firsts[e + 1]``. Bit ``kind % 64`` of its mask is set for each.
    firsts: np.ndarray
    masks: np.ndarray
    #: Segment s has the edges ``starts[s] : starts[s + 1]``.
    kinds: np.ndarray
    starts: np.ndarray
    #: For each edge: where it leads, and the segment that leads back
    neighbours: np.ndarray
    backs: np.ndarray
    #: The edges of each family of statements
    family_starts: np.ndarray
    family_edges: np.ndarray
    #: For each kind, the role that it starts from. It is -1 where another kind counts the same mention.
    roles: np.ndarray
    #: Pairs of kinds that state the same fact, as sorted codes, and a last code above all
    mirrors: np.ndarray


def codes_of(roles: Tensor) -> Tensor:
    """One number for each pair of roles. It means the same in every graph over the same relations."""
    return roles[..., 0] << 32 | roles[..., 1]


def position(codes: Tensor, wanted: Tensor) -> Tensor:
    """Where each wanted code stands among the sorted ones, or -1."""
    places = torch.searchsorted(codes, wanted.contiguous())
    return places.where(torch.cat([codes, codes.new_full((1,), -1)])[places] == wanted, -1)


def index_of(graph: Graph, queries: Queries | None = None) -> Index:
    """For ``queries`` that bar nothing it has no families, which take long to list."""
    index = graph.index(segments_of)
    return index._replace(**graph.index(_families)) if queries is None or queries.bars_any else index


def segments_of(graph: Graph) -> Index:
    edges, codes = graph.edges, codes_of(graph.edges.roles)
    edge_kinds, count = edges.kinds.numpy(), len(edges.kinds)
    firsts, masks = np.empty(graph.num_entities + 1, np.int32), np.empty(graph.num_entities, np.int64)
    kinds, starts, no_families = np.empty(count + 1, np.int32), np.empty(count + 1, np.int32), np.empty(0, np.int32)
    segments = kernels.edges.list_segments(edges.offsets.numpy(), edge_kinds, firsts, masks, kinds, starts)
    own, other = (edges.roles % ROLES_PER_RELATION).unbind(1)
    return Index(
        firsts,
        masks,
        kinds[:segments],
        starts[: segments + 1],
        edges.neighbours.numpy(),
        edges.backs.numpy(),
        no_families,
        no_families,
        edges.roles[:, 0].where(other == (own == 0).long(), -1).int().numpy(),
        _mirrored_kinds(graph.mirrors, codes).numpy(),
    )


def _families(graph: Graph) -> dict[str, np.ndarray]:
    families = graph.families.int().numpy().take(graph.edges.statements.numpy())
    rows = np.stack([families, np.arange(len(families), dtype=np.int32)], axis=1)
    starts = sort_rows(rows, 0, len(graph), out := np.empty_like(rows))
    return {"family_starts": starts, "family_edges": out[:, 1].copy()}


def _mirrored_kinds(mirrors: Tensor, codes: Tensor) -> Tensor:
    def kinds(relations: Tensor, side: Tensor | int) -> Tensor:
        return position(codes, (3 * relations + side) << 32 | (3 * relations + 1 - side))

    first, second, reverse = mirrors.unbind(1)
    pairs = torch.cat([torch.stack([kinds(first, side), kinds(second, side ^ reverse)], dim=1) for side in (0, 1)])
    pairs = pairs[(pairs >= 0).all(1)]
    return torch.cat([codes_of(pairs), codes_of(pairs.flip(1)), torch.tensor([2**62])]).sort().values


def open_roles(queries: Queries) -> Tensor:
    """The role of each query's open place."""
    roles, statements = ROLES_PER_RELATION * queries.triples[:, 1] + (queries.slots != HEAD), queries.statements
    opened = statements.qualifiers[:, 1] == OPEN
    return roles.index_put((statements.owners[opened],), ROLES_PER_RELATION * statements.qualifiers[opened, 0] + 2)


class Anchors(NamedTuple):
    """Query i starts from ``entities[offsets[i] : offsets[i + 1]]``, its head or tail first."""

    offsets: np.ndarray
    entities: np.ndarray
    #: The kind of edge from the anchor to the answer: among the graph's kinds, and among those with rules; or -1
    kinds: np.ndarray
    roots: np.ndarray


def anchors_of(queries: Queries, graph: Graph, rule_codes: Tensor, *, several: bool) -> Anchors:
    """A query for a head or tail starts from all its entities, and one for a value from the head and the tail."""
    owners, order = queries.statements.entity_owners.sort(stable=True)
    entities, roles = queries.statements.entities[order], queries.statements.roles[order]
    kept = (entities != OPEN) & ((roles % 3 < 2) | (queries.slots[owners] < QUALIFIER))
    places = kept.cumsum(0) - 1 - offsets_of(owners[kept].bincount(minlength=len(queries)))[owners]
    kept &= places < (MOST_ANCHORS if several else 1)
    codes = roles[kept] << 32 | open_roles(queries)[owners[kept]]
    parts = (
        offsets_of(owners[kept].bincount(minlength=len(queries))),
        entities[kept],
        position(codes_of(graph.edges.roles), codes),
        position(rule_codes, codes),
    )
    return Anchors(*(part.numpy() for part in parts))


def barred_families(queries: Queries, graph: Graph) -> Tensor:
    """For each query, the family of statements that counts as absent, or -1."""
    if queries.barred is None or not queries.bars_any:
        return torch.full_like(queries.slots, -1)
    return graph.families[queries.barred].where(queries.barred >= 0, -1)
