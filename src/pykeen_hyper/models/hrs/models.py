"""TransE, TransH, DistMult and other bases with a Hierarchical Relation Structure."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any, ClassVar

import torch
from class_resolver import HintOrType, OptionalKwargs
from pykeen.constants import DEFAULT_EMBEDDING_HPO_EMBEDDING_DIM_RANGE
from pykeen.models import ERModel
from pykeen.nn.modules import Interaction, RotatEInteraction
from pykeen.regularizers import Regularizer
from pykeen.triples import CoreTriplesFactory
from torch import Tensor

from ...bridge.owners import require_qualifier_support, require_same_vocabulary, statements_of
from ...errors import InputError, require_among, require_positive, require_rate
from ...ops.dispatch import draw_seed
from ...ops.rows import gather
from ..forms import has_form, relation_groups
from .hierarchy import Hierarchy
from .interaction import HRSInteraction
from .representations import Frozen, HierarchicalRelations, Table
from .scorer import HRSScorer
from .teacher import fit_teacher, uniform_vectors

#: Whether a variant has clusters, and whether it has sub-relations (section 3.3)
VARIANTS = {"full": (True, True), "top-middle": (True, False), "middle-bottom": (False, True), "base": (False, False)}
#: A loop's bias must grow far larger than a vector's values, at the same learning rate.
_LOOP_SCALE = 8
#: PyKEEN slices by calling the method again, which would add that bias twice.
_UNSLICED = {"slice_size": None}


class HRSModel(ERModel):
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
    interaction: HRSInteraction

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
        require_among(VARIANTS, variant=variant)
        require_among(("teacher", "uniform", "normal"), initialization=initialization)
        require_positive(embedding_dim=embedding_dim, num_clusters=num_clusters, num_sub_relations=num_sub_relations)
        require_positive(teacher_dim=teacher_dim, teacher_epochs=teacher_epochs, borrowing=borrowing)
        require_rate(entity_dropout=entity_dropout, relation_dropout=relation_dropout)
        if len(penalties) != 3:
            raise InputError(f"penalties needs three weights (cluster, relation, sub-relation), not {penalties!r}.")
        require_qualifier_support(type(self), statements_of(triples_factory))
        interaction = HRSInteraction(base, base_kwargs, assignment)
        use_clusters, use_splits = VARIANTS[variant]
        shared = {"is_complex": interaction.base.is_complex}
        entities = Table(
            triples_factory.num_entities,
            embedding_dim,
            unit_length=unit_length,
            rate=entity_dropout,
            regularizer=regularizer,
            **shared,
        )
        if hierarchy is None:
            with torch.random.fork_rng(devices=[]):
                seed = kwargs.get("random_seed")
                torch.default_generator.manual_seed(seed if isinstance(seed, int) else draw_seed())
                if variant == "base" and initialization != "teacher":
                    teacher_dim, teacher_epochs = 1, 0
                hierarchy = Hierarchy.fit(
                    triples_factory.mapped_triples,
                    *_teacher_vectors(triples_factory, teacher, teacher_dim or entities.stored_dim, teacher_epochs),
                    clusters=_clusters(triples_factory, clusters, num_clusters) if use_clusters else 1,
                    splits=num_sub_relations if use_splits else 1,
                    threshold=split_threshold,
                    mirror=bool(mirror),
                )
            hierarchy = hierarchy.with_reciprocals() if triples_factory.create_inverse_triples else hierarchy
        teacher_dim, options = hierarchy.entities.shape[1], hierarchy.options.shape
        if initialization == "teacher" and teacher_dim != entities.stored_dim:
            raise InputError(
                f"The teacher's vectors have {teacher_dim} values and the model's {entities.stored_dim}, so it cannot "
                "start from them. Change embedding_dim, or pass initialization='uniform'."
            )
        rotation = isinstance(interaction.base, RotatEInteraction)
        relations = [
            HierarchicalRelations(
                hierarchy,
                embedding_dim,
                use_clusters=use_clusters,
                rotation=rotation,
                pace=float(pace),
                borrowed=_borrowed(triples_factory, borrowing),
                rate=relation_dropout,
                **shared,
            ),
            Frozen(options[0], (options[1], teacher_dim), hierarchy.option_centroids),
        ]
        if interaction.projects:
            relations.append(Table(options[0], embedding_dim, unit_length=True, rate=0.0, **shared))
        super().__init__(
            triples_factory=triples_factory,
            interaction=interaction,
            entity_representations=[entities, Frozen(entities.max_id, (teacher_dim,), hierarchy.teacher_vectors)],
            relation_representations=relations,
            **kwargs,
        )
        self.hierarchy, self.initialization, self.penalties = hierarchy, initialization, tuple(penalties)
        self.entity_to_id = getattr(triples_factory, "entity_to_id", None)
        self.relation_to_id = getattr(triples_factory, "relation_to_id", None)
        self.scorer_class = HRSScorer if has_form(interaction.base) else None
        self.loops = torch.nn.Parameter(torch.empty(self.num_relations, 1)) if loop_bias else None
        self._batch_size = 0
        #: The arguments that rebuild this model around its hierarchy
        self.arguments = {
            "base": base,
            "base_kwargs": base_kwargs,
            "num_clusters": num_clusters,
            "num_sub_relations": num_sub_relations,
            "split_threshold": split_threshold,
            "embedding_dim": embedding_dim,
            "variant": variant,
            "mirror": mirror,
            "loop_bias": loop_bias,
            "pace": pace,
            "borrowing": borrowing,
            "assignment": assignment,
            "penalties": list(penalties),
            "initialization": initialization,
            "unit_length": unit_length,
            "entity_dropout": entity_dropout,
            "relation_dropout": relation_dropout,
        }
        self.reset_parameters_()

    def _fix_base(self, **arguments: Any) -> None:
        """Record a subclass's own arguments in place of the base that it sets."""
        self.arguments = {
            name: value for name, value in self.arguments.items() if not name.startswith("base")
        } | arguments

    @property
    def entities(self) -> Table:
        return self.entity_representations[0]  # type: ignore[return-value]

    @property
    def relations(self) -> HierarchicalRelations:
        return self.relation_representations[0]  # type: ignore[return-value]

    @property
    def normals(self) -> Table | None:
        return self.relation_representations[2] if self.interaction.projects else None  # type: ignore[return-value]

    @torch.no_grad()
    def _reset_parameters_(self) -> None:
        if not hasattr(self, "hierarchy"):  # PyKEEN's constructor calls this before ours is done
            return
        self.interaction.reset_parameters()
        if self.loops is not None:
            self.loops.zero_()
        self.relations.clusters.zero_()
        self.relations.sub_relations.zero_()
        for table, taught in (
            (self.entities.weight, self.hierarchy.entities),
            (self.relations.own, self.hierarchy.relations),
        ):
            if self.initialization == "normal":
                table.normal_(std=0.1)
            else:
                table.copy_(taught if self.initialization == "teacher" else uniform_vectors(*table.shape))
        if self.interaction.assignment == "best":  # equal options would never part
            self.relations.sub_relations[1:].normal_(std=0.05)
        if self.normals is not None:
            self.normals.weight.copy_(uniform_vectors(*self.normals.weight.shape))

    @torch.no_grad()
    def options_of(self, triples: Tensor) -> Tensor:
        """Which of its relation's sub-relations each triple has, counted from 0."""
        self.eval()
        parts = (self._get_representations(*part.to(self.device).unbind(1), mode=None) for part in triples.split(4096))
        return torch.cat([self.interaction.choose(*part).cpu() for part in parts])

    def note_batch(self, size: int) -> None:
        """Remember a step's number of examples, which come before their negatives."""
        if self.training:
            self._batch_size = self._batch_size or size

    def collect_regularization_term(self) -> Tensor:
        """Equation 8. It is a sum, like the paper's loss, so beside a mean loss it is divided by the batch size."""
        tables = (self.relations.clusters, self.relations.own, self.relations.sub_relations)
        term = sum(
            weight * table.square().sum() for weight, table in zip(self.penalties, tables, strict=True) if weight
        )
        size, self._batch_size = self._batch_size if self.loss.reduction == "mean" else 1, 0
        return term / max(size, 1) + super().collect_regularization_term()

    def loop_amounts(self, relations: Tensor) -> Tensor:
        assert self.loops is not None
        return _LOOP_SCALE * gather(self.loops, relations)[..., 0]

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
        self.note_batch(len(hrt_batch))
        return self._with_loops(super().score_hrt(hrt_batch, **kwargs), *hrt_batch.split(1, dim=1))

    def score_t(self, hr_batch: Tensor, *, tails: Tensor | None = None, **kwargs: Any) -> Tensor:
        scores = self._score_by_product(hr_batch[:, 0], hr_batch[:, 1], False, tails, kwargs)
        scores = super().score_t(hr_batch, tails=tails, **kwargs | _UNSLICED) if scores is None else scores
        return self._with_loops(scores, hr_batch[:, :1], hr_batch[:, 1:], tails)

    def score_h(self, rt_batch: Tensor, *, heads: Tensor | None = None, **kwargs: Any) -> Tensor:
        scores = self._score_by_product(rt_batch[:, 1], rt_batch[:, 0], True, heads, kwargs)
        scores = super().score_h(rt_batch, heads=heads, **kwargs | _UNSLICED) if scores is None else scores
        return self._with_loops(scores, heads, rt_batch[:, :1], rt_batch[:, 1:])

    def score_r(self, ht_batch: Tensor, *, relations: Tensor | None = None, **kwargs: Any) -> Tensor:
        scores = super().score_r(ht_batch, relations=relations, **kwargs | _UNSLICED)
        return self._with_loops(scores, ht_batch[:, :1], relations, ht_batch[:, 1:])

    def _score_by_product(
        self, known: Tensor, relations: Tensor, heads_asked: bool, ids: Tensor | None, options: Mapping[str, Any]
    ) -> Tensor | None:
        self.note_batch(len(known))
        if self.scorer_class is None or options.get("mode") or (ids is not None and ids.ndim > 1):
            return None
        scorer = HRSScorer(self)
        ids = torch.arange(self.num_entities, device=known.device) if ids is None else ids
        groups = relation_groups(relations, torch.full_like(relations, heads_asked), inverse=False)
        return scorer.encode_pairs(known, scorer.entities(known), groups)(scorer.candidates(ids, scorer.entities(ids)))


def _teacher_vectors(factory: CoreTriplesFactory, teacher: Any, dim: int, epochs: int | None) -> tuple[Tensor, Tensor]:
    sizes = (factory.num_entities, factory.real_num_relations)
    if teacher is None:
        return fit_teacher(factory.mapped_triples, *sizes, dim=dim, epochs=epochs)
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


def _borrowed(factory: CoreTriplesFactory, borrowing: int | None) -> Tensor:
    counts = factory.mapped_triples[:, 1].bincount(minlength=factory.real_num_relations)
    shares = borrowing / (borrowing + counts) if borrowing else torch.zeros(len(counts))
    return shares.repeat_interleave(1 + factory.create_inverse_triples)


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
