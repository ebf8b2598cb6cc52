"""Hy-Transformer's way from queries to scores (equations 2 to 4, 6 and 7)."""

from typing import TYPE_CHECKING

import torch
from torch import Tensor
from torch.nn import functional

from ...graph.queries import Queries
from ...ops.distinct import distinct
from ...ops.dropout import dropout
from ...ops.products import ROW_STEP, linear
from ...ops.rows import add_rows, gather, normalised_rows
from ..bonus import BonusProbe, Loops
from ..scorer import Candidates, Lookup, Probe, Scorer
from .links import Found
from .tokens import Tokens, tokenise

if TYPE_CHECKING:
    from .model import HyTransformer


class TransformerScorer(Scorer):
    model: "HyTransformer"
    _pending: tuple[Queries, Tokens, Found | None] | None = None

    def entities(self, ids: Tensor) -> Tensor:
        return self._processed(self.model.entities, ids, self.sparse)

    def _processed(self, table: Tensor, ids: Tensor, sparse: bool) -> Tensor:
        """Equation 6."""
        model = self.model
        rate = model.entity_dropout * model.training
        if model.entity_norm is None:
            return dropout(gather(table, ids, sparse=sparse), rate).to(self.dtype)
        return normalised_rows(table, ids, model.entity_norm, rate=rate, dtype=self.dtype, sparse=sparse)

    def _read(self, queries: Queries) -> tuple[Tokens, Found | None]:
        """The tokens and their links. What `inputs` has read is kept for `encode`."""
        if self._pending is not None and self._pending[0] is queries:
            (_, tokens, found), self._pending = self._pending, None
            return tokens, found
        tokens, links = tokenise(queries), self.model.links
        return tokens, None if links is None else links.of(tokens, queries)

    def inputs(self, queries: Queries) -> Tensor:
        tokens, found = self._read(queries)
        self._pending = (queries, tokens, found)
        return tokens.entities if found is None else torch.cat([tokens.entities, found.neighbours])

    def sizes(self, queries: Queries) -> dict[str, Tensor]:
        tokens, links = tokenise(queries), self.model.links
        sizes = {"qualifiers": (tokens.lengths - 3) // 2, "token pairs": tokens.lengths.square()}
        if links is not None:
            sizes["links"] = torch.zeros_like(queries.rows).index_add_(0, tokens.owners, links.counts(tokens.entities))
        return sizes

    def encode(self, queries: Queries, lookup: Lookup) -> Probe:
        model, (tokens, found) = self.model, self._read(queries)
        entities, owners = self._shown(tokens.entities, lookup), tokens.owners
        x = self._embed(tokens, entities)
        for layer in model.layers[:-1]:
            x = layer(x, tokens.lengths, pairs=queries.totals.get("token pairs"))
        masks = model.layers[-1](x, tokens.lengths, only=tokens.masks, pairs=len(tokens.roles))
        vectors = model.output(masks)
        if model.gate is not None or model.links is not None:
            contexts = gather(x, tokens.entity_places) + gather(masks, owners)
        if model.gate is not None:
            vectors = vectors + add_rows(model.gate(contexts) * entities, owners, len(vectors))
        if model.neighbourhood is not None:
            vectors = vectors + model.neighbourhood(contexts, masks, found, lookup)

        def product(candidates: Candidates) -> Tensor:
            return linear(vectors, candidates.vectors)

        loops = None if model.loops is None else Loops(queries.subjects, model.loops(masks.float())[:, 0])
        probe = product if loops is None else loops.around(product)
        if model.links is None:
            return probe
        return BonusProbe(probe, vectors, loops, lookup, model.links(contexts, tokens.entities, found))

    def _shown(self, ids: Tensor, lookup: Lookup) -> Tensor:
        """The vectors of the entities in queries. A hidden one has zeros."""
        model = self.model
        vectors = dropout(lookup(ids), model.input_dropout * model.training)
        if model.hiding is None:
            return vectors
        chances = model.hiding[ids]
        shown = torch.rand_like(chances) >= chances if model.training else chances < 1
        return vectors * shown[:, None].to(vectors.dtype)

    def _embed(self, tokens: Tokens, entities: Tensor) -> Tensor:
        model, (relations, relation_rows) = self.model, distinct(tokens.relations)
        parts = [
            self._processed(model.mask, relations.new_zeros(1), sparse=False),
            model.relation_norm(gather(model.relations, relations)).to(self.dtype),
            entities,
        ]
        rows = torch.zeros_like(tokens.roles)
        rows[tokens.relation_places] = 1 + relation_rows
        rows[tokens.entity_places] = 1 + len(relations) + torch.arange(len(entities), device=rows.device)
        spare = (0, -len(rows) % (2 * ROW_STEP))  # tokens of no statement, which keep the number of shapes small
        x = gather(torch.cat(parts), functional.pad(rows, spare))
        return x + gather(model.roles.to(self.dtype), functional.pad(tokens.roles, spare))
