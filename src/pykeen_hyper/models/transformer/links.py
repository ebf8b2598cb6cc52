"""Links: a learned bonus for candidates that share a statement of the graph with an entity of the query.

This is not in the paper. An embedding needs many epochs to memorise a rare entity's few facts; looking them up is
immediate. A bonus is never negative, so a known fact cannot lose by being known.
"""

import weakref
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from ...graph.edges import find_edges
from ...graph.graph import Graph
from ...graph.keys import first_rows, statement_keys
from ...graph.nearby import LazyIndex, mentioning
from ...graph.queries import Queries
from ...graph.statements import ROLES_PER_RELATION, Statements, offsets_of
from ...ops.dispatch import on_host
from ...ops.distinct import distinct
from ...ops.pairs import pair_dots
from ...ops.ranges import positions
from ...ops.rows import add_rows, gather
from .layer import Linear
from .tokens import Tokens

RANK = 32
_SEVERAL = -2  # the source of a link that has more than one


class LinkIndex(NamedTuple):
    """The graph's `Edges` without repeats, and without those of hubs, which say little and would cost the most."""

    offsets: Tensor
    neighbours: Tensor
    kinds: Tensor
    roles: Tensor
    #: Each link's only source, and the source of each statement, with a last entry for the id -1
    sources: Tensor
    statement_sources: Tensor
    #: The logarithm of how often each entity stands beside another
    degrees: Tensor

    def counts(self, entities: Tensor) -> Tensor:
        return self.offsets[entities + 1] - self.offsets[entities]


def _degrees(graph: Graph) -> Tensor:
    """Column by column, since `Statements.entities` would copy every mention of a large graph."""
    statements = graph.statements
    triples, others = statements.triples, statements.counts + 1
    degrees = others.new_zeros(graph.num_entities).index_add_(0, triples[:, 0], others)
    return degrees.index_add_(0, triples[:, 2], others).index_add_(
        0, statements.qualifiers[:, 1], others[statements.owners]
    )


def _links_of(graph: Graph, degrees: Tensor, limit: int, repeats: bool) -> LinkIndex:
    edges = find_edges(graph.statements, degrees <= 4 * limit, between_values=True)
    is_first = torch.ones(len(edges.kinds) + 1, dtype=torch.bool)
    is_first[1:-1] = (edges.kinds.diff() != 0) | (edges.neighbours.diff() != 0)
    firsts = is_first.index_fill_(0, edges.offsets, True)[:-1].nonzero()[:, 0]
    numbers = is_first.cumsum(0, dtype=torch.int32).sub_(1)

    statement_sources = (first_rows(statement_keys(graph.statements)) if repeats else graph.families).int()
    each = statement_sources.index_select(0, edges.statements)
    differs = ~is_first[1:-1] & (each.diff() != 0)
    sources = each.index_select(0, firsts).index_fill_(0, numbers[1:-1][differs].long(), _SEVERAL)
    counts = numbers.index_select(0, edges.offsets).diff().long()
    kept = (counts <= limit).repeat_interleave(counts)
    firsts = firsts[kept]
    return LinkIndex(
        offsets_of(counts * (counts <= limit)),
        edges.neighbours.index_select(0, firsts),
        edges.kinds.index_select(0, firsts),
        edges.roles,
        sources[kept],
        functional.pad(statement_sources, (0, 1), value=-1),
        degrees.float().log1p(),
    )


def _link_index(graph: Graph, limit: int, repeats: bool, device: torch.device) -> LinkIndex:
    return LinkIndex(*(part.to(device) for part in _links_of(graph, graph.index(_degrees), limit, repeats)))


def _nearby_links(graph: Graph, limit: int, repeats: bool, device: torch.device) -> LazyIndex[LinkIndex]:
    """For queries that bar nothing, since the sources of a part of the graph do not match the ids of the whole."""
    whole = weakref.proxy(graph)  # which keeps this index, and so could not be freed at once

    def build(statements: Statements, ids: Tensor | None) -> LinkIndex:
        if ids is None:
            return whole.index(_link_index, limit, repeats, device)
        part = Graph(statements, whole.num_entities, whole.num_relations)
        return _links_of(part, whole.index(_degrees), limit, repeats)

    return LazyIndex(graph.statements, mentioning, build)


