"""Seconds for each feature, in Python and on the command line, on a small and a larger synthetic graph."""

import tempfile
from pathlib import Path

from common import command_seconds, run_groups, seconds

import pykeen_hyper
from pykeen_hyper import StatementFactory
from pykeen_hyper.graph.synthetic import power_law
from pykeen_hyper.models.hrs.hierarchy import Hierarchy


def write_queries(path, factory):
    with path.open("w") as file:
        for head, relation, tail, pairs in factory.labelled():
            rest = [label for pair in pairs for label in pair]
            file.writelines("\t".join([*main, *rest]) + "\n" for main in (("?", relation, tail), (head, relation, "?")))


def timings(folder, entities, qualified, device):
    """For each feature, a Python call and the arguments of its command."""
    labels = ({f"{kind}{i}": i for i in range(count)} for kind, count in (("e", entities), ("r", 100)))
    factory = StatementFactory(power_law(entities, 10 * entities, relations=100, qualified=qualified), *labels)
    facts, queries, tests, out = (folder / name for name in ("facts.jsonl", "queries.tsv", "test.jsonl", "run"))
    factory.to_json_lines(facts)
    run = pykeen_hyper.train(out, training=facts, epochs=1, device=device, use_tqdm=False)
    write_queries(queries, run.splits.testing)
    run.splits.testing.to_json_lines(tests)
    head, relation, tail, _ = next(run.splits.testing.labelled())
    known = [run.splits.training.mapped_triples, run.splits.validation.mapped_triples]
    evaluator = pykeen_hyper.HyperEvaluator()
    yield "inspect", lambda: pykeen_hyper.inspect(facts), ("inspect", facts)
    yield "split", lambda: factory.split([0.8, 0.1, 0.1]), None
    if not qualified:
        teacher = (run.model.hierarchy.entities.cpu(), run.model.hierarchy.relations[::2].cpu())
        yield "k-means", lambda: Hierarchy.cluster(known[0], *teacher, clusters=30, splits=3, threshold=500), None
    yield "save", lambda: pykeen_hyper.save(run, out, overwrite=True), None
    yield "load", lambda: pykeen_hyper.load(out), None
    yield "one prediction", lambda: run.predict(head, relation, None), ("predict", out, head, relation, "?")
    yield (
        "the evaluator on the test set",
        lambda: evaluator.evaluate(
            run.model, run.splits.testing.mapped_triples, additional_filter_triples=known, use_tqdm=False
        ),
        None,
    )
    yield "the same queries from a file", lambda: run.predict_many(queries), ("predict", out, "--file", queries)
    yield "classify the test set", lambda: run.classify(tests), ("classify", out, tests)
    yield "missing facts of one relation", lambda: run.missing("r20"), ("missing", out, "--relation", "r20")
    yield "explain", lambda: run.explain(head, relation, tail), ("explain", out, head, relation, tail)
    yield "rules", lambda: run.rules(top=100), ("rules", out, "--top", 100)
    yield "audit one relation", lambda: run.audit("r20"), ("audit", out, "--relation", "r20")
    yield "add the test set", lambda: run.add(tests), ("add", out, tests, "--out", folder / "grown")
    yield "export", lambda: run.export(folder / "export"), ("export", out)
    yield "report", lambda: run.report(folder / "report.html"), ("report", out)


def graph(entities, qualified):
    def rows(device):
        name = f"{10 * entities:,} {'statements' if qualified else 'triples'}"
        with tempfile.TemporaryDirectory() as folder:
            for feature, call, arguments in timings(Path(folder), entities, qualified, device):
                yield (
                    name,
                    feature,
                    f"{seconds(call, 2):.3f}",
                    f"{command_seconds(*arguments):.1f}" if arguments else "",
                )

    return rows


if __name__ == "__main__":
    groups = {
        "small": graph(500, 0),
        "triples": graph(20_000, 0),
        "statements": graph(20_000, 0.15),
    }
    run_groups(__doc__, ("data", "feature", "Python, s", "command line, s"), groups)
