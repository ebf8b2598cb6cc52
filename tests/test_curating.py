import csv
import io
import json
from dataclasses import replace

import numpy as np
import pytest
from helpers import SMALL_HRS, rows_of

import pykeen_hyper
from pykeen_hyper import InputError, load
from pykeen_hyper.graph.synthetic import campus_rows
from pykeen_hyper.reading.lists import read_labels
from pykeen_hyper.runs.report import calibration

KINDS = {
    "hrs": {"model_kwargs": SMALL_HRS | {"embedding_dim": 32}, "dataset_kwargs": {"qualifiers": False}},
    "transformer": {"model_kwargs": {"embedding_dim": 32, "hidden_dim": 32}},
}
#: People whose birthplace is wrong
MISPLACED = {f"person {i}" for i in (5, 50, 95)}
BORN = {row[0]: row[2] for row in campus_rows(150) if row[1] == "born in"}


def facts():
    return [
        [*row[:2], f"city {(int(row[2][-1]) + 3) % 6}"] if row[0] in MISPLACED and row[1] == "born in" else row
        for row in campus_rows(150)
    ]


@pytest.fixture(scope="module", params=KINDS)
def folder(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param) / "run"
    pykeen_hyper.train(folder, training=facts(), epochs=12, use_tqdm=False, **KINDS[request.param])
    return folder


@pytest.fixture(scope="module")
def run(folder):
    return load(folder)


def table(result):
    return list(csv.DictReader(io.StringIO(result.stdout), delimiter="\t"))


def write(path, rows, delimiter="\t"):
    path.write_text("".join(delimiter.join(row) + "\n" for row in rows))
    return path


def twin(person, name):
    """The facts of a new person who is like one of the graph, apart from the birthplace."""
    return [[name, *row[1:]] for row in facts() if row[0] == person and row[1] != "born in"]


def test_a_new_entity_is_asked_about_and_is_an_answer(run, folder, tmp_path, cli):
    new = write(tmp_path / "new.tsv", [*twin("person 7", "Ada"), ["Ada", "admires", "person 1"], facts()[0]])
    result = cli("add", folder, new, "--out", tmp_path / "grown")
    grown = load(tmp_path / "grown")
    assert "1 entity and 1 relation." in result.stdout
    assert grown.predict("Ada", "born in", None).entity[0] == BORN["person 7"]
    assert "Ada" in set(grown.predict(None, "born in", BORN["person 7"], hide_known=True, top=5).entity)
    assert grown.predict("Ada", "admires", None, top=1).known[0]
    assert grown.classify([["Ada", "born in", BORN["person 7"]]]).verdict[0]
    assert grown.evaluate()["test"]["mrr"] > run.metrics["test"]["mrr"] - 0.03
    assert len(grown.export(tmp_path / "export")) >= 4
    with pytest.raises(InputError, match="no vector"):
        grown.neighbours("Ada")
    assert "input" in cli("add", folder, new, "--out", folder, "--overwrite", succeeds=False).stderr

    later = pykeen_hyper.train(tmp_path / "later", init_from=tmp_path / "grown", epochs=1, use_tqdm=False)
    assert later.added == 0 and len(later.neighbours("Ada", top=2)) == 2
    assert sum(later.metrics["statements"].values()) == sum(grown.metrics["statements"].values())


def test_rules_carry_over_to_another_graph(run, tmp_path):
    rows = [[label if i % 2 else f"other {label}" for i, label in enumerate(row)] for row in campus_rows(90)]
    hidden = [row for row in rows if row[1] == "born in"][::6]
    pykeen_hyper.save(run.add([row for row in rows if row not in hidden], replace=True), tmp_path / "other")
    other = load(tmp_path / "other")
    result = other.evaluate(hidden)
    assert result["by_side"]["tail"]["mrr"] > 0.85 and result["model_only"] is None
    assert other.model is None and all(label.startswith("other") for label in other.splits.training.entity_to_id)
    assert pykeen_hyper.train(tmp_path / "later", init_from=other, epochs=1, use_tqdm=False, evidence=False).model
    with pytest.raises(InputError, match="shares no relation"):
        run.add([["a", "b", "c"]], replace=True)


