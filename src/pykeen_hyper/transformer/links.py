"""Links: a learned bonus for candidates that share a training statement with an entity of the query.

This is not in the paper. An embedding needs many epochs to memorise a rare entity's few facts; looking them up is
immediate. A bonus is never negative, so a known fact cannot lose by being known.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from ..data.keys import combine, group, triple_keys
from ..data.queries import Queries
from ..data.statements import Statements, expand, offsets_of
from ..ops.distinct import distinct
from ..ops.rows import gather, pair_dots
from ..scoring.bonus import Bonuses
from .encoder import Linear

_RANK = 32
_SEVERAL = 0  # the source of a link that statements with different main triples give


class Links(nn.Module):
    """A link is (entity, neighbour, kind). Its kind is the parts that the two play in a statement.

    Entities with more than ``limit`` links have none: a hub's neighbours say little, and would be most of the cost.
    """

    offsets: Tensor
    neighbours: Tensor
    kinds: Tensor
    #: For each kind, the two parts: 3r for relation r's head, 3r + 1 for its tail, and 3r + 2 for its qualifier value
    parts: Tensor
    #: The key of the only main triple whose statements give a link
    sources: Tensor
    #: The logarithm of how often each entity stands beside another
    degrees: Tensor

    def __init__(self, statements: Statements, entities: int, relations: int, *, dim: int, limit: int) -> None:
        super().__init__()
        for name, tensor in _find_links(statements, entities, 3 * relations, limit).items():
            self.register_buffer(name, tensor, persistent=False)  # rebuilt from the training statements
        self.reader = Linear(dim, _RANK)
        #: For each part, a vector for when the query's entity plays it, and one for when the neighbour does
        self.part_vectors = nn.Parameter(torch.empty(3 * relations, 2 * _RANK))
        #: A constant, and weights for both entities' degrees
        self.degree_weights = nn.Parameter(torch.empty(3))

    @torch.no_grad()
    def reset_parameters(self) -> None:
        self.reader.reset_parameters()
        self.part_vectors.normal_(std=0.02)
        self.degree_weights.copy_(torch.tensor([2.0, 0.0, 0.0]))

    def counts(self, entities: Tensor) -> Tensor:
        return self.offsets[entities + 1] - self.offsets[entities]

    def _of(self, entities: Tensor, total: int | None) -> tuple[Tensor, Tensor]:
        return expand(self.offsets[entities], self.counts(entities), total)

    def neighbours_of(self, entities: Tensor, total: int | None) -> Tensor:
        return self.neighbours[self._of(entities, total)[1]].long()

    def forward(self, contexts: Tensor, owners: Tensor, entities: Tensor, queries: Queries) -> Bonuses:
        """Each of ``entities`` comes with a vector for its context, and the number of the query that owns it.

        In training, a link that only the query's own main triple gives has no bonus, as it gives the answer away.
        """
        mentions, links = self._of(entities, queries.totals.get("links"))
        askers, neighbours = owners[mentions], self.neighbours[links].long()
        kinds, kind_rows = distinct(self.kinds[links])
        played = gather(self.part_vectors, self.parts[kinds])
        logits = pair_dots(
            self.reader(contexts).float(), mentions, played[:, 0, :_RANK] + played[:, 1, _RANK:], kind_rows
        )
        constant, *weights = self.degree_weights
        for weight, ids in zip(weights, (entities[mentions], neighbours), strict=True):
            logits = logits + weight * self.degrees[ids]
        amounts = functional.softplus(logits + constant)
        if self.training:
            amounts = amounts * (self.sources[links] != triple_keys(queries.triples)[askers])
        pairs, rows = distinct(askers << 32 | neighbours)
        return Bonuses(pairs >> 32, pairs & 0xFFFFFFFF, amounts.new_zeros(len(pairs)).index_add(0, rows, amounts))


def _find_links(statements: Statements, entities: int, parts: int, limit: int) -> dict[str, Tensor]:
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
    keys = triple_keys(statements.triples)[owners[firsts]]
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
