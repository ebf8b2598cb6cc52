"""Links: a learned bonus for candidates that share a training statement with an entity of the query.

This is not in the paper. An embedding needs many epochs to memorise a rare entity's few facts; looking them up is
immediate. A bonus is never negative, so a known fact cannot lose by being known.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from ...graph.keys import combine, group, statement_keys, triple_keys
from ...graph.queries import Queries
from ...graph.statements import Statements, expand, offsets_of
from ...ops.distinct import distinct
from ...ops.pairs import pair_dots
from ...ops.rows import gather
from ..bonus import Bonuses
from .encoder import Linear
from .tokens import Tokens

RANK = 32
_SEVERAL = 0  # the source of a link that has more than one


class Found(NamedTuple):
    """The links of a batch's entities. All but ``kinds`` have one value for each link."""

    #: The entity's place in `Tokens.entities`, and the number of its query
    mentions: Tensor
    askers: Tensor
    neighbours: Tensor
    degrees: Tensor
    #: 0 for a link that must not be used, and otherwise 1
    allowed: Tensor | float
    #: A vector for each kind, and each link's row among those
    kinds: Tensor
    kind_rows: Tensor

    def match(self, wishes: Tensor) -> Tensor:
        """The product of each link's kind with its mention's vector."""
        return pair_dots(wishes.float(), self.mentions, self.kinds, self.kind_rows)


class Links(nn.Module):
    """A link is (entity, neighbour, kind). Its kind is the parts that the two play in a statement.

    Entities with more than ``limit`` links have none: a hub's neighbours say little, and would be most of the cost.
    A link's source is its main triple, or with ``repeats`` its whole statement.
    """

    offsets: Tensor
    neighbours: Tensor
    kinds: Tensor
    #: For each kind, the two parts: 3r for relation r's head, 3r + 1 for its tail, and 3r + 2 for its qualifier value
    parts: Tensor
    #: The key of a link's only source
    sources: Tensor
    #: The logarithm of how often each entity stands beside another
    degrees: Tensor

    def __init__(
        self, statements: Statements, entities: int, relations: int, *, dim: int, limit: int, repeats: bool
    ) -> None:
        super().__init__()
        self.repeats = repeats
        for name, tensor in _find_links(statements, self._keys(statements), entities, 3 * relations, limit).items():
            self.register_buffer(name, tensor, persistent=False)  # rebuilt from the training statements
        self.reader = Linear(dim, RANK)
        #: For each part, a vector for when the query's entity plays it, and one for when the neighbour does
        self.part_vectors = nn.Parameter(torch.empty(3 * relations, 2 * RANK))
        #: A constant, and weights for both entities' degrees
        self.degree_weights = nn.Parameter(torch.empty(3))

    @torch.no_grad()
    def reset_parameters(self) -> None:
        self.reader.reset_parameters()
        self.part_vectors.normal_(std=0.02)
        self.degree_weights.copy_(torch.tensor([2.0, 0.0, 0.0]))

    def _keys(self, statements: Statements) -> Tensor:
        return statement_keys(statements) if self.repeats else triple_keys(statements.triples)

    def counts(self, entities: Tensor) -> Tensor:
        return self.offsets[entities + 1] - self.offsets[entities]

    def of(self, tokens: Tokens, queries: Queries) -> Found:
        """In training, a link whose only source is the query's own is barred, as it gives the answer away."""
        entities = tokens.entities
        mentions, links = expand(self.offsets[entities], self.counts(entities), queries.totals.get("links"))
        askers, neighbours = tokens.owners.index_select(0, mentions), self.neighbours.index_select(0, links).long()
        kinds, kind_rows = distinct(self.kinds.index_select(0, links))
        allowed: Tensor | float = 1.0
        if self.training:
            own = self._keys(tokens.statements).index_select(0, askers)
            allowed = (self.sources.index_select(0, links) != own).float()
        played = gather(self.part_vectors, self.parts[kinds])
        vectors, degrees = played[:, 0, :RANK] + played[:, 1, RANK:], self.degrees.index_select(0, neighbours)
        return Found(mentions, askers, neighbours, degrees, allowed, vectors, kind_rows)

    def forward(self, contexts: Tensor, entities: Tensor, found: Found) -> Bonuses:
        """Each of the queries' ``entities`` comes with a vector for its context."""
        constant, own_weight, their_weight = self.degree_weights
        priors = (constant + own_weight * self.degrees[entities]).index_select(0, found.mentions)
        logits = found.match(self.reader(contexts)) + priors + their_weight * found.degrees
        amounts = functional.softplus(logits) * found.allowed
        pairs, rows = distinct(found.askers << 32 | found.neighbours)
        return Bonuses(pairs >> 32, pairs & 0xFFFFFFFF, amounts.new_zeros(len(pairs)).index_add(0, rows, amounts))


def _find_links(statements: Statements, keys: Tensor, entities: int, parts: int, limit: int) -> dict[str, Tensor]:
    each, relations = torch.arange(len(statements)), statements.triples[:, 1]
    owners, order = torch.cat([each, each, statements.owners]).sort(stable=True)
    ids = statements.entities[order]
    played = torch.cat([3 * relations, 3 * relations + 1, 3 * statements.qualifiers[:, 0] + 2])[order]
    sizes = statements.counts + 2
    degrees = ids.new_zeros(entities).index_add_(0, ids, sizes[owners] - 1)
    firsts = (degrees[ids] <= 4 * limit).nonzero()[:, 0]  # hubs go before their pairs are listed, repeats and all
    numbers, seconds = expand(offsets_of(sizes)[owners[firsts]], sizes[owners[firsts]])
    firsts = firsts[numbers]
    firsts, seconds = firsts[firsts != seconds], seconds[firsts != seconds]

    codes = played[firsts] * parts + played[seconds]
    kept, numbers = group(combine(ids[firsts], ids[seconds], codes))
    keys = keys[owners[firsts]]
    sources = keys[kept].index_fill_(0, numbers[keys != keys[kept][numbers]], _SEVERAL)
    starts = ids[firsts[kept]]
    counts = starts.bincount(minlength=entities)
    order = starts.argsort(stable=True)
    order = order[counts[starts[order]] <= limit]
    codes, kinds = codes[kept[order]].unique(return_inverse=True)
    return {
        "offsets": offsets_of(counts * (counts <= limit)),
        "neighbours": ids[seconds[kept[order]]].int(),
        "kinds": kinds.int(),
        "parts": torch.stack([codes // parts, codes % parts], dim=1),
        "sources": sources[order],
        "degrees": degrees.float().log1p(),
    }
