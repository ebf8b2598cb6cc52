import numpy as np
import pytest
from helpers import as_splits
from pykeen.datasets import EagerDataset
from pykeen.triples import TriplesFactory

import pykeen_hyper
from pykeen_hyper.recipes.experiment import Experiment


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
        assert (
            Experiment(dataset=named("fb15k237", parts)).arguments
            == Experiment(dataset=named("wikipeople", parts)).arguments
        )


def test_the_papers_values(triples, statements):
    hrs = Experiment(preset="paper", model="TransEHRS", dataset=named("fb15k237", triples))
    assert (hrs.arguments["model_kwargs"]["num_clusters"], hrs.arguments["loss_kwargs"], hrs.protocol.name) == (
        120,
        {"margin": 2},
        "default",
    )
    wn11 = Experiment(preset="paper-classification", model="TransHHRS", dataset=named("wn11", triples)).arguments
    assert (wn11["model_kwargs"]["num_sub_relations"], wn11["loss_kwargs"], wn11["negative_sampler"]) == (
        2,
        {"margin": 5},
        "bernoulli",
    )
    people = Experiment(preset="paper", dataset=named("wikipeople", statements))
    assert (people.arguments["training_kwargs"]["num_epochs"], people.protocol.max_qualifiers) == (500, 2)
    assert "model_kwargs" not in people.arguments  # the model's defaults are the paper's


def test_the_paper_protocol_trains_on_validation_whatever_the_preset(statements):
    experiment = Experiment(
        protocol="paper", **as_splits(statements), evaluator_kwargs={"protocol_kwargs": {"max_qualifiers": 1}}
    )
    assert experiment.splits.training.num_triples == statements[0].num_triples + statements[1].num_triples
    assert experiment.splits.training.statements.counts.max() == 1
    assert experiment.splits.validation is None and "stopper" not in experiment.arguments
    assert Experiment(preset="paper", protocol="default", **as_splits(statements)).splits.validation is not None


def test_explicit_arguments_override_the_preset(triples):
    arguments = Experiment(
        **as_splits(triples), epochs=7, optimizer="sgd", loss="softplus", model_kwargs={"embedding_dim": 6}
    ).arguments
    assert (arguments["training_kwargs"]["num_epochs"], arguments["model_kwargs"]["embedding_dim"]) == (7, 6)
    assert arguments["model_kwargs"]["initialization"] == "normal"
    assert "optimizer_kwargs" not in arguments and "sparse_updates" not in arguments["training_loop_kwargs"]


def test_factories_built_apart_are_refused():
    training, testing = (TriplesFactory.from_labeled_triples(np.array([[head, "r", "b"]])) for head in "ac")
    with pytest.raises(pykeen_hyper.InputError, match="different vocabularies"):
        pykeen_hyper.pipeline(training=training, testing=testing)


def test_test_rows_that_are_trained_on_are_pointed_out(triples, caplog):
    Experiment(training=triples[0], validation=triples[1], testing=triples[0].take(range(7)))
    assert "7 of the testing statements are also trained on" in caplog.text
