"""What a run keeps of a pipeline's result."""

import inspect
from collections.abc import Mapping
from typing import Any

from pykeen.evaluation import MetricResults
from pykeen.pipeline import PipelineResult

from ..bridge.evaluator import HyperEvaluator
from ..bridge.owners import graph_of
from ..bridge.splits import Splits
from ..engine.baseline import frequency_baseline
from ..engine.protocol import Protocol
from ..recipes.experiment import Result, further_filters
from ..settings import describe

#: The arguments of an evaluation that choose its queries and candidates
_TASK = ("restrict_entities_to", "restrict_relations_to", "pre_filtered_triples", "targets")


def context_of(result: PipelineResult) -> tuple[Splits, Protocol, dict[str, Any]]:
    """The splits, protocol and settings. PyKEEN's own result has only the training data."""
    if isinstance(result, Result) and result.splits is not None:
        return result.splits, result.recipe.protocol, result.settings
    settings = describe(result.configuration)
    if given := result.configuration.get("model_kwargs"):
        defaults = {
            name: item.default for name, item in inspect.signature(type(result.model).__init__).parameters.items()
        }
        defaults |= {name: given.get(name) for name in ("loss", "random_seed")}
        settings["model_kwargs"] = describe(
            {name: value for name, value in given.items() if value is not defaults.get(name, ...)}
        )
    rules = settings.get("evaluator_kwargs") or {}
    protocol = Protocol.named(rules.get("protocol", "default"), **(rules.get("protocol_kwargs") or {}))
    return Splits.of(result.training), protocol, settings


def _figures(results: MetricResults) -> dict[str, float]:
    return {name: float(results.get_metric(name)) for name in ("mrr", "mr", "hits@1", "hits@3", "hits@10")}


def _baseline(result: Result, splits: Splits) -> dict[str, float]:
    """The frequency baseline, through the same call that PyKEEN's pipeline made for the model."""
    recipe, others = result.recipe, result.recipe.others
    on_test, known = others.get("use_testing_data", True), [splits.training]
    if on_test and splits.validation and others.get("filter_validation_when_testing", True):
        known.append(splits.validation)
    evaluator = HyperEvaluator()
    evaluator.protocol = recipe.protocol
    evaluator.filtered = recipe.evaluator.options.get("filtered", getattr(recipe.evaluator.kind, "filtered", True))
    options = {name: value for name, value in others.get("evaluation_kwargs", {}).items() if name in _TASK}
    options["additional_filter_triples"] = [part.mapped_triples for part in known] + further_filters(others, splits)
    triples = getattr(splits, "testing" if on_test else "validation").mapped_triples
    ranker = frequency_baseline(graph_of(splits.training))
    return _figures(evaluator.evaluate(result.model, triples, use_tqdm=False, ranker=ranker, **options))


def metrics_of(result: PipelineResult, splits: Splits, protocol: Protocol) -> dict[str, Any]:
    """The content of ``metrics.json``."""
    on_test = getattr(result, "settings", {}).get("use_testing_data", True)
    loop, stopper = result.training_loop, result.stopper
    metrics: dict[str, Any] = {
        "test" if on_test else "validation": _figures(result.metric_results),
        "model_only": _figures(result.metric_results),
        "baseline": _baseline(result, splits) if isinstance(result, Result) else None,
        "untested_relations": splits.testing and splits.untested_relations(),
        "leaks": getattr(result, "leaks", {}),
        "notes": {name: notes for name, part in splits.named().items() if (notes := part.metadata.get("notes"))},
        "protocol": protocol.name,
        "model": type(result.model).__name__,
        "seed": result.random_seed,
        "statements": {name: part.num_triples for name, part in splits.named().items()},
        "epochs": len(result.losses),
        "best_epoch": getattr(stopper, "best_epoch", None),
        "train_seconds": result.train_seconds,
        "evaluate_seconds": result.evaluate_seconds,
        "history": {
            "loss": result.losses,
            "seconds": getattr(loop, "seconds_per_epochs", []),
            "validation_metric": getattr(stopper, "metric", None),
            "validation": getattr(loop, "validation_history", []),
        },
    }
    return describe(metrics)


def is_usual_task(settings: Mapping[str, Any]) -> bool:
    """Whether the pipeline measured what `Run.evaluate` does: filtered ranks of all test heads and tails."""
    return (
        all(settings.get(name, True) for name in ("use_testing_data", "filter_validation_when_testing"))
        and (settings.get("evaluator_kwargs") or {}).get("filtered", True)
        and settings.get("evaluator") == "hyper"
        and {*_TASK, "additional_filter_triples"}.isdisjoint(settings.get("evaluation_kwargs") or ())
    )
