"""The figures of docs/results.md for new entities, errors, probabilities and relations.

python benchmarks/curating.py new-entities FOLDER...   # each with train.txt, new.txt and new_test.txt
python benchmarks/curating.py newcomers DATASET [EPOCHS]
python benchmarks/curating.py errors|probabilities DATASET
python benchmarks/curating.py relations|ablation|speed RUN
python benchmarks/curating.py negatives RUN FOLDER     # with valid_negatives.txt and test_negatives.txt
"""

import argparse
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from common import dataset, print_row, quieten, seconds
from sklearn.metrics import roc_auc_score

import pykeen_hyper
from pykeen_hyper.engine.ranking import summarise
from pykeen_hyper.evidence import features, fitting
from pykeen_hyper.evidence.combiner import CaseStore
from pykeen_hyper.graph.answers import ExactAnswers
from pykeen_hyper.graph.keys import triple_keys
from pykeen_hyper.graph.queries import Examples
from pykeen_hyper.graph.statements import Statements
from pykeen_hyper.runs import answers, metrics, report
from pykeen_hyper.runs.verdicts import some


def train(**arguments):
    with tempfile.TemporaryDirectory() as folder:
        return pykeen_hyper.train(folder, use_tqdm=False, **arguments)


def rows_of(factory, statements):
    labelled = factory.with_statements(statements).labelled()
    return [[*main, *(label for pair in pairs for label in pair)] for *main, pairs in labelled]


def new_entities(*folders):
    print_row("data", "MRR", "Hits@1", "Hits@10", "seconds")
    for folder in map(Path, folders):
        start, files = time.process_time(), {"training": "train", "validation": "valid", "testing": "test"}
        run = train(**{part: path for part, name in files.items() if (path := folder / f"{name}.txt").exists()})
        run = run.add(folder / "new.txt", replace=True)
        if (folder / "new_valid.txt").exists():  # only as a filter, as in the published figures
            run = run.with_validation(folder / "new_valid.txt")
        found = run.evaluate(folder / "new_test.txt")
        figures = (f"{found['test'][name]:.3f}" for name in ("mrr", "hits@1", "hits@10"))
        print_row(folder.name, *figures, round(time.process_time() - start))


def newcomers(name, epochs=None):
    """A tenth of the entities are hidden, and come back with half of their facts. The other half is the test.

    Those and their held-out facts are true, so they are filtered out of the earlier queries' answers.
    """
    splits, generator = dataset(name), torch.Generator().manual_seed(0)
    hidden = torch.rand(splits.training.num_entities, generator=generator) < 0.1
    old = {
        part: facts.statements.take(~hidden[facts.mapped_triples[:, ::2]].any(1))
        for part, facts in splits.named().items()
    }
    theirs = splits.training.statements.take(hidden[splits.training.mapped_triples[:, ::2]].any(1))
    given = torch.rand(len(theirs), generator=generator) < 0.5
    old, added, asked = (
        {p: rows_of(splits.training, s) for p, s in old.items()},
        *(rows_of(splits.training, theirs.take(m)) for m in (given, ~given)),
    )
    old["epochs"] = epochs and int(epochs)
    first = train(**old)
    start, grown = time.perf_counter(), first.add(added)
    took = time.perf_counter() - start
    again = train(**old | {"training": old["training"] + added})
    true = rows_of(splits.training, Statements.cat(splits.facts))
    print_row("run", "MRR on the new entities' other facts", "MRR on the old test facts", "seconds")
    print_row("before", "", f"{first.metrics['test']['mrr']:.3f}", round(first.metrics["train_seconds"]))
    for title, run, time_taken in (("added", grown, took), ("retrained", again, again.metrics["train_seconds"])):
        run = replace(run, splits=run.splits.with_parts(unmeasured=run.predictor.statements(true, {})[0]))
        print_row(title, *(f"{run.evaluate(part)['test']['mrr']:.3f}" for part in (asked, None)), f"{time_taken:.1f}")


