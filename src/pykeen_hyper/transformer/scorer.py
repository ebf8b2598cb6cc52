"""Hy-Transformer's way from queries to scores (equations 2 to 4, 6 and 7)."""

from typing import TYPE_CHECKING

import torch
from torch import Tensor
from torch.nn import functional

from ..data.queries import Queries
from ..ops.dropout import dropout
from ..ops.products import ROW_STEP, linear
from ..ops.rows import add_rows, gather, normalised_rows
from ..scoring.bonus import BonusProbe, Loops
from ..scoring.scorer import Candidates, Lookup, Probe, Scorer
from .tokens import Tokens, tokenise

if TYPE_CHECKING:
    from .model import HyTransformer


class TransformerScorer(Scorer):
    model: "HyTransformer"

    def entities(self, ids: Tensor) -> Tensor:
        return self._processed(self.model.entities, ids, self.sparse)

    def _processed(self, table: Tensor, ids: Tensor, sparse: bool) -> Tensor:
        """Equation 6."""
        model = self.model
        rate = model.entity_dropout * model.training
        if model.entity_norm is None:
            return dropout(gather(table, ids, sparse=sparse), rate).to(self.dtype)
        return normalised_rows(table, ids, model.entity_norm, rate=rate, dtype=self.dtype, sparse=sparse)

    def inputs(self, queries: Queries) -> Tensor:
        tokens, links = tokenise(queries), self.model.links
        entities = tokens.ids[tokens.is_entity]
        return entities if links is None else torch.cat([entities, links.neighbours_of(entities)])

    def encode(self, queries: Queries, lookup: Lookup) -> Probe:
        model, tokens = self.model, tokenise(queries)
        places = tokens.is_entity.nonzero()[:, 0]
        entities = dropout(lookup(tokens.ids[places]), model.input_dropout * model.training)
        x = self._embed(tokens, entities)
        for layer in model.layers[:-1]:
            x = layer(x, tokens.lengths)
        masks = model.layers[-1](x, tokens.lengths, only=tokens.masks)
        vectors = model.output(masks)
        loops = None
        if model.gate is not None or model.links is not None:
            owners = torch.repeat_interleave(tokens.lengths, output_size=len(tokens.ids))[places]
            contexts = gather(x, places) + gather(masks, owners)
        if model.gate is not None:
            vectors = vectors + add_rows(model.gate(contexts) * entities, owners, len(vectors))

        def product(candidates: Candidates) -> Tensor:
            return linear(vectors, candidates.vectors)

        if model.loops is not None:
            loops = Loops(queries.subjects, model.loops(masks.float())[:, 0])
        probe = product if loops is None else loops.around(product)
        if model.links is None:
            return probe
        bonuses = model.links(contexts, owners, tokens.ids[places], queries.statements.take(queries.rows))
        return BonusProbe(probe, vectors, loops, lookup, bonuses)

    def _embed(self, tokens: Tokens, entities: Tensor) -> Tensor:
        model, is_entity, is_relation = self.model, tokens.is_entity, tokens.is_relation
        relations, relation_rows = tokens.ids[is_relation].unique(return_inverse=True)
        parts = [
            self._processed(model.mask, tokens.ids.new_zeros(1), sparse=False),
            model.relation_norm(gather(model.relations, relations)).to(self.dtype),
            entities,
        ]
        rows = (len(relations) + is_entity.cumsum(0)) * is_entity
        rows[is_relation] = 1 + relation_rows
        spare = (0, -len(rows) % (2 * ROW_STEP))  # tokens of no statement, which keep the number of shapes small
        x = gather(torch.cat(parts), functional.pad(rows, spare))
        return x + gather(model.roles.to(self.dtype), functional.pad(tokens.roles, spare))