class BatchLinks(NamedTuple):
    """The links of a batch's entities. All but the last two fields have one value for each link."""

    #: The entity's place in `Tokens.entities`, and the number of its query
    mentions: Tensor
    queries: Tensor
    neighbours: Tensor
    neighbour_degrees: Tensor
    #: False for a link that is barred, or only fills up a batch
    allowed: Tensor
    kind_rows: Tensor
    kind_vectors: Tensor
    #: For each of `Tokens.entities`
    own_degrees: Tensor

    def match(self, vectors: Tensor) -> Tensor:
        """The product of each link's kind with the vector of its mention."""
        return pair_dots(vectors.float(), self.mentions, self.kind_vectors, self.kind_rows)


class Links(nn.Module):
    """Entities with more than ``limit`` links have none.

    A link's source is the family of its statement, or with ``repeats`` the statement alone.
    """

    def __init__(self, relations: int, *, dim: int, limit: int, repeats: bool) -> None:
        super().__init__()
        self.limit, self.repeats = limit, repeats
        self.query = Linear(dim, RANK)
        #: For each role, a vector for when the query's entity has it, and one for when the neighbour does
        self.role_vectors = nn.Parameter(torch.empty(ROLES_PER_RELATION * relations, 2 * RANK))
        #: A constant, and weights for both entities' degrees
        self.degree_weights = nn.Parameter(torch.empty(3))

    @torch.no_grad()
    def reset_parameters(self) -> None:
        self.query.reset_parameters()
        self.role_vectors.normal_(std=0.02)
        self.degree_weights.copy_(torch.tensor([2.0, 0.0, 0.0]))

    def index(self, graph: Graph) -> LinkIndex:
        return graph.index(_link_index, self.limit, self.repeats, self.role_vectors.device)

    def find(self, graph: Graph, tokens: Tokens, queries: Queries) -> BatchLinks:
        """A link whose only source is the query's barred statement would give the answer away, so it is not allowed."""
        entities = tokens.entities
        if on_host(entities) and not queries.bars_any:
            index = graph.index(_nearby_links, self.limit, self.repeats, entities.device).covering(entities)
        else:
            index = self.index(graph)
        counts = index.counts(entities) * tokens.is_real
        mentions, links, allowed = positions(index.offsets[entities], counts, queries.totals.get("links"))
        owners, neighbours = tokens.owners.index_select(0, mentions), index.neighbours.index_select(0, links).long()
        kinds, kind_rows = distinct(index.kinds.index_select(0, links))
        if queries.barred is not None:
            own = index.statement_sources[queries.barred].index_select(0, owners)
            allowed &= index.sources.index_select(0, links) != own
        roles = gather(self.role_vectors, index.roles[kinds])
        vectors, degrees = roles[:, 0, :RANK] + roles[:, 1, RANK:], index.degrees.index_select(0, neighbours)
        return BatchLinks(mentions, owners, neighbours, degrees, allowed, kind_rows, vectors, index.degrees[entities])

    def forward(self, contexts: Tensor, links: BatchLinks) -> tuple[Tensor, Tensor, Tensor]:
        """Distinct pairs of a query and an entity, and their bonus. ``contexts`` has a row for each mention."""
        constant, own_weight, their_weight = self.degree_weights
        priors = gather(constant + own_weight * links.own_degrees, links.mentions)
        logits = links.match(self.query(contexts)) + priors + their_weight * links.neighbour_degrees
        amounts = functional.softplus(logits) * links.allowed
        pairs, rows = distinct(links.queries << 32 | links.neighbours)
        return pairs >> 32, pairs & 0xFFFFFFFF, add_rows(amounts, rows, len(pairs))
