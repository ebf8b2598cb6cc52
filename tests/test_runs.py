import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from helpers import SMALL_HRS, SMALL_TRANSFORMER, as_splits, rows_of
from pykeen.pipeline import pipeline as stock_pipeline

import pykeen_hyper
from pykeen_hyper import InputError, StatementFactory, load, save
from pykeen_hyper.graph.synthetic import campus_rows
from pykeen_hyper.runs import storage

FIXTURES = Path(__file__).parent / "fixtures"
KINDS = {
    "hrs": {"model_kwargs": SMALL_HRS | {"embedding_dim": 32}, "dataset_kwargs": {"qualifiers": False}},
    "transformer": {"model_kwargs": {"embedding_dim": 32, "hidden_dim": 32}},
    "paper": {"model_kwargs": SMALL_TRANSFORMER, "protocol": "paper"},
    "stock": {"model": "ComplEx", "model_kwargs": {"embedding_dim": 8}, "dataset_kwargs": {"qualifiers": False}},
}
both_families = pytest.mark.parametrize("kind", ["hrs", "transformer"])


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    root = tmp_path_factory.mktemp("runs")
    for kind, arguments in KINDS.items():
        pykeen_hyper.train(root / kind, training=campus_rows(100), epochs=15, use_tqdm=False, **arguments)
    return root


@pytest.fixture
def run(folders, kind):
    return load(folders / kind)


@pytest.fixture
def copied(folders, tmp_path):
    return shutil.copytree(folders / "hrs", tmp_path / "copy")


@pytest.mark.parametrize("kind", KINDS)
def test_mrr_through_predict_is_that_of_metrics_json(run, folders, kind):
    reciprocals = []
    for head, relation, tail, qualifiers in run.splits.testing.labelled():
        for query, answer in (((None, relation, tail), head), ((head, relation, None), tail)):
            table = run.predict(*query, qualifiers, top=None)
            assert table.score.is_monotonic_decreasing and table.known[table.entity == answer].item()
            reciprocals.append(1 / (1 + table[~table.known | (table.entity == answer)].entity.tolist().index(answer)))
    metrics = json.loads((folders / kind / "metrics.json").read_text())
    assert np.mean(reciprocals) == pytest.approx(metrics["test"]["mrr"], abs=1e-4)
    assert run.evaluate()["test"] == pytest.approx(metrics["test"])


@pytest.mark.parametrize("kind", ["transformer"])
def test_qualifiers_can_be_given_and_asked_for(run):
    head, relation, tail, ((_, degree), major) = next(
        item for item in run.splits.training.labelled() if item[1] == "educated at"
    )
    best = run.predict(head, relation, tail, [("degree", None), major], top=1)
    assert (best.entity.item(), best.known.item()) == (degree, True)
    assert degree not in set(
        run.predict(head, relation, tail, {"degree": None} | dict([major]), hide_known=True).entity
    )
    for fewer in ([], [major]):  # a stored fact with more qualifiers than the query is known too
        assert tail not in set(run.predict(head, relation, None, fewer, top=None, hide_known=True).entity)
    assert degree not in set(run.predict(head, relation, tail, [("degree", None)], hide_known=True).entity)
    assert not run.predict(head, relation, None, [("major", "city 1")], top=None).known.any()


@pytest.mark.parametrize("kind", ["hrs"])
@pytest.mark.parametrize(
    ("query", "message"),
    [
        (("Person 12", "born in", None), "Unknown entity 'Person 12'. Close matches: 'person 12'"),
        (("person 1", "born", None), "Unknown relation 'born'. Close matches: 'born in'"),
        ((None, "born in", None), "exactly one"),
        (("person 1", None, None), "one place"),
        (("person 1", "born in", None, [("degree", "PhD")]), "cannot read qualifiers"),
    ],
)
def test_bad_queries(run, query, message):
    with pytest.raises(InputError, match=message):
        run.predict(*query)


