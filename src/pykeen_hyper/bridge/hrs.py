"""The HRS models as PyKEEN builds and calls them."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any, ClassVar

import torch
from class_resolver import HintOrType, OptionalKwargs
from pykeen.constants import DEFAULT_EMBEDDING_HPO_EMBEDDING_DIM_RANGE
from pykeen.models import ERModel
from pykeen.nn.modules import Interaction
from pykeen.regularizers import Regularizer
from pykeen.triples import CoreTriplesFactory
from torch import Tensor

from ..errors import InputError, require_among, require_positive, require_rate
from ..graph.graph import Graph
from ..models.forms import relation_groups
from ..models.hrs.hierarchy import Hierarchy
from ..models.hrs.interaction import HRSInteraction
from ..models.hrs.model import HRS
from ..models.hrs.representations import Table
from ..models.hrs.scorer import HRSScorer
from ..models.scorer import constructor_arguments
from ..ops.progress import quiet
from .callers import variables_of
from .owners import graph_of, require_qualifier_support, require_same_vocabulary

#: Whether a variant has clusters, and whether it has sub-relations (section 3.3)
VARIANTS = {"full": (True, True), "top-middle": (True, False), "middle-bottom": (False, True), "base": (False, False)}
#: The arguments that are needed only to fit the hierarchy or to train, and that a saved run leaves out
_NOT_KEPT = ("teacher", "teacher_dim", "teacher_epochs", "clusters", "hierarchy", "regularizer")


class HRSModel(HRS):
    """Any base interaction, with each relation vector the sum of a cluster's, its own and a sub-relation's.

    Args:
        triples_factory: The training triples, on which the teacher and the hierarchy are fitted.
        base: A PyKEEN interaction with one vector per entity and relation, such as `"complex"` or `"rotate"`.
        base_kwargs: The arguments of that interaction.
        embedding_dim: The size of entity and relation vectors. The default is that of PyKEEN's TransE.
        variant: `"full"`, `"top-middle"` (clusters only), `"middle-bottom"` (sub-relations only) or `"base"`.
        num_clusters: The number of relation clusters; by default a third of the relations.
        num_sub_relations: How many sub-relations a frequent relation has.
        split_threshold: Only relations with more training triples than this get sub-relations.
        mirror: Make one sub-relation that of pairs which point against the relation. The paper has none.
        assignment: Which sub-relation a pair has: the `"teacher"`'s nearest centroid, as in the paper, or the one that
            scores it `"best"`.
        pace: A factor on cluster and sub-relation vectors. Below 1, they learn more slowly than the relation's own.
        borrowing: With a value x, a relation with n triples has its cluster's pace raised by the share x / (x + n) of
            what it lacks to 1. The paper has none.
        loop_bias: Learn, for each relation, a bias for triples whose head is their tail. The paper has none.
        penalties: Equation 8's weights for cluster, relation and sub-relation vectors.
        initialization: `"teacher"`, `"uniform"` (TransE's own) or `"normal"`. Clusters and sub-relations start at zero.
        unit_length: Keep entity vectors at length one.
        entity_dropout: Dropout on entity vectors.
        relation_dropout: Dropout on relation vectors.
        teacher: A trained PyKEEN TransE, or its (entity, relation) matrices, to use instead of fitting one.
        teacher_dim: The size of a fitted teacher's vectors; by default the model's own.
        teacher_epochs: How long the teacher trains; by default 50 epochs, and fewer above 600,000 triples.
        clusters: Each relation's cluster, by label or in the order of the ids, to use instead of k-means.
        hierarchy: The whole hierarchy of another model over the same vocabulary.
        regularizer: A PyKEEN regulariser for the entity vectors.
    """

    hpo_default: ClassVar[Mapping[str, Any]] = {
        "embedding_dim": DEFAULT_EMBEDDING_HPO_EMBEDDING_DIM_RANGE,
        "num_sub_relations": {"type": int, "low": 1, "high": 5},
    }

    def __init__(
        self,
        *,
        triples_factory: CoreTriplesFactory,
        base: HintOrType[Interaction] = "distmult",
        base_kwargs: OptionalKwargs = None,
        embedding_dim: int = 50,
        variant: str = "full",
        num_clusters: int | None = None,
        num_sub_relations: int = 3,
        split_threshold: int = 500,
        mirror: bool = False,
        assignment: str = "teacher",
        pace: float = 1.0,
        borrowing: int | None = None,
        loop_bias: bool = False,
        penalties: Sequence[float] = (1e-5, 1e-4, 1e-3),
        initialization: str = "teacher",
        unit_length: bool = True,
        entity_dropout: float = 0.0,
        relation_dropout: float = 0.0,
        teacher: ERModel | tuple[Tensor, Tensor] | None = None,
        teacher_dim: int | None = None,
        teacher_epochs: int | None = None,
        clusters: Mapping[str, Hashable] | Sequence[int] | None = None,
        hierarchy: Hierarchy | None = None,
        regularizer: HintOrType[Regularizer] = None,
        **kwargs: Any,
    ) -> None:
        arguments = constructor_arguments(locals(), without=_NOT_KEPT)
        require_among(VARIANTS, variant=variant)
        require_among(("teacher", "uniform", "normal"), initialization=initialization)
        require_positive(embedding_dim=embedding_dim, num_clusters=num_clusters, num_sub_relations=num_sub_relations)
        require_positive(teacher_dim=teacher_dim, teacher_epochs=teacher_epochs, borrowing=borrowing)
        require_rate(entity_dropout=entity_dropout, relation_dropout=relation_dropout)
        if len(penalties) != 3:
            raise InputError(f"penalties needs three weights (cluster, relation, sub-relation), not {penalties!r}.")
        graph, interaction = graph_of(triples_factory), HRSInteraction(base, base_kwargs, assignment)
        require_qualifier_support(type(self), graph.statements)
        entities = Table(
            graph.num_entities,
            embedding_dim,
            unit_length=unit_length,
            rate=entity_dropout,
            regularizer=regularizer,
            is_complex=interaction.base.is_complex,
        )
        use_clusters, use_splits = VARIANTS[variant]
        if hierarchy is None:
            if variant == "base" and initialization != "teacher":
                teacher_dim, teacher_epochs = 1, 0
            with quiet(variables_of("pipeline").get("use_tqdm") is False):
                hierarchy = Hierarchy.fit(
                    graph,
                    teacher=_teacher_vectors(triples_factory, teacher),
                    teacher_dim=teacher_dim or entities.stored_dim,
                    teacher_epochs=teacher_epochs,
                    clusters=_clusters(triples_factory, clusters, num_clusters) if use_clusters else 1,
                    splits=num_sub_relations if use_splits else 1,
                    threshold=split_threshold,
                    mirror=bool(mirror),
                    seed=kwargs.get("random_seed"),
                )
            hierarchy = hierarchy.with_reciprocals() if triples_factory.create_inverse_triples else hierarchy
        if initialization == "teacher" and hierarchy.entities.shape[1] != entities.stored_dim:
            raise InputError(
                f"The teacher's vectors have {hierarchy.entities.shape[1]} values and the model's "
                f"{entities.stored_dim}, so it cannot start from them. Change embedding_dim, or pass "
                "initialization='uniform'."
            )
        cluster_paces = _cluster_paces(graph, pace, borrowing)
        super().__init__(
            hierarchy,
            interaction,
            entities,
            use_clusters=use_clusters,
            paces=(cluster_paces.repeat_interleave(1 + triples_factory.create_inverse_triples), float(pace)),
            relation_dropout=relation_dropout,
            loop_bias=loop_bias,
            penalties=penalties,
            initialization=initialization,
            triples_factory=triples_factory,
            **kwargs,
        )
        self.entity_to_id = getattr(triples_factory, "entity_to_id", None)
        self.relation_to_id = getattr(triples_factory, "relation_to_id", None)
        self.arguments, self._batch_size = arguments | {"penalties": list(penalties)}, 0

    def _fix_base(self, **arguments: Any) -> None:
        """Record a subclass's own arguments in place of the base that it sets."""
        self.arguments = {
            name: value for name, value in self.arguments.items() if not name.startswith("base")
        } | arguments

    def _note_batch(self, size: int) -> None:
        """PyKEEN's loops ask for the penalty without a batch size. They score positives before negatives."""
        if self.training:
            self._batch_size = self._batch_size or size

    def collect_regularization_term(self) -> Tensor:
        size, self._batch_size = self._batch_size, 0
        return self.penalty(max(size, 1))

    def _with_loops(
        self, scores: Tensor, heads: Tensor | None, relations: Tensor | None, tails: Tensor | None
    ) -> Tensor:
        """The ids broadcast to the shape of the scores, and None stands for all."""
        if self.loops is None:
            return scores
        every = torch.arange(scores.shape[1], device=scores.device)
        heads, relations, tails = (every if ids is None else ids for ids in (heads, relations, tails))
        return scores + self.loop_amounts(relations) * (heads == tails)

    def score_hrt(self, hrt_batch: Tensor, **kwargs: Any) -> Tensor:
        self._note_batch(len(hrt_batch))
        return self._with_loops(super().score_hrt(hrt_batch, **kwargs), *hrt_batch.split(1, dim=1))

    def score_t(self, hr_batch: Tensor, *, tails: Tensor | None = None, **kwargs: Any) -> Tensor:
        if _is_sliced(kwargs, self.num_entities):
            return super().score_t(hr_batch, tails=tails, **kwargs)
        scores = self._score_by_product(hr_batch[:, 0], hr_batch[:, 1], False, tails, kwargs)
        scores = super().score_t(hr_batch, tails=tails, **kwargs) if scores is None else scores
        return self._with_loops(scores, hr_batch[:, :1], hr_batch[:, 1:], tails)

    def score_h(self, rt_batch: Tensor, *, heads: Tensor | None = None, **kwargs: Any) -> Tensor:
        if _is_sliced(kwargs, self.num_entities):
            return super().score_h(rt_batch, heads=heads, **kwargs)
        scores = self._score_by_product(rt_batch[:, 1], rt_batch[:, 0], True, heads, kwargs)
        scores = super().score_h(rt_batch, heads=heads, **kwargs) if scores is None else scores
        return self._with_loops(scores, heads, rt_batch[:, :1], rt_batch[:, 1:])

    def score_r(self, ht_batch: Tensor, *, relations: Tensor | None = None, **kwargs: Any) -> Tensor:
        if _is_sliced(kwargs, self.num_relations):
            return super().score_r(ht_batch, relations=relations, **kwargs)
        scores = super().score_r(ht_batch, relations=relations, **kwargs)
        return self._with_loops(scores, ht_batch[:, :1], relations, ht_batch[:, 1:])

    def _score_by_product(
        self, known: Tensor, relations: Tensor, heads_asked: bool, ids: Tensor | None, options: Mapping[str, Any]
    ) -> Tensor | None:
        self._note_batch(len(known))
        scorer = self.scorer(Graph.empty(self.num_entities, self.num_real_relations))
        if not isinstance(scorer, HRSScorer) or options.get("mode") or (ids is not None and ids.ndim > 1):
            return None
        ids = torch.arange(self.num_entities, device=known.device) if ids is None else ids
        groups = relation_groups(relations, torch.full_like(relations, heads_asked), inverse=False)
        return scorer.encode_pairs(known, scorer.entities(known), groups)(scorer.candidates(ids, scorer.entities(ids)))


def _is_sliced(options: Mapping[str, Any], count: int) -> bool:
    """PyKEEN then calls the scoring method again for each slice, which adds the loop bias."""
    return (options.get("slice_size") or count) < count


def _teacher_vectors(factory: CoreTriplesFactory, teacher: Any) -> tuple[Tensor, Tensor] | None:
    sizes = (factory.num_entities, factory.real_num_relations)
    if teacher is None:
        return None
    if isinstance(teacher, ERModel):
        require_same_vocabulary(factory, teacher)
        relations = teacher.relation_representations[0]()[:: 1 + teacher.use_inverse_triples]
        teacher = (teacher.entity_representations[0](), relations)
    entities, relations = (torch.as_tensor(part).detach().to("cpu", torch.float32, copy=True) for part in teacher)
    if (entities.shape, relations.shape) != tuple((size, entities.shape[-1]) for size in sizes):
        raise InputError(
            f"The teacher needs one vector of the same size for each of {sizes[0]} entities and {sizes[1]} relations, "
            f"but its shapes are {tuple(entities.shape)} and {tuple(relations.shape)}."
        )
    return entities, relations


def _cluster_paces(graph: Graph, pace: float, borrowing: int | None) -> Tensor:
    counts = graph.statements.triples[:, 1].bincount(minlength=graph.num_relations)
    return pace + (1 - pace) * (borrowing / (borrowing + counts) if borrowing else torch.zeros(len(counts)))


def _clusters(factory: CoreTriplesFactory, given: Any, count: int | None) -> int | Tensor:
    if given is None:
        return count or -(-factory.real_num_relations // 3)
    if isinstance(given, Mapping):
        ids = getattr(factory, "relation_to_id", {})
        if unknown := [label for label in given if label not in ids]:
            raise InputError(f"clusters names relations that the data does not have: {unknown[:5]}.")
        # A relation that is left out is a cluster of its own.
        given = [
            ("named", given[label]) if label in given else ("alone", label)
            for label in sorted(ids, key=ids.__getitem__)
        ]
    given = given.tolist() if hasattr(given, "tolist") else given
    if len(given) != factory.real_num_relations:
        raise InputError(f"clusters has {len(given)} entries for {factory.real_num_relations} relations.")
    numbers: dict[Hashable, int] = {}
    return torch.tensor([numbers.setdefault(name, len(numbers)) for name in given])


class TransEHRS(HRSModel):
    """TransE with a hierarchy (equation 7). Other arguments are those of `HRSModel`.

    Args:
        scoring_fct_norm: 1 or 2; the paper uses 1.
        power_norm: Whether the L2 distance is squared.
    """

    def __init__(self, *, scoring_fct_norm: int = 1, power_norm: bool = False, **kwargs: Any) -> None:
        super().__init__(base="transe", base_kwargs={"p": scoring_fct_norm, "power_norm": power_norm}, **kwargs)
        self._fix_base(scoring_fct_norm=scoring_fct_norm, power_norm=power_norm)


class TransHHRS(HRSModel):
    """TransH with a hierarchy on its translation. Other arguments are those of `HRSModel`.

    Args:
        scoring_fct_norm: 1 or 2; the paper uses 2.
        power_norm: Whether the L2 distance is squared, as in equation 2.
    """

    def __init__(self, *, scoring_fct_norm: int = 2, power_norm: bool = True, **kwargs: Any) -> None:
        kwargs.setdefault("penalties", (1e-5, 1e-5, 1e-3))
        super().__init__(base="transh", base_kwargs={"p": scoring_fct_norm, "power_norm": power_norm}, **kwargs)
        self._fix_base(scoring_fct_norm=scoring_fct_norm, power_norm=power_norm)


class DistMultHRS(HRSModel):
    """DistMult with a hierarchy. Its arguments are those of `HRSModel`."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(base="distmult", **kwargs)
        self._fix_base()
