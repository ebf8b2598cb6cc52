"""Which entities fill which roles."""

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from ..graph.answers import matches
from ..graph.graph import Graph
from ..graph.queries import Queries
from ..graph.statements import ROLES_PER_RELATION, Statements
from ..ops.allocator import take_rows
from .index import barred_families, open_roles, segments_of


def _role_counts(graph: Graph, statements: Statements) -> sparse.csr_array:
    entities, shape = statements.entities.numpy(), (ROLES_PER_RELATION * graph.num_relations, graph.num_entities)
    return sparse.csr_array((np.ones(len(entities), np.float32), (statements.roles.numpy(), entities)), shape)


def _marked(counts: sparse.csr_array, marks: np.ndarray | bool = True) -> sparse.csr_array:
    """1 in place of each count, or of those under a mask."""
    return sparse.csr_array((np.ones_like(counts.data) * marks, counts.indices, counts.indptr), counts.shape)


def role_fits(graph: Graph, statements: Tensor) -> Tensor:
    """Rows of (role, other role, lift): how many times likelier than any entity one with the other role is to fill it.

    It is counted on the statements under the mask, as if one more entity had the other role.
    """
    has = _marked(graph.index(_whole_counts))
    fills = _role_counts(graph, graph.statements.take(statements))
    both = (fills @ has.T).tocoo()
    expected = fills.sum(1)[both.row] * (has.sum(1)[both.col] + 1) / int(graph.mentions.count_nonzero())
    return torch.from_numpy(np.stack([both.row, both.col, both.data / expected], axis=1).astype(np.float32))


def _whole_counts(graph: Graph) -> sparse.csr_array:
    """As `_role_counts` of all statements. The segments have them already, so nothing needs sorting."""
    index, shape = graph.index(segments_of), (ROLES_PER_RELATION * graph.num_relations, graph.num_entities)
    roles = index.roles.take(index.kinds)
    sizes = np.diff(index.starts).astype(np.float32) * (roles >= 0)
    counts = sparse.csc_array((sizes, roles.clip(0), index.firsts), shape, copy=True)
    counts.eliminate_zeros()
    counts = counts.tocsr()
    counts.sum_duplicates()  # a qualifier key has a segment for each main relation
    return counts


def _together(graph: Graph) -> sparse.csr_array:
    """For each role, the share of its entities that have each other role."""
    has = _marked(graph.index(_whole_counts))
    return sparse.diags_array(1 / (has.sum(1) + 1)) @ (has @ has.T)


def role_shares(graph: Graph, entities: Tensor, roles: Tensor) -> Tensor:
    """For each entity, the probability that a further fact has it in each of the roles, from those that it has."""
    own = graph.index(_whole_counts)[:, entities.numpy()].T > 0
    usual = graph.index(_whole_counts).sum(1)[roles.numpy()] + 1
    shares = (own.astype(np.float32) @ graph.index(_together))[:, roles.numpy()].toarray() + 0.01 * usual / usual.sum()
    return torch.from_numpy(shares / shares.sum(1, keepdims=True)).float()


def _members(graph: Graph) -> tuple[Tensor, Tensor]:
    return graph.families.sort()


class Popularity:
    """Scores without a model: the logarithm of how often each entity fills the open role, with absolute discounting.

    What is taken off goes to the entities that are new to the role, by how often they occur at all. Where nobody has a
    role twice, that is everything.
    """

    def __init__(self, graph: Graph) -> None:
        self.graph, self._counts, self._mentions = graph, graph.index(_whole_counts), graph.mentions + 0.5
        self._log_mentions = self._mentions.log()
        once, twice = (torch.from_numpy(_marked(self._counts, self._counts.data == n).sum(1)) for n in (1, 2))
        self._discounts = ((once + 0.5) / (once + 2 * twice + 1.5)).float()
        has = _marked(self._counts)
        others = self._mentions.sum() - torch.from_numpy(has @ self._mentions.numpy())
        self._rates = (
            self._discounts * (torch.from_numpy(has.sum(1)) + 1) / others.clamp_min(0.01 * self._mentions.sum())
        )

    def _scores(self, roles: Tensor, counts: Tensor, mentions: Tensor) -> Tensor:
        return torch.where(counts > 0, counts - self._discounts[roles], self._rates[roles] * mentions).log()

    def __call__(self, queries: Queries) -> Tensor:
        table, rows = self.table(queries)
        return table if queries.bars_any else take_rows(table, rows)

    def table(self, queries: Queries) -> tuple[Tensor, Tensor]:
        """Rows of scores, and each query's row. Queries for one role share theirs, unless facts are barred."""
        roles = open_roles(queries)
        distinct, rows = roles.unique(return_inverse=True)
        table, counts = self._rates[distinct, None].log() + self._log_mentions, self._counts[distinct.numpy()]
        found = counts.tocoo()
        numbers, entities, values = map(torch.from_numpy, (found.row, found.col, found.data))
        table[numbers, entities] = self._scores(distinct[numbers], values, self._mentions[entities])
        if not queries.bars_any:
            return table, rows
        families, members = self.graph.index(_members)
        owners, places = matches(families, barred_families(queries, self.graph))
        gone, table = self.graph.statements.take(members[places]), take_rows(table, rows)
        owners = owners[gone.entity_owners]
        pairs, numbers, lost = (owners << 32 | gone.entities).unique(return_inverse=True, return_counts=True)
        if len(pairs):
            in_role = numbers[gone.roles == roles[owners]].bincount(minlength=len(pairs))
            owners, entities = pairs >> 32, pairs & 0xFFFFFFFF
            left = torch.from_numpy(counts[rows[owners].tolist(), entities.tolist()]) - in_role
            table[owners, entities] = self._scores(roles[owners], left, self._mentions[entities] - lost)
        return table, torch.arange(len(rows))
