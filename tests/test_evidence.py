import random
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
from helpers import SMALL_HRS, as_splits, rows_of
from pykeen.pipeline import pipeline as stock_pipeline

import pykeen_hyper
from pykeen_hyper import StatementFactory
from pykeen_hyper.evidence import fitting
from pykeen_hyper.evidence.combiner import Cases, CaseStore, Combiner
from pykeen_hyper.evidence.features import FROM_PRIOR, Describer, Prior, Shortlists
from pykeen_hyper.evidence.gaps import AnswerCounts
from pykeen_hyper.evidence.popularity import Popularity, role_fits
from pykeen_hyper.evidence.reasons import rule_text
from pykeen_hyper.evidence.rules import Rules, _quotas
from pykeen_hyper.evidence.scores import Scores
from pykeen_hyper.graph.answers import ExactAnswers, among
from pykeen_hyper.graph.graph import Graph
from pykeen_hyper.graph.queries import Examples
from pykeen_hyper.graph.statements import Statements
from pykeen_hyper.graph.synthetic import campus_rows
from pykeen_hyper.kernels.walks import largest

QUICK = {"model_kwargs": SMALL_HRS, "epochs": 5, "use_tqdm": False}


def graph_of(factory, mirrors=()):
    mirrors = torch.tensor(mirrors, dtype=torch.long).view(-1, 3)
    return Graph(factory.statements, factory.num_entities, factory.real_num_relations, mirrors)


def describer(graph):
    everything = torch.ones(len(graph), dtype=torch.bool)
    rules = Rules.mine(graph, everything, torch.Generator().manual_seed(0))
    return Describer(graph, rules, role_fits(graph, everything), qualified=graph.statements.has_qualifiers)


def by_candidate(lists):
    """The first query's features, in an order that does not depend on the shortlist's."""
    return lists.features[0, :-1][lists.candidates[0].argsort(stable=True)]


def test_a_rule_is_counted_by_hand():
    # Eight people live in a country each. Six speak its language, and the other two speak Latin.
    rows = [[f"p{i}", "lives in", f"c{i}"] for i in range(8)] + [[f"c{i}", "language", f"l{i}"] for i in range(8)]
    rows += [[f"p{i}", "speaks", f"l{i}" if i < 6 else "Latin"] for i in range(8)]
    factory = StatementFactory.from_labeled_triples(rows, header=False)
    rules, labels = describer(graph_of(factory)).rules, list(factory.relation_to_id)
    found = [
        (rules.counts[i, :2].tolist(), float(rules.confidences[i]))
        for i in rules.supports.nonzero()[:, 0].tolist()
        if rule_text(rules, i, labels) == "speaks(X, Y) <= lives in(X, A), language(A, Y)"
    ]
    # From Latin, the path leads nowhere. Each confidence is charged with four more wrong answers.
    assert sorted(found) == [([6, 6], pytest.approx(6 / 10)), ([6, 8], pytest.approx(6 / 12))]


@pytest.mark.parametrize("count", [3, 8, 200])
def test_the_heap_keeps_the_largest(count):
    values, out = np.random.default_rng(count).random(200), np.empty(8, np.int32)
    kept = out[: largest(values, count, out)]
    assert sorted(kept) == sorted(np.argsort(-values[:count])[:8])


@pytest.mark.parametrize("qualified", [False, True])
def test_a_barred_fact_is_as_good_as_absent(qualified):
    rows = [row if qualified else row[:3] for row in campus_rows(12)]
    rows += [[row[2], "birthplace of", row[0]] for row in rows if row[1] == "born in"]
    factory = StatementFactory.from_labeled_triples(rows, header=False)
    graph = graph_of(factory, [[factory.relation_to_id["birthplace of"], factory.relation_to_id["born in"], 1]])
    whole = describer(graph)
    for row in range(0, len(graph), 3):
        rest = replace(graph, statements=graph.statements.take(graph.families != graph.families[row]))
        without = Describer(rest, whole.rules, whole.fits, qualified=qualified)
        examples = Examples.every(graph.statements.take([row]), qualifier_copies=1, ids=torch.tensor([row]))
        for queries in (examples[i : i + 1].queries for i in range(len(examples))):
            level = Prior(lambda queries: -torch.arange(float(graph.num_entities))[None])
            barred, absent = whole(queries, level), without(replace(queries, barred=None), level)
            torch.testing.assert_close(by_candidate(barred.shortlists), by_candidate(absent.shortlists))
            counts = [Popularity(g)(q).exp() for g, q in ((graph, queries), (rest, replace(queries, barred=None)))]
            torch.testing.assert_close(*counts, atol=0.5, rtol=0)


