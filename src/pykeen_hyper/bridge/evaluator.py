"""One evaluator for HRS, Hy-Transformer and PyKEEN's own models."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

import torch
from pykeen.evaluation import RankBasedEvaluator, RankBasedMetricResults
from pykeen.models import Model
from torch import Tensor

from ..engine.protocol import Protocol, all_but
from ..engine.ranking import Ranks, rank
from ..engine.scoring import ModelScores, Ranker
from ..errors import InputError
from ..graph.graph import Graph
from ..graph.statements import Statements
from .owners import factory_of, require_qualifier_support, require_same_vocabulary, statements_of
from .splits import within
from .transformer import HyTransformer

_NO_SLICES = "The hyper evaluator takes no slice_size. To use less memory, lower its batch_size."


class HyperEvaluator(RankBasedEvaluator):
    """The evaluator named `hyper`: PyKEEN's rank-based metrics, with qualifiers and by matrix product.

    Args:
        protocol: `"default"`, or `"paper"` for the Hy-Transformer paper's way of ranking.
        protocol_kwargs: Changes to it: `max_qualifiers` and `all_candidates`.
        **kwargs: The arguments of PyKEEN's `RankBasedEvaluator`.
    """

    def __init__(
        self, protocol: str = "default", protocol_kwargs: Mapping[str, Any] | None = None, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        if self.mode is not None:
            raise InputError('The hyper evaluator has no inductive mode. Pass evaluator="rankbased".')
        if self.slice_size is not None:
            raise InputError(_NO_SLICES)
        self.protocol = Protocol.named(protocol, **(protocol_kwargs or {}))

    def evaluate(
        self,
        model: Model,
        mapped_triples: Tensor,
        batch_size: int | None = None,
        slice_size: int | None = None,
        device: torch.device | None = None,
        use_tqdm: bool = True,
        tqdm_kwargs: Mapping[str, Any] | None = None,
        restrict_entities_to: Collection[int] | None = None,
        restrict_relations_to: Collection[int] | None = None,
        do_time_consuming_checks: bool = True,
        additional_filter_triples: Tensor | list[Tensor] | None = None,
        pre_filtered_triples: bool = True,
        targets: Collection[str] = ("head", "tail"),
        *,
        ranker: Ranker | None = None,
    ) -> RankBasedMetricResults:
        """Evaluate as PyKEEN does. Each tensor must be a factory's own `mapped_triples` if qualifiers matter.

        A `ranker`, such as a baseline, gives the scores in place of the model.
        """
        if slice_size is not None:
            raise InputError(_NO_SLICES)
        if not targets or not set(targets) <= {"head", "tail"}:
            raise InputError(f"The hyper evaluator's targets are head and tail, not {list(targets)}.")
        model = model if device is None else model.to(device)
        extra = [] if additional_filter_triples is None else additional_filter_triples
        evaluated, *others = _resolve(model, [mapped_triples, *([extra] if isinstance(extra, Tensor) else extra)])
        entities, relations = (
            None if ids is None else torch.tensor(list(map(int, ids)), dtype=torch.long)
            for ids in (restrict_entities_to, restrict_relations_to)
        )
        inside = within(evaluated, entities, relations)
        if pre_filtered_triples and do_time_consuming_checks and not inside.all():
            raise InputError("Some triples lie outside the restriction. Pass pre_filtered_triples=False to drop them.")
        if not inside.any():
            raise InputError("There are no statements to evaluate.")
        evaluated, ranker, count = evaluated.take(inside), ranker or _ranker_of(model), model.num_entities
        facts = [evaluated, *others]
        ranker = ranker.without(self.protocol.excluded(facts, count))
        ranker = ranker.without(None if entities is None else all_but(entities, count))
        ranker = replace(ranker, batch_size=batch_size or self.batch_size or ranker.batch_size)
        sides = [side for side in ("head", "tail") if side in targets]
        start = len(evaluated) * (sides == ["tail"])
        examples = self.protocol.examples(evaluated)[start : start + len(sides) * len(evaluated)]
        progress = dict(tqdm_kwargs or {}) if use_tqdm else None
        known = self.protocol.known(facts, examples, ranker.device) if self.filtered else None
        ranks = rank(ranker, examples, known, progress)
        self.clear()
        self.num_entities = count - (0 if ranker.excluded is None else len(ranker.excluded))
        for side, *parts in zip(sides, *(part.cpu().chunk(len(sides)) for part in ranks), strict=True):
            self._record(side, Ranks(*parts))
        return self.finalize()

    def _record(self, side: Any, ranks: Ranks) -> None:
        self.ranks[side, "optimistic"].append((ranks.better + 1).numpy())
        self.ranks[side, "realistic"].append(ranks.realistic.numpy())
        self.ranks[side, "pessimistic"].append((ranks.better + 1 + ranks.tied).numpy())
        self.num_candidates[side].append(ranks.candidates.numpy())


def _ranker_of(model: Model) -> Ranker:
    empty = Graph.empty(model.num_entities, model.num_real_relations)
    return Ranker.of(ModelScores(model, model.training_graph if isinstance(model, HyTransformer) else empty))


def _resolve(model: Model, tensors: list[Tensor]) -> list[Statements]:
    """The statements that the tensors stand for, on the CPU."""
    factories = [factory_of(tensor) for tensor in tensors]
    if isinstance(model, HyTransformer) and model.needs_qualifiers and any(factory is None for factory in factories):
        raise InputError(
            "This model was trained with qualifiers, but these triples belong to no factory, so theirs are unknown. "
            "Pass a StatementFactory's own mapped_triples; factory.take(rows) selects some."
        )
    parts, sizes = [], torch.tensor([model.num_entities, model.num_real_relations, model.num_entities])
    for tensor, factory in zip(tensors, factories, strict=True):
        require_same_vocabulary(factory, model, *factories)
        parts.append(Statements.from_triples(tensor.cpu()) if factory is None else statements_of(factory))
        require_qualifier_support(model, parts[-1])
        if (parts[-1].triples >= sizes).any():
            raise InputError("The triples have ids that the model lacks, so the two have different vocabularies.")
    return parts
