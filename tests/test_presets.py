import json

import numpy as np
import pytest
import released
from helpers import as_splits
from pykeen.datasets import EagerDataset
from pykeen.triples import TriplesFactory

import pykeen_hyper
from pykeen_hyper.recipes.arguments import from_settings
from pykeen_hyper.recipes.default import _epochs
from pykeen_hyper.recipes.experiment import Experiment
from pykeen_hyper.runs.metrics import evaluate


def named(name, parts):
    return EagerDataset(**as_splits(parts), metadata={"name": name})


@pytest.mark.parametrize(
    ("dataset", "model", "least"), [("umls", "DistMultHRS", 0.75), ("syntheticstatements", "HyTransformer", 0.4)]
)
def test_the_default_chooses_a_model_and_beats_the_baseline(dataset, model, least):
    metrics = pykeen_hyper.Run.from_result(pykeen_hyper.pipeline(dataset=dataset, epochs=15, use_tqdm=False)).metrics
    assert metrics["model"] == model
    assert metrics["test"]["mrr"] > max(least, metrics["baseline"]["mrr"] + 0.1)


def test_the_default_never_looks_at_the_name(statements, triples):
    for parts in (statements, triples):
        first, second = (Experiment(dataset=named(name, parts)).recipe for name in ("fb15k237", "wikipeople"))
        assert first == second


def test_the_papers_values(triples, statements):
    hrs = Experiment(preset="paper", model="TransEHRS", dataset=named("fb15k237", triples)).recipe
    assert (hrs.model.options["num_clusters"], hrs.loss.options, hrs.protocol.name) == (120, {"margin": 2}, "default")
    wn11 = Experiment(preset="paper-classification", model="TransHHRS", dataset=named("wn11", triples)).recipe
    assert (wn11.model.options["num_sub_relations"], wn11.loss.options) == (2, {"margin": 5})
    assert wn11.negative_sampler.kind == "bernoulli"
    people = Experiment(preset="paper", dataset=named("wikipeople", statements)).recipe
    assert (people.num_epochs, people.protocol.max_qualifiers) == (500, 2)
    assert not people.model.options  # the model's defaults are the paper's


def test_the_paper_protocol_trains_on_validation_whatever_the_preset(statements):
    experiment = Experiment(
        protocol="paper", **as_splits(statements), evaluator_kwargs={"protocol_kwargs": {"max_qualifiers": 1}}
    )
    assert experiment.splits.training.num_triples == statements[0].num_triples + statements[1].num_triples
    assert experiment.splits.training.statements.counts.max() == 1
    assert experiment.splits.validation is None and experiment.recipe.stopper.kind is None
    assert Experiment(preset="paper", protocol="default", **as_splits(statements)).splits.validation is not None


def test_explicit_arguments_override_the_preset(triples):
    changes = {"epochs": 7, "optimizer": "sgd", "loss": "softplus", "model_kwargs": {"embedding_dim": 6}}
    recipe = Experiment(**as_splits(triples), **changes).recipe
    assert (recipe.num_epochs, recipe.model.options["embedding_dim"]) == (7, 6)
    assert recipe.model.options["initialization"] == "normal"
    assert not recipe.optimizer.options and not recipe.sparse_updates


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_a_recipe_comes_back_from_its_settings(preset, statements):
    experiment = Experiment(preset=preset, **as_splits(statements), optimizer_kwargs={"betas": [0.5, 0.6]})
    assert from_settings(json.loads(json.dumps(experiment.settings))) == experiment.recipe


def test_factories_built_apart_are_refused():
    training, testing = (TriplesFactory.from_labeled_triples(np.array([[head, "r", "b"]])) for head in "ac")
    with pytest.raises(pykeen_hyper.InputError, match="different vocabularies"):
        pykeen_hyper.pipeline(training=training, testing=testing)


def test_test_rows_that_are_trained_on_are_pointed_out(triples, caplog):
    Experiment(training=triples[0], validation=triples[1], testing=triples[0].take(range(7)))
    assert "7 of the testing statements are also trained on" in caplog.text


def test_mirrors_are_kept_together_or_counted(caplog):
    splits = Experiment(training=released.MIRRORED).splits
    assert splits.mirrors.tolist() == [[0, 1, 1]] and "mirror" not in caplog.text
    rows = released.MIRRORED
    given = Experiment(training=rows[3:-2], validation=rows[-2:], testing=rows[:3])
    assert (
        not len(given.splits.mirrors)
        and "1 of the testing statements mirror one that is trained on (33%)" in caplog.text
    )


def test_metrics_count_what_a_given_test_file_leaks():
    rows = released.MIRRORED
    result = pykeen_hyper.pipeline(training=rows[3:], testing=rows[:5], model="DistMult", epochs=1, use_tqdm=False)
    # Rows 3 and 4 are trained on. Row 2 mirrors row 3, and row 4 mirrors row 5.
    assert pykeen_hyper.Run.from_result(result).metrics["leaks"] == {"testing": {"repeated": 2, "mirrored": 2}}


def test_a_whitelist_applies_to_the_model_and_the_baseline_alike(triples):
    usual = as_splits(triples) | {"model": "DistMult", "epochs": 1, "stopper": None, "use_tqdm": False}
    whole = pykeen_hyper.Run.from_result(pykeen_hyper.pipeline(**usual))
    listed = pykeen_hyper.Run.from_result(
        pykeen_hyper.pipeline(**usual, evaluation_relation_whitelist=["born in"])
    ).metrics
    expected = evaluate(whole.predictor, triples[2].new_with_restriction(relations=["born in"]).statements)
    for name in ("test", "baseline"):
        assert listed[name] == pytest.approx(expected[name], rel=1e-5) != whole.metrics[name]
    assert listed["untested_relations"] == ["educated at", "employer", "field of work", "located in"]


@pytest.mark.parametrize(("queries", "epochs"), [(100, 60), (640, 30), (10_000, 15), (500_000, 7), (20_000_000, 3)])
def test_epochs_follow_the_number_of_queries(queries, epochs):
    assert _epochs(queries, 7, 15) == epochs


@pytest.mark.parametrize(("preset", "start", "norm"), [("paper", "uniform", 2), ("paper-classification", "teacher", 1)])
def test_the_paper_presets_take_the_readings_that_validation_favours(preset, start, norm, triples):
    distmult, transh = (
        Experiment(preset=preset, model=model, **as_splits(triples)).recipe.model.options
        for model in ("DistMultHRS", "TransHHRS")
    )
    assert (distmult["initialization"], transh.get("scoring_fct_norm", 2)) == (start, norm)