def test_a_reason_is_stored_facts_whose_removal_lowers_the_score(tmp_path):
    rows = [[f"p{i}", "lives in", f"c{i}"] for i in range(100)] + [
        [f"c{i}", "language", f"l{i % 25}"] for i in range(100)
    ]
    spoken = [[f"p{i}", "speaks", f"l{i % 25}"] for i in range(100)]
    parts = {"training": rows + spoken[:80], "validation": spoken[80:95], "testing": spoken[95:]}
    run = pykeen_hyper.train(tmp_path, **parts, model_kwargs=SMALL_HRS, epochs=3, use_tqdm=False)
    for head, relation, tail in parts["testing"]:
        best = run.explain(head, relation, tail).iloc[0]
        assert best.rule == "speaks(X, Y) <= lives in(X, A), language(A, Y)"
        path = [[fact["head"], fact["relation"], fact["tail"]] for fact in best.statements]
        assert path == [[head, "lives in", f"c{head[1:]}"], [f"c{head[1:]}", "language", tail]]
        before = run.predict(head, relation, None, top=1)
        assert before.reason[0].startswith(f"lives in({head}, c{head[1:]}); language(c{head[1:]}, {tail}) [")
        rest = run.splits.training.take([row not in path for row in rows_of(run.splits.training)]).statements
        after = replace(run, splits=run.splits.with_parts(training=rest)).predict(head, relation, None, top=None)
        assert before.entity[0] == tail and after.set_index("entity").score[tail] < before.score[0] - 1


def test_a_qualifier_is_a_reason_only_where_it_narrows_the_answer(tmp_path):
    def studied(i):  # each prize belongs to one university, each grant to two, and each major to all
        pairs = ["major", f"m{i // 20 % 3}", "prize", f"z{i % 20}", "grant", f"g{i % 10}"]
        return [f"p{i}", "studied at", f"u{i % 20}", *pairs]

    rows = [studied(i) for i in range(300)] + [[f"p{i}", "born in", f"c{i * 7 % 11}"] for i in range(310)]
    rows += [[f"z{i}", "given by", f"u{i}"] for i in range(20)]
    parts = {"training": rows, "validation": [studied(300)], "testing": [studied(301)]}
    run = pykeen_hyper.train(tmp_path, **parts, epochs=1, use_tqdm=False)
    assert run.rules("major").confidence.max() > 0.9

    qualifiers = [("major", "m0"), ("prize", "z5")]
    paths = run.explain("p305", "studied at", "u5", qualifiers=qualifiers)
    heads = paths.rule.str.partition(" <= ")[0]
    assert "prize" in heads[0] and not heads.str.contains("major").any()
    assert all(len(set(map(str, path))) == len(path) for path in paths.statements)
    reasons = run.predict("p305", "studied at", None, qualifiers=qualifiers[:1], top=20).reason
    assert not reasons.str.contains(r"\[(?:9\d|100)%").any()
    reasons = run.predict("p305", "studied at", None, qualifiers=[("grant", "g5")], top=20).set_index("entity").reason
    assert reasons[["u5", "u15"]].str.contains(r"grant=g5.*\[[45]\d%").all()


def test_a_stored_fact_is_not_its_own_reason(run, folder, cli):
    head, relation, tail, _ = next(row for row in run.splits.training.labelled() if row[0] == "person 9")
    paths = json.loads(cli("explain", folder, head, relation, tail, "--json").stdout)
    used = [(fact["head"], fact["relation"], fact["tail"]) for path in paths for fact in path["statements"]]
    assert used and (head, relation, tail) not in used
    absurd = run.explain("city 1", "field of work", "city 2")
    assert absurd.empty and "rests on" in absurd.attrs["note"]


def test_rules_are_readable(folder, cli):
    rows = table(cli("rules", folder, "--relation", "born in"))
    assert rows[0]["rule"].startswith("born in(X, Y) <= educated at(X, ") and float(rows[0]["confidence"]) > 0.5
    assert len({row["rule"] for row in rows}) == len(rows) and {row["relation"] for row in rows} == {"born in"}


def test_audit_finds_errors_that_the_model_learned(run, folder, cli):
    rows = table(cli("audit", folder, "--relation", "born in", "--top", 5))
    found = {row["head"]: row["instead"] for row in rows if row["head"] in MISPLACED}
    assert found == {person: BORN[person] for person in MISPLACED}
    everything = run.audit(top=None)
    assert len(everything) == len(run.predictor.facts) and everything.probability.is_monotonic_increasing


