"""Fitting a run's evidence, and bringing its metrics up to date."""

import time
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, TypeVar

from ..evidence import fitting
from . import metrics
from .predictor import Predictor, RunParts
from .verdicts import Verdicts

Parts = TypeVar("Parts", bound=RunParts)

#: What `evaluate` gives that `metrics.json` keeps under the same name
_KEPT = ("test", "model_only", "baseline", "by_side", "by_qualifiers", "by_relation")


def with_evidence(run: Parts) -> Parts:
    start, predictor, validation = time.perf_counter(), Predictor(run), run.splits.validation
    held_out = validation.statements.cut(run.protocol.max_qualifiers) if validation else None
    evidence = fitting.fit(
        predictor.graph,
        None if run.model is None else predictor.model_prior,
        held_out and held_out.take(~predictor.unseen.among(held_out)),
        values=predictor.predicts_values,
        seed=run.metrics.get("seed") or 0,
    )
    seconds = time.perf_counter() - start
    times = {"evidence_seconds": seconds, "train_seconds": run.metrics["train_seconds"] + seconds}
    return replace(run, evidence=evidence, metrics=run.metrics | times)


def measured(run: Parts, model_only: Mapping[str, float] | None = None) -> Parts:
    """With the metrics of what `predict` now gives, if it has test data to measure on."""
    if run.splits.testing is None or "test" not in run.metrics:
        return run
    start, predictor = time.perf_counter(), Predictor(run)
    statements, known = metrics.own_test(predictor)
    result = metrics.evaluate(predictor, statements, model_only)
    fresh = {name: result[name] for name in _KEPT} | {"measured": len(statements), "known": known}
    fresh["evaluate_seconds"] = time.perf_counter() - start
    kept = {name: value for name, value in run.metrics.items() if name != "measured_before"}
    return replace(run, metrics=kept | fresh | classification_of(predictor))


def classification_of(predictor: Predictor) -> dict[str, Any]:
    """The accuracy of triple classification, where the data or the preset is made for it."""
    splits, verdicts = predictor.run.splits, Verdicts(predictor)
    if splits.validation and (splits.false_testing or predictor.run.settings.get("preset") == "paper-classification"):
        return {"classification": verdicts.accuracy()}
    return {}