def test_a_stored_mirror_is_no_evidence_for_or_against():
    rows = [[f"a{i}", "knows", f"b{i}"] for i in range(20)] + [[f"b{i}", "knows", f"a{i}"] for i in range(1, 20)]
    factory = StatementFactory.from_labeled_triples(rows, header=False)
    asked = Statements.from_triples(torch.tensor([[factory.entity_to_id["b0"], 0, factory.entity_to_id["a0"]]]))
    examples = Examples.every(asked)[1:]
    sums = []
    for mirrors in ([], [[0, 0, 1]]):
        graph = graph_of(factory, mirrors)
        lists = describer(graph)(examples.queries, Prior(Popularity(graph))).shortlists
        sums.append(float(lists.features[0, :-1][lists.candidates[0] == examples.answers, 13:35].sum()))
        assert (graph.find_relatives(asked) >= 0) == bool(mirrors)
    assert sums[0] > 1 and sums[1] == 0


def test_the_shortlist_is_fixed_before_the_filter_and_needs_no_answer(triples):
    graph, examples = graph_of(triples[0]), Examples.every(triples[1].statements)
    describe, prior = describer(graph), Prior(Popularity(graph))
    plain, filtered = (
        CaseStore(len(examples)).add(fitting.cases_of(describe, prior, examples, known)).cases
        for known in (None, ExactAnswers(examples))
    )
    assert plain.shortlists.candidates.equal(filtered.shortlists.candidates)
    assert plain.shortlists.features.equal(filtered.shortlists.features)
    assert filtered.shortlists.priors.isinf().sum() > plain.shortlists.priors.isinf().sum()


def test_threads_change_no_rule_and_no_feature(statements):
    graph, before, results = graph_of(statements[0]), torch.get_num_threads(), []
    try:
        for threads in (1, 3):
            torch.set_num_threads(threads)
            describe = describer(graph)
            lists = describe(Examples.every(statements[1].statements).queries, Prior(Popularity(graph))).shortlists
            results.append((describe.rules.counts, lists.candidates, lists.features))
    finally:
        torch.set_num_threads(before)
    torch.testing.assert_close(*results)


def test_the_sample_is_bounded_however_many_kinds_there_are():
    main = torch.tensor([True, True, False])
    assert _quotas(torch.tensor([10, 500, 900]), main, 310).tolist() == [10, 150, 150]
    # 250 facts are the most, so 15 kinds get 16 each: the main one, and the commonest others.
    quotas = _quotas(torch.arange(100, 200), torch.arange(100) == 0, 50)
    assert quotas.nonzero()[:, 0].tolist() == [0, *range(86, 100)] and quotas.sum() == 240


def test_scores_are_probabilities_of_the_answers_that_are_not_stored(triples):
    graph, generator = graph_of(triples[0]), torch.Generator().manual_seed(0)
    describe, cases = fitting.graph_cases(graph, generator)
    queries, level = Examples.every(triples[0].statements).queries, torch.randn(graph.num_entities)
    prior = Prior(lambda queries: level.repeat(len(queries), 1), scale=2.0)
    described = describe(queries, prior)
    assert not among(described.stored, described.shortlists.candidates).any()
    assert (described.shortlists.candidates[:, FROM_PRIOR:] >= 0).any() and described.rest.isfinite().any()
    # A combiner that has learned nothing gives the prior back.
    untrained = Combiner(cases.shortlists.features.shape[2], 0)
    scores, expected = Scores(describe, prior, untrained)(queries), 2 * prior.scores(queries)
    scores[described.stored] = expected[described.stored] = -torch.inf
    torch.testing.assert_close(scores, expected.log_softmax(1), atol=1e-4, rtol=0)