def test_probabilities_match_how_often_answers_are_right(run):
    given, right = calibration(run.predictor)
    for part in (given > 0.5, given <= 0.5):
        assert given[part].mean() == pytest.approx(right[part].mean(), abs=0.12)
    # Everyone has one birthplace, so a second is unlikely, whichever is best.
    head = next(row[0] for row in rows_of(run.splits.training) if row[1] == "born in")
    first, second = run.predict(head, "born in", None, top=2).itertuples()
    assert (first.probability, first.reason) == (1, "stored") and second.probability < 0.1


def test_the_search_for_missing_facts_skips_nothing_better(run, monkeypatch):
    whole = run.missing(top=15)
    monkeypatch.setattr("pykeen_hyper.engine.top._ROUND", 4)
    assert run.missing(top=15).score.tolist() == pytest.approx(whole.score.tolist(), abs=1e-3)
    assert whole.probability.is_monotonic_decreasing and whole.reason.str.contains("%").any()


def test_an_entity_of_the_wrong_kind_is_false(run):
    odd = [["person 1", "born in", "university 2"], ["city 1", "born in", "city 2"], ["law", "employer", "person 3"]]
    assert not run.classify(odd).verdict.any()
    audited = run.add(odd).audit(top=None).set_index(["head", "relation", "tail"]).probability
    assert audited.median() > 0.5 and all(audited[tuple(row)] < 0.25 for row in odd)


def test_given_negatives_move_the_verdicts(run, folder, tmp_path, cli):
    stored = [row for row in rows_of(run.splits.training) if row[1] == "born in"]
    backwards = [row[::-1] for row in stored]
    plausible = [[f"person {i}", "born in", f"city {(int(BORN[f'person {i}'][-1]) + 1) % 6}"] for i in range(40)]
    asked = write(tmp_path / "asked.tsv", [stored[0], backwards[0], *plausible])
    given = table(cli("classify", folder, asked, "--negatives", write(tmp_path / "false.tsv", backwards[1:60])))
    usual = table(cli("classify", folder, asked))
    assert [row["known"] for row in given[:2]] == ["True", "False"] and given[1]["verdict"] == "False"
    means = [np.mean([float(row["probability"]) for row in rows[2:]]) for rows in (given, usual)]
    assert means[0] != pytest.approx(means[1], abs=0.01)


def test_facts_that_the_run_was_fitted_on_are_counted_apart(run):
    parts = [rows_of(part) for part in (run.splits.training, run.splits.validation, run.splits.testing)]
    result = run.evaluate([row for part in parts for row in part])
    assert [result[name] for name in ("known", "validation", "statements")] == list(map(len, parts))
    assert result["test"] == pytest.approx(run.metrics["test"])
    with pytest.raises(InputError, match="has learned"):
        run.evaluate(parts[0])


def test_a_test_file_is_measured_without_what_was_trained_on(triples, tmp_path):
    training, validation, testing = map(rows_of, triples)
    options = {"model_kwargs": SMALL_HRS, "epochs": 5, "use_tqdm": False, "evidence": False, "validation": validation}
    clean, leaky = (
        pykeen_hyper.train(tmp_path / str(count), training=training, testing=testing + training[:count], **options)
        for count in (0, 100)
    )
    assert leaky.metrics["known"] == 100 and leaky.metrics["test"] == pytest.approx(clean.metrics["test"])


def test_an_unseen_qualifier_is_left_out_and_named(run):
    asked = run.predict("person 3", "educated at", None, {"degree": "none such"})
    assert asked.entity.tolist() == run.predict("person 3", "educated at", None).entity.tolist()
    assert "degree=none such" in asked.ignored[0]


def test_relations_are_ranked(run, folder, cli):
    tests = list(run.splits.testing.labelled())[:20]
    assert sum(run.predict(head, None, tail).relation[0] == relation for head, relation, tail, _ in tests) >= 18
    head, relation, tail, _ = tests[0]
    assert table(cli("predict", folder, head, "?", tail))[0] | {"score": ""} == {
        "relation": relation,
        "score": "",
        "known": "True",
    }
    assert relation not in set(run.predict(head, None, tail, hide_known=True).relation)