@pytest.mark.parametrize("kind", ["transformer"])
def test_many_queries_line_up(run):
    rows = [
        ["person 3", "educated at", "university 1", "degree", "?"],
        ["nobody", "born in", "?"],
        ["?", "born in", "city 2"],
        ["person 1", "born in", "?"],
        ["?", "born in", "city 2"],
    ]
    table = run.predict_many(rows, top=2, hide_known=True)
    assert table["query"].tolist() == [0, 0, 1, 2, 2, 3, 3, 4, 4]
    assert table.error.notna().tolist() == (table["query"] == 1).tolist()
    for number in (0, 2, 3, 4):
        row = [None if label == "?" else label for label in rows[number]]
        alone = run.predict(*row[:3], [row[3:]] if row[3:] else [], top=2, hide_known=True)
        assert table[table["query"] == number].entity.tolist() == alone.entity.tolist()


@both_families
def test_missing_facts_are_the_best_unknown_ones(run):
    run, stored = replace(run, evidence=None), {tuple(row[:3]) for row in rows_of(run.splits.training)}
    known = {tuple(row[:3]) for part in run.splits.named().values() for row in rows_of(part)}
    best = {}
    for query in {q for h, r, t in stored if r == "born in" for q in ((h, r, None), (None, r, t))}:
        table = run.predict(*query, top=None)
        facts = [tuple(label or entity for label in query) for entity in table.entity]
        scores = torch.tensor(table.score.tolist()).log_softmax(0) + np.log(sum(fact in stored for fact in facts))
        best |= {
            f: max(s, best.get(f, s))
            for f, s in zip(facts, scores.tolist(), strict=True)
            if f not in known and f[0] != f[2]
        }
    found = run.missing("born in", top=7)
    assert found.score.tolist() == pytest.approx(sorted(best.values(), reverse=True)[:7], abs=1e-3)
    assert [best[fact] for fact in zip(found["head"], found.relation, found["tail"], strict=True)] == pytest.approx(
        found.score.tolist(), abs=1e-3
    )
    assert [len(run.missing("born in", top=top)) for top in (2, 5, 40, 200)] == [2, 5, 40, 200]
    assert run.missing(top=7).score[0] >= found.score[0] - 1e-3


@pytest.mark.parametrize("kind", KINDS)
def test_exported_vectors_give_the_neighbours(run, tmp_path):
    run.export(tmp_path)
    stored, table = (
        np.load(tmp_path / "entities.npz"),
        pd.read_csv(tmp_path / "entities.tsv", sep="\t", index_col="label"),
    )
    assert table.index.tolist() == stored["labels"].tolist() == list(run.splits.training.entity_to_id)
    np.testing.assert_allclose(table, stored["vectors"], rtol=1e-6)
    unit = table.div(np.linalg.norm(table, axis=1), axis=0)
    assert run.neighbours("city 1", top=3).entity.tolist() == (unit @ unit.loc["city 1"]).nlargest(4).index[1:].tolist()
    assert np.load(tmp_path / "relations.npz")["labels"].tolist() == list(run.splits.training.relation_to_id)


@pytest.mark.parametrize("assignment", ["teacher", "best"])
def test_the_hierarchy_table_accounts_for_every_triple(assignment, triples):
    arguments = SMALL_HRS | {"assignment": assignment, "num_sub_relations": 2, "loop_bias": False}
    result = pykeen_hyper.pipeline(
        **as_splits(triples), model="TransEHRS", model_kwargs=arguments, epochs=2, use_tqdm=False
    )
    run = pykeen_hyper.Run.from_result(result)
    table = run.hierarchy().set_index("relation")
    assert table.triples.sum() == triples[0].num_triples
    assert table.sub_relation["educated at"].tolist() == [1, 2] and table.sub_relation["located in"] == 0
    # Pushing the second sub-relation far away lowers the scores of its own triples, and of no others.
    facts = triples[0].new_with_restriction(relations=["educated at"]).mapped_triples
    before = run.model.predict_hrt(facts)
    run.model.relations.sub_relations.data[run.model.hierarchy.options[2 * facts[0, 1], 1]] += 100
    assert (run.model.predict_hrt(facts) < before).sum() == table.triples["educated at"].iloc[1]


