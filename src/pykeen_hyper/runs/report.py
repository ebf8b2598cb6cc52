"""One self-contained HTML page about a run."""

import json
import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jinja2
import pandas as pd
import torch

from ..bridge.hrs import HRSModel
from ..escapes import printable_lines
from ..files import replacing, require_absent
from . import plots
from .export import relation_vectors
from .layout import require_outside_runs

if TYPE_CHECKING:
    from .run import Run

_SAMPLES, _SHOWN, _MAPPED = 8, 5, 500
#: How every release's report starts and ends
_OURS = re.compile(
    rb"<!doctype html>\n.{,300}content=\"default-src 'none'; style-src 'unsafe-inline'\">\n"
    rb"<title>[^<]* run report</title>.*</html>\n?",
    re.DOTALL,
)


def write(run: "Run", path: Path, *, overwrite: bool) -> None:
    require_outside_runs(path)
    require_absent(path, overwrite=overwrite or (path.is_file() and bool(_OURS.fullmatch(path.read_bytes()))))
    with replacing(path) as file:
        file.write(printable_lines(render(run)))


def render(run: "Run") -> str:
    environment = jinja2.Environment(loader=jinja2.PackageLoader("pykeen_hyper.runs", "."), autoescape=True)
    return environment.get_template("report.html").render(
        metrics=run.metrics,
        factory=run.splits.training,
        curves=plots.learning_curves(run.metrics["history"]),
        breakdown=run.splits.testing and run.evaluate(),
        samples=_samples(run),
        hierarchy=_hierarchy(run) if isinstance(run.model, HRSModel) else None,
        settings=json.dumps(run.settings, indent=2, ensure_ascii=False),
    )


def _samples(run: "Run") -> list[dict[str, Any]]:
    """Tail queries for a seeded draw of test statements, so neither the best nor the worst."""
    factory = run.splits.testing or run.splits.training
    rows = torch.randperm(factory.num_triples, generator=torch.Generator().manual_seed(0))[:_SAMPLES]
    drawn = factory.with_statements(factory.statements.take(rows).cut(run.protocol.max_qualifiers))
    heads = torch.cat([facts.triples[:, 0] for facts in run.splits.facts])
    most_known = heads.bincount()[drawn.mapped_triples[:, 0]].tolist()
    return [
        {
            "query": (head, relation, pairs),
            "answer": tail,
            "predictions": _best_but_known(run.predict(head, relation, None, pairs, top=_SHOWN + known), tail),
        }
        for (head, relation, tail, pairs), known in zip(drawn.labelled(), most_known, strict=True)
    ]


def _best_but_known(table: pd.DataFrame, answer: str) -> list[str]:
    return table["entity"][~table["known"] | (table["entity"] == answer)].head(_SHOWN).tolist()


def _hierarchy(run: "Run") -> dict[str, Any]:
    table = run.hierarchy()
    relations = table.groupby("relation").agg(cluster=("cluster", "first"), triples=("triples", "sum"))
    shown = relations.nlargest(_MAPPED, "triples")
    vectors = relation_vectors(run.model)[[run.splits.training.relation_to_id[label] for label in shown.index]]
    return {
        "map": plots.relation_map(vectors.cpu().numpy(), list(shown.index), shown["cluster"].to_numpy()),
        "mapped": len(shown),
        "clusters": sorted((list(part.index) for _, part in relations.groupby("cluster")), key=len, reverse=True),
        "sub_relations": table[table["sub_relation"] > 0].to_dict("records"),
    }
