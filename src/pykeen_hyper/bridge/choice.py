"""Which objective a loop's model, loss and sampler call for."""

from typing import TYPE_CHECKING

import torch
from pykeen.losses import BCEWithLogitsLoss, CrossEntropyLoss
from pykeen.sampling import BernoulliNegativeSampler, negative_sampler_resolver
from pykeen.triples import CoreTriplesFactory

from ..engine.objectives import Objective, OneToN, SharedCandidates
from ..engine.sampling import KernelMargin, SampledNegatives
from ..errors import InputError
from ..models.hrs.negatives import BernoulliSampler
from ..models.scorer import reads_qualifiers
from ..models.stock import scorer_for
from ..ops.products import fastest_dtype
from .hrs import HRSModel
from .owners import graph_of, statements_of

if TYPE_CHECKING:
    from .loop import HyperTrainingLoop


def choose_objective(loop: "HyperTrainingLoop", factory: CoreTriplesFactory, smoothing: float) -> Objective:
    model, statements = loop.model, statements_of(factory).to(loop.device)
    binary = type(loop.loss) is BCEWithLogitsLoss and loop.loss.pos_weight is None
    by_query = binary or type(loop.loss) is CrossEntropyLoss or reads_qualifiers(model)
    if by_query and loop.negative_sampler is None and not loop.negative_sampler_kwargs:
        dtype = fastest_dtype(loop.device) if loop.precision == "auto" else getattr(torch, loop.precision)
        scorer = scorer_for(model, graph_of(factory), dtype=dtype, sparse=loop.sparse_updates)
        if binary:
            return OneToN(scorer, scorer.examples(), smoothing)
        return SharedCandidates(scorer, scorer.examples(), smoothing, loop.num_candidates)
    if statements.has_qualifiers:
        raise InputError("PyKEEN's negative samplers cannot carry qualifiers. Leave out negative_sampler.")
    if loop.precision == "bfloat16":
        raise InputError("Training with a negative sampler is in float32 only. Leave out precision.")
    triples = factory._add_inverse_triples_if_necessary(statements.triples)
    kind = negative_sampler_resolver.lookup(loop.negative_sampler)
    sampler = negative_sampler_resolver.make(
        BernoulliSampler if kind is BernoulliNegativeSampler else loop.negative_sampler,
        loop.negative_sampler_kwargs,
        mapped_triples=triples,
        num_entities=factory.num_entities,
        num_relations=factory.num_relations,
    ).to(loop.device)
    if isinstance(model, HRSModel) and KernelMargin.fits(model, sampler, smoothing):
        return KernelMargin(model, triples, sampler, sparse=loop.sparse_updates)
    return SampledNegatives(model, triples, sampler, smoothing)