def test_the_models_vectors_are_compared_by_cosine(triples):
    graph = graph_of(triples[0])
    vectors, queries = torch.randn(graph.num_entities, 8), Examples.every(triples[0].statements).queries
    vectors[queries.subjects[0]] = 0
    lists = describer(graph)(queries, Prior(Popularity(graph), vectors)).shortlists
    expected = 2 * torch.cosine_similarity(vectors[lists.candidates], vectors[queries.subjects, None], dim=2)
    torch.testing.assert_close(lists.features[:, :-1, -3][lists.candidates >= 0], expected[lists.candidates >= 0])


def test_a_few_drawn_places_stand_for_the_whole_shortlist():
    priors, rows = torch.randn(2000, 150).log_softmax(1), torch.arange(2000)
    priors[:, 100:140] = -torch.inf
    cases = Cases(Shortlists(priors.long(), torch.zeros(2000, 150, 3), priors, rows * 0), rows % 100)
    combiner = Combiner(3, 1)
    whole = torch.nn.functional.nll_loss(combiner(cases.shortlists), cases.answers)
    sampled = combiner.sampled_loss(cases, rows, (0.7 * priors).exp(), torch.Generator().manual_seed(1))
    assert sampled.item() == pytest.approx(whole.item(), abs=0.02)


def test_compiling_ahead_makes_the_kernels_that_training_calls(tmp_path):
    script = """
import sys
import pykeen_hyper
from pykeen_hyper.evidence import compile
from pykeen_hyper.kernels import mining, shortlist, walks

compile.main()
compiled = (shortlist._fill, mining._find, mining._count, walks._trace)
before = [len(kernel.signatures) for kernel in compiled]
run = pykeen_hyper.train(sys.argv[1], dataset="syntheticstatements", epochs=1, use_tqdm=False)
run.predict("person 1", "born in", None)
assert [len(kernel.signatures) for kernel in compiled] == before == [1] * 4
"""
    subprocess.run([sys.executable, "-c", script, tmp_path], check=True)  # here, other tests have compiled them


def test_gaps_are_worked_by_hand():
    # Relation 0 has one tail for each of 20 heads. In relation 1, ten heads have one tail and five have two.
    triples = [[i, 0, 50] for i in range(20)] + [[i, 1, 51] for i in range(15)] + [[i, 1, 52] for i in range(5)]
    facts = Statements.from_triples(torch.tensor(triples))
    queries, counts = AnswerCounts(facts).open_queries(torch.arange(2))
    gaps = AnswerCounts(facts).expected_gaps(queries, counts)[queries.triples[:, 0] == 14]
    assert gaps.tolist() == pytest.approx([(0 + 5 * 1 / 22) / 25, (2 * 5 + 5 * 11 / 22) / 15])


def test_test_facts_change_no_score_and_no_probability(triples, tmp_path):
    training, validation, testing = triples
    tables = []
    for name, rows in (("a", slice(0, None, 2)), ("b", slice(1, None, 2))):
        parts = as_splits([training, validation, testing.with_statements(testing.statements.take(rows))])
        run = pykeen_hyper.train(tmp_path / name, **parts, **QUICK)
        missing = run.missing(top=200).set_index(["head", "relation", "tail"])[["score", "probability"]]
        predicted = run.predict("person 1", "educated at", None, top=None).set_index("entity")[["score", "probability"]]
        tables.append((predicted, missing, run.classify(rows_of(testing))[["probability"]]))
    for first, second in zip(*tables, strict=True):
        both = first.index.intersection(second.index)
        assert len(both) > 40
        np.testing.assert_allclose(first.loc[both], second.loc[both], atol=1e-4)


