"""Hy-Transformer as a PyKEEN model."""

from collections.abc import Mapping
from typing import Any, ClassVar

import torch
from pykeen.losses import CrossEntropyLoss, Loss
from pykeen.models import Model
from pykeen.triples import CoreTriplesFactory
from torch import Tensor

from ..errors import InputError, require_among, require_positive, require_rate
from ..graph.graph import Graph
from ..graph.queries import HEAD, TAIL, Queries
from ..graph.statements import Statements
from ..models.scorer import HasScorer, constructor_arguments
from ..models.transformer.encoder import Encoder
from ..models.transformer.layer import Layer, Linear
from ..models.transformer.links import Links
from ..models.transformer.neighbourhood import Neighbourhood
from ..models.transformer.network import InputDropout, Network, Shortcut
from ..models.transformer.scorer import TransformerScorer
from .owners import graph_of


class HyTransformer(Model, HasScorer):
    """A Transformer over a statement's tokens, which predicts the masked one. The defaults are the paper's.

    Args:
        triples_factory: The training statements.
        embedding_dim: The size of entity and relation vectors, and the Transformer's width.
        hidden_dim: The width of its feed-forward layers.
        num_layers: Its depth.
        num_heads: Its number of attention heads.
        dropout: Dropout within the Transformer.
        entity_dropout: Dropout on the entity table; 0 is an ablation of Table 4.
        entity_norm: Layer normalisation of entities; False is an ablation of Table 4.
        relation_norm: Layer normalisation of relations; False is an ablation of Table 4.
        auxiliary_task: Also train to predict qualifier values (section 2.3).
        auxiliary_share: Train to predict only this share of the qualifier values. The paper takes all.
        reciprocal_qualifiers: Mask each qualifier value in the statement's reciprocal reading too.
        input_dropout: Further dropout on the entities of a query. The paper has none.
        qualifier_dropout: The share of training queries that lose some or all of their qualifiers, so that the model
            can answer without them. The paper has none.
        rare_dropout: With a value x, training hides a query's entity that has n mentions with the probability
            x / (x + n). An entity with none is always hidden. The paper has none.
        initialization: `"xavier"` as in the paper, or `"small"`, which suits a high learning rate.
        shortcut: Add the query's entity vectors to its own, each through a learned gate. The paper has none.
        loop_bias: Learn a bias for a query's own head or tail as its answer. The paper has none.
        link_limit: Add a learned bonus for the training neighbours of each query entity that has at most this many
            links. The paper has none.
        neighbourhood_dim: Also attend to those neighbours, and pass the result through a layer of this width. It needs
            `link_limit`. The paper has none.
        repeats: Expect queries whose main triple is known with other qualifiers. Training then bars only a query's own
            statement from its links, and not all with its main triple.
    """

    hpo_default: ClassVar[Mapping[str, Any]] = {
        "embedding_dim": {"type": int, "low": 64, "high": 256, "q": 32},
        "entity_dropout": {"type": float, "low": 0.1, "high": 0.6},
        "input_dropout": {"type": float, "low": 0.0, "high": 0.5},
    }
    loss_default: ClassVar[type[Loss]] = CrossEntropyLoss
    loss_default_kwargs: ClassVar[Mapping[str, Any]] = {}
    reads_qualifiers = True

    def __init__(
        self,
        *,
        triples_factory: CoreTriplesFactory,
        embedding_dim: int = 200,
        hidden_dim: int = 512,
        num_layers: int = 2,
        num_heads: int = 4,
        dropout: float = 0.1,
        entity_dropout: float = 0.3,
        entity_norm: bool = True,
        relation_norm: bool = True,
        auxiliary_task: bool = True,
        auxiliary_share: float | None = None,
        reciprocal_qualifiers: bool = True,
        input_dropout: float = 0.0,
        qualifier_dropout: float | None = None,
        rare_dropout: int | None = None,
        initialization: str = "xavier",
        shortcut: bool = False,
        loop_bias: bool = False,
        link_limit: int | None = None,
        neighbourhood_dim: int | None = None,
        repeats: bool | None = None,
        **kwargs: Any,
    ) -> None:
        arguments = constructor_arguments(locals())
        super().__init__(triples_factory=triples_factory, **kwargs)
        require_positive(embedding_dim=embedding_dim, hidden_dim=hidden_dim, num_layers=num_layers, num_heads=num_heads)
        require_positive(link_limit=link_limit, neighbourhood_dim=neighbourhood_dim, rare_dropout=rare_dropout)
        require_rate(dropout=dropout, entity_dropout=entity_dropout, input_dropout=input_dropout)
        require_rate(qualifier_dropout=qualifier_dropout or 0, auxiliary_share=auxiliary_share or 0)
        require_among(("xavier", "small"), initialization=initialization)
        if embedding_dim % num_heads:
            raise InputError(f"embedding_dim ({embedding_dim}) must be a multiple of num_heads ({num_heads}).")
        if (neighbourhood_dim or repeats) and not link_limit:
            raise InputError("neighbourhood_dim and repeats need link_limit, which says whose links are looked up.")
        self.arguments = arguments
        self.entity_to_id = getattr(triples_factory, "entity_to_id", None)
        self.relation_to_id = getattr(triples_factory, "relation_to_id", None)
        #: PyKEEN's scoring methods and evaluators pass no graph, so they read this one.
        self.training_graph = graph_of(triples_factory)
        self.needs_qualifiers = self.training_graph.statements.has_qualifiers
        self.qualifier_copies = auxiliary_task * (1 + reciprocal_qualifiers)
        self.qualifier_dropout, self.auxiliary_share = qualifier_dropout or 0.0, auxiliary_share
        dim, relations = embedding_dim, self.num_real_relations
        layers = [Layer(dim, hidden_dim, num_heads, dropout) for _ in range(num_layers)]
        processing = {"entity_norm": entity_norm, "relation_norm": relation_norm}
        self.network = Network(
            Encoder(self.num_entities, relations, layers, dim=dim, entity_dropout=entity_dropout, **processing),
            InputDropout(input_dropout, rare_dropout),
            Shortcut(dim, dim) if shortcut else None,
            Linear(dim, 1) if loop_bias else None,
            Links(relations, dim=dim, limit=link_limit, repeats=bool(repeats)) if link_limit else None,
            Neighbourhood(dim, neighbourhood_dim) if neighbourhood_dim else None,
        )
        self.reset_parameters_()

    def scorer(self, graph: Graph, **options: Any) -> TransformerScorer:
        return TransformerScorer(self, graph, **options)

    def _reset_parameters_(self) -> None:
        self.network.initialize(small=self.arguments["initialization"] == "small")

    def _get_entity_len(self, *, mode: Any) -> int:
        return self.num_entities

    def collect_regularization_term(self) -> Tensor:
        return torch.zeros((), device=self.device)

    # PyKEEN's own loops, evaluators and predictions come through the methods below, with bare triples.

    def _queries(self, known: Tensor, relations: Tensor, *, heads_asked: bool) -> Queries:
        if self.needs_qualifiers:
            raise InputError(
                "This model was trained with qualifiers, which PyKEEN's own scoring would drop. Pass "
                'training_loop="hyper" and evaluator="hyper", and predict with pykeen_hyper.Run.'
            )
        if self.training and self.network.links is not None:
            raise InputError('A model with link_limit trains only with training_loop="hyper", and no negative sampler.')
        flipped = torch.full_like(relations, heads_asked, dtype=torch.bool)
        if self.use_inverse_triples:
            relations, flipped = relations // 2, flipped ^ (relations % 2 == 1)
        statements = Statements.from_triples(torch.stack([known, relations, known], dim=1))
        return Queries.of(statements, torch.where(flipped, HEAD, TAIL))

    def _score(
        self, known: Tensor, relations: Tensor, ids: Tensor | None, size: int | None, *, heads_asked: bool
    ) -> Tensor:
        ids = torch.arange(self.num_entities, device=known.device) if ids is None else ids
        distinct, columns = ids.unique(return_inverse=True)
        queries = self._queries(known, relations, heads_asked=heads_asked)
        scorer = self.scorer(self.training_graph)
        scores = torch.cat([scorer.scores(queries, part) for part in distinct.split(size or len(distinct))], dim=1)
        return scores.gather(1, columns.expand(len(scores), -1))

    def score_t(
        self, hr_batch: Tensor, *, tails: Tensor | None = None, slice_size: int | None = None, **_: Any
    ) -> Tensor:
        return self._score(hr_batch[:, 0], hr_batch[:, 1], tails, slice_size, heads_asked=False)

    def score_h(
        self, rt_batch: Tensor, *, heads: Tensor | None = None, slice_size: int | None = None, **_: Any
    ) -> Tensor:
        return self._score(rt_batch[:, 1], rt_batch[:, 0], heads, slice_size, heads_asked=True)

    def score_hrt(self, hrt_batch: Tensor, **_: Any) -> Tensor:
        """The tail's score. In training it is averaged with the head's, or head queries would never be learned."""
        scores = self.score_t(hrt_batch[:, :2], tails=hrt_batch[:, 2:])
        if self.training and not self.use_inverse_triples:
            return (scores + self.score_h(hrt_batch[:, 1:], heads=hrt_batch[:, :1])) / 2
        return scores

    def score_r(
        self, ht_batch: Tensor, *, relations: Tensor | None = None, slice_size: int | None = None, **_: Any
    ) -> Tensor:
        relations = torch.arange(self.num_relations, device=ht_batch.device) if relations is None else relations
        triples = torch.stack(torch.broadcast_tensors(ht_batch[:, :1], relations, ht_batch[:, 1:]), dim=-1)
        parts = triples.split(slice_size or triples.shape[1], dim=1)
        return torch.cat([self.score_hrt(part.flatten(0, 1)).view(len(ht_batch), -1) for part in parts], dim=1)
