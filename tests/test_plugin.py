import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import pytest
from helpers import SMALL_HRS, SMALL_TRANSFORMER, as_splits
from pykeen.hpo import hpo_pipeline
from pykeen.pipeline import pipeline, pipeline_from_config

from pykeen_hyper import InputError

RESOLVE = """
import importlib, sys
importlib.import_module(sys.argv[1])
import pykeen.pipeline
assert not {"numba", "pyoxigraph", "matplotlib", "jinja2"} & set(sys.modules)
ours = {name for name in sys.modules if name.startswith("pykeen_hyper.")}
assert "hyper" in sys.argv[1] or ours == {"pykeen_hyper.bridge", "pykeen_hyper.bridge.plugin"}
for package, resolver, name in [
    ("models", "model", "TransE-HRS"), ("models", "model", "HyTransformer"), ("nn", "interaction", "hrs"),
    ("datasets", "dataset", "wd50k"), ("training", "training_loop", "hyper"), ("evaluation", "evaluator", "hyper"),
]:
    assert getattr(getattr(pykeen, package), resolver + "_resolver").lookup(name).__module__.startswith("pykeen_hyper")
"""


def test_names_resolve_whichever_module_is_imported_first():
    firsts = [f"pykeen.{name}" for name in ("models", "nn", "training", "evaluation", "datasets", "cli")]
    firsts += [f"pykeen_hyper.{name}" for name in ("bridge.hrs", "bridge.datasets")]

    def run(first):
        done = subprocess.run([sys.executable, "-c", RESOLVE, first], capture_output=True, text=True, timeout=200)
        return done.stderr if done.returncode or "could not load" in done.stderr else ""

    with ThreadPoolExecutor(2) as pool:
        assert dict(zip(firsts, pool.map(run, firsts), strict=True)) == dict.fromkeys(firsts, "")


def test_stock_pykeen_trains_hrs_at_least_as_well_as_its_base():
    ours, theirs = (
        pipeline(model=name, dataset="umls", random_seed=0, use_tqdm=False) for name in ("TransEHRS", "TransE")
    )
    assert ours.get_metric("mrr") > theirs.get_metric("mrr")


@pytest.mark.parametrize("loss", ["crossentropy", "bcewithlogits", None])
def test_from_a_config(loss):
    settings = {
        "model": "HyTransformer",
        "model_kwargs": SMALL_TRANSFORMER,
        "loss": loss,
        "training_loop": "hyper",
        "evaluator": "hyper",
    }
    result = pipeline_from_config(
        {"metadata": {}, "pipeline": {"dataset": "syntheticstatements", "epochs": 2, **settings}}
    )
    assert result.training.has_qualifiers and result.losses[1] < result.losses[0]


@pytest.mark.parametrize(("model", "arguments"), [("TransHHRS", SMALL_HRS), ("HyTransformer", SMALL_TRANSFORMER)])
def test_a_trial_of_a_search_gives_what_its_settings_give(model, arguments, statements, triples):
    parts = as_splits(statements if model == "HyTransformer" else triples)
    fixed = parts | {
        "model": model,
        "loss": "crossentropy",
        "training_loop": "hyper",
        "evaluator": "hyper",
        "epochs": 1,
    }
    ranges = {"embedding_dim": {"type": "categorical", "choices": [4, 8]}}
    arguments = {name: value for name, value in arguments.items() if name not in ranges}
    with mock.patch("pykeen.pipeline.api.random_non_negative_int", return_value=5):  # a trial's seed
        search = hpo_pipeline(**fixed, model_kwargs=arguments, model_kwargs_ranges=ranges, n_trials=1, metric="mrr")
    (trial,) = search.study.trials
    drawn = {"model_kwargs": arguments}
    for key, value in trial.params.items():
        part, name = key.split(".")
        drawn.setdefault(f"{part}_kwargs", {})[name] = value
    assert drawn["model_kwargs"]["embedding_dim"] in (4, 8)
    assert trial.value == pipeline(**fixed, **drawn, random_seed=5, use_testing_data=False).get_metric("mrr")


@pytest.mark.parametrize(
    ("arguments", "fix"),
    [
        ({"model": "HyTransformer"}, 'training_loop="hyper"'),
        ({"model": "HyTransformer", "training_loop": "lcwa"}, 'training_loop="hyper"'),
        ({"model": "HyTransformer", "training_loop": "hyper"}, 'evaluator="hyper"'),
        (
            {"model": "HyTransformer", "training_loop": "hyper", "evaluator": "classification", "epochs": 1},
            'evaluator="hyper"',
        ),
        (
            {"model": "HyTransformer", "training_loop": "hyper", "evaluator": "hyper", "negative_sampler": "basic"},
            "negative_sampler",
        ),
        ({"model": "TransE"}, "without_qualifiers"),
        ({"model": "TransE", "training_loop": "hyper", "evaluator": "hyper"}, "without_qualifiers"),
        ({"model": "TransEHRS"}, "without_qualifiers"),
    ],
)
def test_no_path_drops_qualifiers_silently(arguments, fix, statements):
    with pytest.raises(InputError, match=fix):
        pipeline(**as_splits(statements), **arguments)


@pytest.mark.parametrize("loop", ["slcwa", "lcwa"])
def test_hy_transformer_takes_plain_triples_through_pykeens_own_loops(loop, triples):
    result = pipeline(
        **as_splits(triples),
        model="HyTransformer",
        model_kwargs=SMALL_TRANSFORMER,
        training_loop=loop,
        epochs=3,
        random_seed=0,
    )
    assert result.losses[-1] < result.losses[0]