def planted(splits):
    """2% of the training facts get another tail of their relation. Returns all facts, and which are false."""
    true, generator = splits.training.statements, torch.Generator().manual_seed(0)
    triples, known = true.triples.clone(), Statements.cat(splits.facts).triples
    for row in torch.randperm(len(true), generator=generator)[: len(true) // 50].tolist():
        tails = true.triples[true.triples[:, 1] == triples[row, 1], 2].unique()
        options = triples[row].repeat(len(tails), 1).index_copy_(1, torch.tensor(2), tails[:, None])
        options = options[~torch.isin(options[:, 2], known[(known[:, :2] == triples[row, :2]).all(1), 2])]
        triples[row] = options[torch.randint(len(options), (), generator=generator)] if len(options) else triples[row]
    return Statements.from_triples(triples), (triples != true.triples).any(1)


def errors(name):
    """The model has no part in `audit`, so one epoch of it is enough."""
    splits = dataset(name)
    facts, is_false = planted(splits)
    parts = {"validation": splits.validation, "testing": splits.testing, "model": "DistMult", "epochs": 1}
    run = train(training=splits.training.with_statements(facts), **parts)
    start, table = time.perf_counter(), run.audit(top=None)
    took, false = time.perf_counter() - start, set(map(tuple, rows_of(splits.training, facts.take(is_false))))
    wrong = np.array([fact in false for fact in zip(table["head"], table.relation, table["tail"], strict=True)])
    print_row("data", "AUC", "planted among the first 100", "seconds")
    auc = roc_auc_score(wrong, -table.probability)
    print_row(name, f"{auc:.3f}", wrong[:100].sum(), round(took))


def negatives(run, folder):
    run, folder = pykeen_hyper.load(run), Path(folder)
    true = rows_of(run.splits.training, run.splits.testing.statements)
    print_row("calibrated on", "accuracy")
    for title, calibrated in (("corruptions", run), ("negatives", run.with_negatives(folder / "valid_negatives.txt"))):
        right = [calibrated.classify(true).verdict, ~calibrated.classify(folder / "test_negatives.txt").verdict]
        print_row(title, f"{np.concatenate(right).mean():.1%}")


def probabilities(name):
    """The run gets all of a data set's facts but an eleventh, which `missing` can then find."""
    splits = dataset(name)
    rest, withheld = splits.training.with_statements(Statements.cat(splits.facts)).split([10 / 11, 1 / 11])
    run = train(training=rest)
    (given, right), table = report.calibration(run.predictor), run.missing(top=1000)
    true = set(map(tuple, rows_of(withheld, withheld.statements)))
    found = np.array([fact in true for fact in zip(table["head"], table.relation, table["tail"], strict=True)])
    print_row("command", "probability", "answers", "mean probability", "right")
    for command, stated, hits in (("predict", given, right), ("missing", table.probability.to_numpy(), found)):
        for low, high in ((0, 0.1), (0.1, 0.3), (0.3, 0.7), (0.7, 1)):
            if (part := (stated > low) & (stated <= high)).any():
                print_row(
                    command, f"{low} to {high}", part.sum(), f"{stated[part].mean():.2f}", f"{hits[part].mean():.2f}"
                )


def relations(run):
    """Filtered ranks of the relations of 200 test statements."""
    predictor, ranks = pykeen_hyper.load(run).predictor, []
    tests = some(predictor.run.splits.testing.statements, 200).cut(predictor.run.protocol.max_qualifiers)
    for i in range(len(tests)):
        table = answers.relations(predictor, tests.take([i]), top=None, hide_known=False, candidates=None)
        is_answer = table.relation == predictor.vocabulary.relation_labels[tests.triples[i, 1]]
        ranks.append(
            1 + (table.score[~table.known] >= table.score[is_answer].min()).sum() if is_answer.any() else len(table)
        )
    print(summarise(torch.tensor(ranks).double()))


@torch.no_grad()
def ablation(run):
    """Both combiners are fitted again without one group of features. MRR is on a held-out quarter of validation."""
    run, generator = pykeen_hyper.load(run), torch.Generator().manual_seed(0)
    graph, examples = run.predictor.graph, Examples.every(run.splits.validation.statements)
    describe, own = fitting.graph_cases(graph, generator)
    batches = fitting.cases_of(describe, run.predictor.joint.prior, examples, ExactAnswers(examples))
    cases = CaseStore(len(examples)).add(batches).cases
    is_held = torch.rand(len(cases.answers), generator=generator) < 0.25
    groups = [group for group, _ in features.columns(describe.qualified)] + [""] + ["model"] * features.MODEL_WIDTH

    def mrr(scores, held):
        above = (scores[:, :-1] >= scores.gather(1, held.answers[:, None])).sum(1)
        return f"{(1 / above).where(held.answers < scores.shape[1] - 1, 0).mean():.3f}"

    print_row("features", "MRR")
    print_row("the model alone", mrr(cases.shortlists.priors[is_held], cases.take(is_held)))
    for left_out in (None, *dict.fromkeys(groups[: groups.index("")])):
        mask = torch.tensor([group != left_out for group in groups])
        first, second = (
            c._replace(shortlists=c.shortlists._replace(features=c.shortlists.features * mask)) for c in (own, cases)
        )
        joint = fitting.fit_joint(fitting.fit_alone(graph, first, generator), second.take(~is_held), generator)
        print_row(
            f"without {left_out}" if left_out else "all",
            mrr(joint(second.take(is_held).shortlists), second.take(is_held)),
        )


def speed(run):
    run = pykeen_hyper.load(run)
    tests = run.splits.testing.statements
    distinct = len(triple_keys(Examples.every(tests).queries.triples).unique())
    run.predict(*rows_of(run.splits.training, tests.take([0]))[0][:2], None)
    took = seconds(lambda: metrics.ranks_of(run.predictor.ranker, run.predictor, tests))
    print_row("test queries a second", round(2 * len(tests) / took), "distinct ones", round(distinct / took))
    rows = rows_of(run.splits.training, some(run.splits.validation.statements, len(run.predictor.graph) // 100))
    print_row("adding 1% and asking once, s", f"{seconds(lambda: run.add(rows).predict(*rows[0][:2], None)):.1f}")
    print_row(
        "test MRR before and after", *(f"{r['test']['mrr']:.4f}" for r in (run.metrics, run.add(rows).evaluate()))
    )
    print_row(
        "training, s", round(run.metrics["train_seconds"]), "of it evidence", round(run.metrics["evidence_seconds"])
    )


if __name__ == "__main__":
    tasks = [new_entities, newcomers, errors, negatives, probabilities, relations, ablation, speed]
    tasks = {task.__name__.replace("_", "-"): task for task in tasks}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("task", choices=tasks)
    parser.add_argument("arguments", nargs="+")
    options = parser.parse_args()
    quieten()
    tasks[options.task](*options.arguments)