def test_candidates_restrict_answers_and_change_no_score(run, folder, tmp_path, cli):
    (tmp_path / "list.csv").write_text('\ufeffid,note\r\ncity 2,x\r\n"city 4",y\r\n', encoding="utf-8")
    whole = run.predict("person 3", "born in", None, top=None).set_index("entity").score
    rows = table(cli("predict", folder, "person 3", "born in", "?", "--candidates", tmp_path / "list.csv"))
    assert {row["entity"]: float(row["score"]) for row in rows} == pytest.approx(
        whole[["city 2", "city 4"]].to_dict(), abs=1e-5
    )
    assert (run.missing("born in", candidates=["city 2"], top=5)[["head", "tail"]] == "city 2").any(axis=1).all()
    with pytest.raises(InputError, match="None of the 1 candidates"):
        run.missing(candidates=["nowhere"])


def test_names_are_shown_stored_and_can_be_asked_by(run, tmp_path):
    names = [
        ["id", "name"],
        ["person 1", '"Lovelace, Ada"'],
        ["person 2", "Bo"],
        ["person 3", "Bo"],
        ["born in", "from"],
    ]
    names += [[f"city {i}", f"Town {i}"] for i in range(6)]
    pykeen_hyper.save(run.with_names(write(tmp_path / "names.csv", names, ",")), tmp_path / "named")
    named = load(tmp_path / "named")
    best = named.predict("Lovelace, Ada", "from", None, top=1)
    assert (best.entity[0], best.entity_name[0]) == (BORN["person 1"], BORN["person 1"].replace("city", "Town"))
    assert named.rules("from").rule[0].startswith("from(X, Y)")
    assert named.audit("from", top=1).tail_name[0].startswith("Town")
    assert "Town 1" in named.report(tmp_path / "report.html").read_text(encoding="utf-8")
    with pytest.raises(InputError, match="name of 2 ids"):
        named.predict("Bo", "from", None)
    with pytest.raises(InputError, match="line 2"):
        run.with_names(write(tmp_path / "bad.csv", [["person 2", "Bo"], ["person 1", "Lovelace", "Ada"]], ","))


def test_final_measures_first_and_then_learns_everything(tmp_path, cli):
    source, small = write(tmp_path / "facts.tsv", campus_rows(50)), ("--epochs", 3, "--set", "embedding_dim=16")
    cli("train", "--train", source, "--out", tmp_path / "usual", *small)
    result = cli("train", "--train", source, "--out", tmp_path / "final", "--final", *small)
    usual, final = load(tmp_path / "usual"), load(tmp_path / "final")
    assert "measured before" in result.stdout and final.metrics["test"] == usual.metrics["test"]
    assert len(final.model.training_graph) == len(campus_rows(50)) and final.splits.testing is None
    assert final.evaluate()["measured_before"] == "final"
    assert final.classify(rows_of(usual.splits.testing)).known.all()
    assert "measured before" in final.report(tmp_path / "report.html").read_text(encoding="utf-8")


def test_compare_is_paired_and_refuses_other_data(run, folder, tmp_path, cli):
    options = {"training": facts(), "epochs": 1, "use_tqdm": False, "evidence": False}
    options["dataset_kwargs"] = run.settings["dataset_kwargs"]
    weak = pykeen_hyper.train(tmp_path / "weak", **options)
    first, same, worse = json.loads(cli("compare", folder, folder, tmp_path / "weak", "--json").stdout)
    assert first["mrr"] == pytest.approx(run.metrics["test"]["mrr"]) and same["low"] == same["high"] == 0
    assert worse["difference"] == pytest.approx(weak.metrics["test"]["mrr"] - first["mrr"])
    assert worse["low"] < worse["difference"] < worse["high"] < 0
    with pytest.raises(InputError, match="other test facts"):
        pykeen_hyper.compare([run, pykeen_hyper.train(tmp_path / "other", random_seed=1, **options)])


@pytest.mark.parametrize(
    "text",
    ["Q1\nSmith, J\n", '"Q1"\r\n\r\n"Smith, J"\r\n', 'Q1;x\n"Smith, J";"two\nlines"\n', '"12 inch\nQ1\nSmith, J\n'],
)
def test_lists_as_users_save_them(text, tmp_path):
    (tmp_path / "list.txt").write_text(text, newline="")
    assert read_labels(tmp_path / "list.txt", {"Q1", "Smith, J"})[-2:] == ["Q1", "Smith, J"]