@pytest.mark.parametrize("kind", ["transformer"])
def test_evaluating_new_statements(run):
    result = run.evaluate([*rows_of(run.splits.testing), ["nobody", "born in", "city 1"]])
    assert result["skipped"] == 1 and result["test"] == pytest.approx(run.metrics["test"])
    for parts in (result["by_relation"], result["by_qualifiers"]):
        assert len(parts) > 1
        assert sum(part["statements"] * part["mrr"] for part in parts.values()) / result["statements"] == pytest.approx(
            result["test"]["mrr"]
        )


@both_families
def test_classification(run):
    true = [row for row in rows_of(run.splits.training) if row[1] == "born in"][:40]
    false = [[person, relation, f"city {(int(city[-1]) + 1) % 6}"] for person, relation, city in true]
    table = run.classify([["nobody", "born in", "city 1"], *true, *false])
    assert table["head"].tolist() == ["nobody", *(row[0] for row in true + false)]
    assert "Unknown entity" in table.error[0] and pd.isna(table.verdict[0])
    assert table.verdict[1:41].mean() > table.verdict[41:].mean() + 0.5
    assert (table.verdict[1:] == (table.probability[1:] > 0.5)).all()
    assert run.classification_accuracy()["accuracy"] > 0.6


@pytest.mark.parametrize("kind", ["paper"])
def test_calibration_never_uses_what_was_trained_on(run):
    run, rows = replace(run, evidence=None), rows_of(run.splits.testing)
    with pytest.raises(InputError, match="--valid"):
        run.classify(rows)
    assert run.with_validation(rows).classify(rows).probability.between(0, 1).all()


def test_the_folder_holds_no_pickle_and_nothing_else(folders):
    names = {"run.json", "metrics.json", "vocabulary.json", "facts.tsv", "qualifiers.tsv", "weights.safetensors"}
    assert {path.name for path in (folders / "hrs").iterdir()} == names


@pytest.mark.parametrize("name", ["run.json", "metrics.json", "vocabulary.json", "facts.tsv", "weights.safetensors"])
@pytest.mark.parametrize("damage", [Path.unlink, lambda path: path.write_bytes(path.read_bytes()[:-9])])
def test_a_damaged_folder_is_named(copied, name, damage):
    damage(copied / name)
    with pytest.raises(InputError, match=name):
        load(copied)


def test_a_newer_folder_is_refused(copied):
    (copied / "run.json").write_text('{"format_version": 99}')
    with pytest.raises(InputError, match="Upgrade"):
        load(copied)


def test_a_finished_run_is_replaced_only_when_asked_and_then_whole(copied, folders, monkeypatch):
    other = load(folders / "transformer")
    (copied / "notes.txt").write_text("mine")
    with pytest.raises(InputError, match="finished run"):
        save(other, copied)
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr("pykeen_hyper.runs.folder._write_facts", lambda *_: 1 / 0)
        save(other, copied, overwrite=True)
    assert load(copied).metrics["model"] == "DistMultHRS"
    with monkeypatch.context() as patch:  # as if killed right after the commit
        patch.setattr(storage, "_settle", lambda _: None)
        save(other, copied, overwrite=True)
    assert load(copied).metrics["model"] == "HyTransformer"
    assert (copied / "notes.txt").read_text() == "mine"


@pytest.mark.parametrize(
    ("model", "arguments"),
    [("TransEHRS", SMALL_HRS), ("DistMult", {"embedding_dim": 6}), ("TransE", {"scoring_fct_norm": 2})],
)
def test_pykeens_own_results_can_be_saved(model, arguments, tmp_path):
    result = stock_pipeline(dataset="nations", model=model, model_kwargs=arguments, epochs=1)
    save(result, tmp_path)
    ids = [result.training.entity_to_id["uk"], result.training.relation_to_id["embassy"]]
    assert load(tmp_path).predict("uk", "embassy", None).score[0] == pytest.approx(
        result.model.predict_t(torch.tensor([ids])).max().item(), abs=1e-4
    )