def test_a_random_graph_stays_at_chance(tmp_path, cli):
    draw, rows = random.Random(0), []
    for _ in range(1000):
        a, b, c, d = (f"e{i}" for i in draw.sample(range(300), 4))
        rows += [(a, "knows", b), (b, "knows", a), (c, "owns", d), (d, "owned by", c)]
    (tmp_path / "facts.tsv").write_text("".join("\t".join(row) + "\n" for row in rows))
    small = ("--set", "embedding_dim=16", "--set", "teacher_epochs=3", "--epochs", 5)
    result = cli("train", "--train", tmp_path / "facts.tsv", "--out", tmp_path / "run", *small)
    assert pykeen_hyper.load(tmp_path / "run").metrics["test"]["mrr"] < 0.035  # chance is 0.021
    assert "Nothing more than popularity" in result.stdout


def test_where_only_popularity_can_be_learned_it_is_matched(tmp_path):
    draw = np.random.default_rng(0)
    shares = 1 / np.arange(1, 301)
    items = draw.choice(300, 4000, p=shares / shares.sum())
    rows = [[f"user {draw.integers(500)}", "bought", f"item {item}"] for item in items]
    run = pykeen_hyper.train(
        tmp_path, training=rows, model_kwargs=SMALL_HRS | {"embedding_dim": 64}, epochs=15, use_tqdm=False
    )
    figures = {name: run.metrics[name]["mrr"] for name in ("test", "model_only", "baseline")}
    assert figures["test"] > 0.96 * figures["baseline"] > figures["model_only"]
    assert run.predict("user 1", "bought", None, top=1, hide_known=True).reason[0] == "popularity"


@pytest.mark.parametrize("validation", [0, 5])
def test_with_few_validation_facts_it_is_no_worse_than_the_model(validation, triples):
    result = pykeen_hyper.pipeline(**as_splits(triples), model_kwargs=SMALL_HRS, epochs=20, use_tqdm=False)
    run = pykeen_hyper.Run.from_result(result)
    run = replace(run, splits=run.splits.with_parts(validation=triples[1].statements.take(slice(validation))))
    metrics = run.with_evidence().metrics
    assert metrics["test"]["mrr"] >= metrics["model_only"]["mrr"]


def test_any_pykeen_model_gains_and_keeps_evidence(triples, tmp_path):
    run = pykeen_hyper.Run.from_result(stock_pipeline(**as_splits(triples), model="HolE", epochs=5, use_tqdm=False))
    pykeen_hyper.save(run.with_evidence(triples[1]), tmp_path)
    result = pykeen_hyper.load(tmp_path).evaluate(triples[2])
    assert result["test"]["mrr"] > result["model_only"]["mrr"] + 0.3
    assert result["model_only"] == pytest.approx(run.with_validation(triples[1]).evaluate(triples[2])["test"])


def test_no_evidence_and_the_papers_presets_give_the_model_alone(triples, tmp_path):
    runs = [
        pykeen_hyper.train(tmp_path / str(i), **as_splits(triples), **QUICK, **arguments)
        for i, arguments in enumerate([{}, {"evidence": False}, {"preset": "paper"}])
    ]
    assert [run.evidence is None for run in runs] == [False, True, True]
    assert runs[1].metrics["test"] == runs[1].metrics["model_only"] == pytest.approx(runs[0].metrics["model_only"])


def test_the_paper_protocol_fits_evidence_before_it_trains_on_validation(statements, tmp_path, monkeypatch):
    sizes, fit = [], fitting.fit

    def watched(graph, model, validation, **options):
        sizes.append((len(graph), len(validation)))
        return fit(graph, model, validation, **options)

    monkeypatch.setattr(fitting, "fit", watched)
    small = {"model_kwargs": {"embedding_dim": 16, "hidden_dim": 16}, "epochs": 3, "use_tqdm": False}
    run = pykeen_hyper.train(tmp_path, **as_splits(statements), protocol="paper", **small)
    assert sizes == [(statements[0].num_triples, statements[1].num_triples)]
    assert len(run.model.training_graph) == len(run.predictor.graph) == sum(sizes[0])
    assert run.splits.validation is None and run.metrics["further_epochs"] == 1
    pykeen_hyper.train(tmp_path, **as_splits(statements), protocol="paper", resume=True, **small)
