"""A run that starts from an earlier one keeps that run's facts, and learns most of the new ones."""

import numpy as np
import pytest
from helpers import assert_same_weights, rows_of

import pykeen_hyper
from pykeen_hyper import InputError, Run
from pykeen_hyper.recipes.experiment import Experiment

_DRAWS = np.random.default_rng(0).integers([100, 4, 10], size=(1500, 3))
FACTS = list(dict.fromkeys((f"e{h}", f"r{r}", f"e{(h // 10 + r + 1) % 10 * 10 + t}") for h, r, t in _DRAWS))
OLD, NEW = FACTS[:1000], FACTS[1000:1200]
QUICK = {"epochs": 4, "use_tqdm": False}


@pytest.fixture(scope="module")
def earlier():
    small = {"embedding_dim": 16, "teacher_epochs": 1}
    return Run.from_result(pykeen_hyper.pipeline(training=OLD, model_kwargs=small, **QUICK))


def parts_of(run):
    return {name: set(map(tuple, rows_of(part))) for name, part in run.splits.named().items()}


@pytest.mark.parametrize("given", [NEW, OLD + NEW], ids=["additions", "whole graph"])
def test_old_facts_keep_their_part_and_a_tenth_of_the_new_is_held_out_for_each(given, earlier):
    before, after = parts_of(earlier), parts_of(Experiment(training=given, init_from=earlier))
    assert {name: part & set(OLD) for name, part in after.items()} == before
    new = {name: len(part & set(NEW)) for name, part in after.items()}
    assert new == {"training": 160, "validation": 20, "testing": 20}


def test_a_new_version_of_the_graph_may_delete_facts(earlier, caplog):
    later = Experiment(training=OLD[30:] + NEW, init_from=earlier)
    assert set.union(*parts_of(later).values()) == set(OLD[30:] + NEW)
    assert "the 30 statements it lacks are dropped" in caplog.text


def test_the_mirror_of_an_old_fact_goes_to_that_facts_part(earlier):
    before = parts_of(earlier)
    after = parts_of(Experiment(training=[(t, f"inverse of {r}", h) for h, r, t in OLD], init_from=earlier))
    for name, part in before.items():
        assert after[name] == part | {(t, f"inverse of {r}", h) for h, r, t in part}


def test_another_graph_or_model_is_refused(earlier):
    with pytest.raises(InputError, match="another graph"):
        Experiment(training=[("x", "y", "z")], init_from=earlier)
    with pytest.raises(InputError, match="is a DistMultHRS"):
        Experiment(training=NEW, init_from=earlier, model="TransEHRS")


def test_the_rate_follows_the_share_of_new_facts(earlier):
    usual = earlier.settings["optimizer_kwargs"]["lr"]
    rates = [Experiment(training=rows, init_from=earlier).recipe.optimizer.options["lr"] for rows in (OLD, NEW)]
    assert rates == pytest.approx([usual / 10, usual * 160 / 960], rel=1e-3)


def test_training_that_does_harm_is_not_kept(earlier, caplog):
    later = pykeen_hyper.pipeline(
        training=OLD, init_from=earlier, optimizer="sgd", optimizer_kwargs={"lr": 1.0, "maximize": True}, **QUICK
    )
    assert_same_weights(later.model, earlier.model)
    assert "the earlier run's weights" in caplog.text


def test_vectors_of_another_size_are_refused(earlier):
    with pytest.raises(InputError, match="settings that shape the model"):
        pykeen_hyper.pipeline(training=NEW, init_from=earlier, model_kwargs={"embedding_dim": 32}, **QUICK)