@pytest.mark.parametrize(
    "folder", sorted(FIXTURES.glob("format-*/*/")), ids=lambda path: f"{path.parent.name}-{path.name}"
)
def test_every_released_format_opens(folder):
    run = load(folder, device="cpu")
    assert run.evaluate()["test"] == pytest.approx(run.metrics["test"])
    expected = json.loads(folder.with_suffix(".json").read_text())
    table = run.predict(*expected["query"], top=3)
    assert table.entity.tolist() == expected["entities"] and table.score.tolist() == pytest.approx(
        expected["scores"], abs=1e-4
    )


@pytest.mark.parametrize(
    ("kind", "arguments"),
    [
        (
            "hrs",
            {
                "model": "TransEHRS",
                "model_kwargs": {"embedding_dim": 4, "teacher_dim": 4, "split_threshold": 5},
                "dataset_kwargs": {"qualifiers": False},
            },
        ),
        ("transformer", {"model_kwargs": {"embedding_dim": 4, "hidden_dim": 4}}),
    ],
)
def test_a_run_from_an_earlier_release_resumes_with_the_preset_it_had(kind, arguments, tmp_path):
    shutil.copytree(FIXTURES / "checkpoint-1" / kind, tmp_path / "run")
    arguments |= {"training": list(campus_rows(20)), "use_tqdm": False, "resume": True}
    with pytest.raises(InputError, match=r"different training_kwargs\.num_epochs"):
        pykeen_hyper.train(tmp_path / "run", epochs=4, **arguments)
    run = pykeen_hyper.train(tmp_path / "run", epochs=3, **arguments)
    assert run.metrics["epochs"] == 3
    assert "neighbourhood_dim" not in run.settings["model_kwargs"]
    assert "diffusion" not in run.settings["training_loop_kwargs"]


def test_a_finished_run_from_an_earlier_release_needs_no_resuming(caplog):
    small = {"embedding_dim": 8, "hidden_dim": 8, "num_heads": 2}
    pykeen_hyper.train(
        FIXTURES / "format-1" / "transformer", training=campus_rows(12), model_kwargs=small, epochs=3, resume=True
    )
    assert "had already finished" in caplog.text


@pytest.mark.parametrize("kind", ["hrs", "transformer", "stock"])
def test_starting_from_an_earlier_run(run, kind):
    run = replace(run, evidence=None)
    grown = [["a newcomer", "admires", "person 1"], *campus_rows(130)]
    frozen = {
        "optimizer_kwargs": {"lr": 0.0},
        "dataset_kwargs": KINDS[kind].get("dataset_kwargs"),
        "epochs": 1,
        "use_tqdm": False,
    }
    later = pykeen_hyper.Run.from_result(pykeen_hyper.pipeline(training=grown, init_from=run, random_seed=1, **frozen))
    if kind == "transformer":  # links follow the new facts
        run.model.network.links.limit = later.model.network.links.limit = 0
    before, after = (
        r.predict("person 1", "educated at", None, top=None).set_index("entity").score for r in (run, later)
    )
    assert after[before.index].tolist() == pytest.approx(before.tolist(), abs=1e-3)
    assert "a newcomer" in after
    learned = {tuple(row) for row in rows_of(run.splits.training)}
    assert not learned & {
        tuple(row) for part in (later.splits.validation, later.splits.testing) for row in rows_of(part)
    }


def test_odd_labels_survive_saving(tmp_path):
    labels = ["NA", "null", "007", "7", '12" single', "图灵", " padded ", "two\nlines", "?"]
    factory = StatementFactory.from_labeled_triples([[a, "x_inverse", b] for a in labels for b in labels])
    pykeen_hyper.train(tmp_path, training=factory, model_kwargs=SMALL_HRS, epochs=1)
    assert sorted(load(tmp_path).predict("007", "x_inverse", None).entity) == sorted(labels)
