"""Which objective a model, its loss and a negative sampler call for."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import torch
from pykeen.losses import BCEWithLogitsLoss, CrossEntropyLoss
from pykeen.models import Model
from pykeen.sampling import BernoulliNegativeSampler, negative_sampler_resolver

from ..errors import InputError, require_among, require_positive
from ..graph.graph import Graph
from ..graph.queries import Examples
from ..graph.statements import Statements
from ..models.hrs.model import HRS
from ..models.hrs.negatives import BernoulliSampler
from ..models.scorer import reads_qualifiers
from ..models.stock import FormScorer, TripleScorer, scorer_for
from .objectives import Objective, OneToN, SharedCandidates
from .precision import fastest_dtype
from .sampling import KernelMargin, SampledNegatives


@dataclass(frozen=True)
class Method:
    """The options of `HyperTrainingLoop` that shape a step."""

    num_candidates: int | None = 2048
    precision: str = "auto"
    sparse_updates: bool = False
    negative_sampler: Any = None
    negative_sampler_kwargs: Mapping[str, Any] | None = None

    def __post_init__(self) -> None:
        require_positive(num_candidates=self.num_candidates)
        require_among(("auto", "float32", "bfloat16"), precision=self.precision)

    def objective(self, model: Model, graph: Graph, smoothing: float, held_out: Statements | None = None) -> Objective:
        """The objective on the graph's own statements, or on some that are ``held_out`` of it."""
        binary = type(model.loss) is BCEWithLogitsLoss and model.loss.pos_weight is None
        by_query = binary or type(model.loss) is CrossEntropyLoss or reads_qualifiers(model)
        if not by_query or self.negative_sampler is not None or self.negative_sampler_kwargs:
            return self._sampled(model, graph, smoothing, held_out)
        dtype = fastest_dtype(model.device) if self.precision == "auto" else getattr(torch, self.precision)
        scorer = scorer_for(model, graph, dtype=dtype, sparse=self.sparse_updates)
        examples = scorer.examples()
        if held_out is not None:
            examples = Examples.every(held_out.to(model.device), qualifier_copies=scorer.qualifier_copies)
        if binary:
            return OneToN(scorer, examples, smoothing)
        return SharedCandidates(scorer, examples, smoothing, self.num_candidates)

    def _sampled(self, model: Model, graph: Graph, smoothing: float, held_out: Statements | None) -> Objective:
        statements = graph.statements if held_out is None else held_out
        if statements.has_qualifiers:
            raise InputError("PyKEEN's negative samplers cannot carry qualifiers. Leave out negative_sampler.")
        triples, sampler = statements.triples, self.negative_sampler
        if model.use_inverse_triples:
            inverter = model.relation_inverter
            triples = torch.cat([inverter.map(triples), inverter.map(triples, invert=True).flip(1)])
        if negative_sampler_resolver.lookup(sampler) is BernoulliNegativeSampler and isinstance(sampler, str | type):
            sampler = BernoulliSampler
        options = dict(self.negative_sampler_kwargs or {})
        # PyKEEN's samplers and filters work only on the CPU.
        if sampler is BernoulliSampler and not (options.get("filtered") or options.get("filterer")):
            triples = triples.to(model.device)
        sizes = {"num_entities": model.num_entities, "num_relations": model.num_relations}
        sampler = negative_sampler_resolver.make(sampler, options, mapped_triples=triples, **sizes)
        if held_out is None and isinstance(model, HRS) and KernelMargin.fits(model, sampler, smoothing):
            return KernelMargin(model, triples, sampler, sparse=self.sparse_updates)
        return SampledNegatives(model, triples, sampler, smoothing)

    def in_effect(self, objective: Objective) -> "Method":
        """With the precision that the objective has, and the default for each option that it does not read."""
        scorer = getattr(objective, "scorer", None)
        by_product = scorer is not None and type(scorer) is not TripleScorer
        by_rows = isinstance(objective, KernelMargin) or (by_product and type(scorer) is not FormScorer)
        return Method(
            self.num_candidates if isinstance(objective, SharedCandidates) else Method.num_candidates,
            str(scorer.dtype).removeprefix("torch.") if scorer and by_product else "float32",
            self.sparse_updates and by_rows,
            self.negative_sampler,
            self.negative_sampler_kwargs,
        )
