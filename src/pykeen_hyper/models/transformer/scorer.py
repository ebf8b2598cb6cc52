"""Hy-Transformer's way from queries to scores."""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from ...graph.graph import Graph
from ...graph.queries import QUALIFIER, Examples, Queries
from ...ops.pairs import pair_dots
from ...ops.products import linear
from ...ops.rows import add_rows, gather
from ..scorer import Bonuses, EncodedQueries, Lookup, ScoreFunction, Scorer, with_loop_bias
from .links import BatchLinks
from .network import Network
from .tokens import Tokens, tokenise


class Inputs(NamedTuple):
    queries: Queries
    tokens: Tokens
    links: BatchLinks | None


class TransformerScorer(Scorer[Inputs]):
    is_replayable = True

    def __init__(self, model: Any, graph: Graph, **options: Any) -> None:
        super().__init__(model, graph, **options)
        self.network: Network = model.network
        self.qualifier_copies, self.qualifier_dropout = model.qualifier_copies, model.qualifier_dropout

    def entities(self, ids: Tensor) -> Tensor:
        encoder = self.network.encoder
        return encoder.entity_vectors(encoder.entities, ids, self.dtype, sparse=self.sparse)

    def entity_tables(self) -> list[Tensor]:
        return [self.network.encoder.entities]

    def examples(self) -> Examples:
        examples, share = super().examples(), self.model.auxiliary_share
        if share is None:
            return examples
        draws = torch.rand(len(examples), generator=torch.Generator().manual_seed(0)).to(examples.slots.device)
        return examples[(examples.slots < QUALIFIER) | (draws < share)]

    def inputs(self, queries: Queries) -> tuple[Inputs, Tensor]:
        tokens = tokenise(queries)
        if self.network.links is None:
            return Inputs(queries, tokens, None), tokens.entities
        links = self.network.links.find(self.graph, tokens, queries)
        return Inputs(queries, tokens, links), torch.cat([tokens.entities, links.neighbours])

    def sizes(self, queries: Queries) -> dict[str, Tensor]:
        tokens = tokenise(queries)
        sizes = {"qualifiers": queries.statements.counts, "token pairs": tokens.lengths.square()}
        if self.network.links is not None:
            counts = self.network.links.index(self.graph).counts(tokens.entities)
            sizes["links"] = torch.zeros_like(queries.slots).index_add_(0, tokens.owners, counts)
        return sizes

    def encode(self, inputs: Inputs, lookup: Lookup) -> EncodedQueries:
        network, (queries, tokens, links) = self.network, inputs
        entities = network.input_dropout(
            lookup(tokens.entities), tokens.entities, self.graph, training=network.training
        )
        x, masks = network.encoder(tokens, entities, queries.totals.get("token pairs"))
        vectors = network.encoder.output(masks)

        if network.shortcut is not None or links is not None:
            contexts = gather(x, tokens.entity_places) + gather(masks, tokens.owners)
        if network.shortcut is not None:
            gated = network.shortcut(contexts) * entities * tokens.is_real[:, None]
            vectors = vectors + add_rows(gated, tokens.owners, len(vectors))
        if network.neighbourhood is not None:
            vectors = vectors + network.neighbourhood(contexts, masks, links, lookup)
        plain: ScoreFunction = lambda candidates: linear(vectors, candidates.vectors)  # noqa: E731
        if network.loops is not None:
            loops = network.loops(masks.float())[:, 0]
            plain = with_loop_bias(plain, queries.subjects, loops)
        if network.links is None:
            return EncodedQueries(plain)

        rows, neighbours, amounts = network.links(contexts, links)
        scores = pair_dots(vectors, rows, lookup.table, lookup.places.index_select(0, neighbours))
        if network.loops is not None:
            scores = scores + gather(loops, rows) * (neighbours == queries.subjects.index_select(0, rows))
        return EncodedQueries(plain, Bonuses(rows, neighbours, amounts, scores))
