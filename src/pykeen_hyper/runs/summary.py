"""What a run keeps of a pipeline's result."""

import inspect
from typing import Any

from pykeen.pipeline import PipelineResult

from ..bridge.splits import Splits
from ..engine.protocol import Protocol
from ..recipes.experiment import Result
from ..settings import describe
from .metrics import baseline_metrics


def context_of(result: PipelineResult) -> tuple[Splits, Protocol, dict[str, Any]]:
    """The splits, protocol and settings. PyKEEN's own result has only the training data."""
    if isinstance(result, Result) and result.splits is not None:
        return result.splits, result.protocol, result.settings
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
    return (
        Splits.of(result.training),
        Protocol.named(rules.get("protocol", "default"), **rules.get("protocol_kwargs", {})),
        settings,
    )


def metrics_of(result: PipelineResult, splits: Splits, protocol: Protocol) -> dict[str, Any]:
    """The content of ``metrics.json``."""
    on_test = getattr(result, "settings", {}).get("use_testing_data", True)
    evaluated, loop, stopper = splits.testing if on_test else splits.validation, result.training_loop, result.stopper
    metrics: dict[str, Any] = {
        "test" if on_test else "validation": {
            name: float(result.get_metric(name)) for name in ("mrr", "mr", "hits@1", "hits@3", "hits@10")
        },
        "baseline": evaluated and baseline_metrics(splits, protocol, evaluated.statements),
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
