"""One self-contained HTML page about a run."""

import json
import re
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
import pandas as pd
import torch

from ..bridge.hrs import HRSModel
from ..engine.top import top_answers
from ..escapes import printable_lines
from ..files import replacing, require_absent
from ..graph.answers import ImpliedAnswers
from ..graph.queries import Examples
from ..graph.statements import Statements
from . import answers, metrics, plots, reasons
from .export import hierarchy_table, relation_vectors
from .layout import require_outside_runs
from .predictor import Predictor
from .verdicts import Verdicts, some

_SAMPLES, _SHOWN, _MAPPED = 8, 5, 500
#: The rows of a list, and the most facts that are audited or checked for calibration, and queries that are searched
_ROWS, _AUDITED, _CALIBRATED, _SEARCHED = 20, 5000, 1000, 5000
#: How every release's report starts and ends
_OURS = re.compile(
    rb"<!doctype html>\n.{,300}content=\"default-src 'none'; style-src 'unsafe-inline'\">\n"
    rb"<title>[^<]* run report</title>.*</html>\n?",
    re.DOTALL,
)


def write(predictor: Predictor, path: Path, *, overwrite: bool) -> None:
    require_outside_runs(path)
    require_absent(path, overwrite=overwrite or (path.is_file() and bool(_OURS.fullmatch(path.read_bytes()))))
    with replacing(path) as file:
        file.write(printable_lines(render(predictor)))


def render(predictor: Predictor) -> str:
    run, environment = (
        predictor.run,
        jinja2.Environment(loader=jinja2.PackageLoader("pykeen_hyper.runs", "."), autoescape=True),
    )
    environment.filters["name"], figures = predictor.names, dict(run.metrics)
    if run.splits.testing and ("by_side" not in figures or "measured_before" in figures):
        statements, known = metrics.own_test(predictor)
        figures |= metrics.evaluate(predictor, statements) | {"statements": figures["statements"]}
        figures |= {"measured": len(statements), "known": known, "measured_before": None}
    return environment.get_template("report.html").render(
        metrics=figures,
        beats_baseline=metrics.beats_baseline(figures),
        factory=run.splits.training,
        curves=plots.learning_curves(run.metrics["history"]),
        samples=run.splits.testing and _samples(predictor, run.splits.testing.statements),
        evidence=run.evidence and _evidence(predictor),
        hierarchy=_hierarchy(predictor) if isinstance(run.model, HRSModel) else None,
        settings=json.dumps(run.settings, indent=2, ensure_ascii=False),
    )


def _evidence(predictor: Predictor) -> dict[str, Any]:
    testing, facts = predictor.run.splits.testing, some(predictor.facts, _AUDITED)
    suggested = answers.missing(predictor, None, top=_ROWS, candidates=None, most=_SEARCHED)
    return {
        "rules": reasons.rules(predictor, None, _ROWS).to_dict("records"),
        "suggested": suggested.to_dict("records"),
        "assumes": suggested.attrs["assumes"],
        "searched": suggested.attrs.get("searched"),
        "doubtful": Verdicts(predictor).audit(facts, _ROWS).replace({np.nan: None}).to_dict("records"),
        "audited": len(facts) if len(facts) < len(predictor.facts) else None,
        "reliability": testing and plots.reliability(*calibration(predictor)),
    }


def calibration(predictor: Predictor) -> tuple[np.ndarray, np.ndarray]:
    """The probabilities of the best answers to some test queries, and whether each is the one that was held out."""
    run = predictor.run
    examples = run.protocol.examples(some(metrics.own_test(predictor)[0], _CALIBRATED))
    known = ImpliedAnswers(run.splits.fitted_on.to(predictor.ranker.device))
    count = min(_SHOWN, predictor.graph.num_entities)
    top = top_answers(predictor.ranker, examples.queries, known, count, hide_known=True)
    shown, is_right = top.scores.isfinite(), top.entities == examples.answers[:, None]
    return answers.probabilities(predictor, examples.queries, top)[shown].numpy(), is_right[shown].numpy()


def _samples(predictor: Predictor, statements: Statements) -> list[dict[str, Any]]:
    """Tail queries for a seeded draw of test statements, so neither the best nor the worst."""
    drawn = some(statements, _SAMPLES).cut(predictor.run.protocol.max_qualifiers)
    examples, size = Examples.every(drawn)[len(drawn) :], predictor.graph.num_entities
    ranker = predictor.ranker.without(predictor.run.protocol.excluded(predictor.run.splits.facts, size))
    count = min(size, _SHOWN + int(predictor.facts.triples[:, 0].bincount()[drawn.triples[:, 0]].max()))
    top = top_answers(ranker, examples.queries, predictor.known, count, hide_known=False)
    shown = (~top.known | (top.entities == examples.answers[:, None])) & (top.scores > -torch.inf)
    labelled, labels = (
        predictor.run.splits.training.with_statements(drawn).labelled(),
        predictor.vocabulary.entity_labels,
    )
    return [
        {"query": (head, relation, pairs), "answer": tail, "predictions": list(labels[ids[mask][:_SHOWN].numpy()])}
        for (head, relation, tail, pairs), ids, mask in zip(labelled, top.entities, shown, strict=True)
    ]


def _hierarchy(predictor: Predictor) -> dict[str, Any]:
    table: pd.DataFrame = hierarchy_table(predictor)
    relations = table.groupby("relation").agg(cluster=("cluster", "first"), triples=("triples", "sum"))
    shown = relations.nlargest(_MAPPED, "triples")
    vectors = relation_vectors(predictor.model)[[predictor.vocabulary.relations[label] for label in shown.index]]
    return {
        "map": plots.relation_map(
            vectors.cpu().numpy(), list(map(predictor.names, shown.index)), shown["cluster"].to_numpy()
        ),
        "mapped": len(shown),
        "clusters": sorted((list(part.index) for _, part in relations.groupby("cluster")), key=len, reverse=True),
        "sub_relations": table[table["sub_relation"] > 0].to_dict("records"),
    }
