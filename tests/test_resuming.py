"""A resumed run takes its stored recipe, whichever release stored it."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
import released
import torch
from helpers import SMALL_TRANSFORMER, as_splits, assert_same_weights

import pykeen_hyper
from pykeen_hyper import InputError
from pykeen_hyper.engine.checkpoint import Checkpoint
from pykeen_hyper.recipes import presets

FIXTURES = Path(__file__).parent / "fixtures"
RELEASED = FIXTURES / "checkpoint-1" / "0.2.0"
RESULTS = json.loads((RELEASED / "results.json").read_text())


@pytest.fixture
def interrupted(monkeypatch):
    """Call a function, and interrupt it after its first checkpoint."""
    save = Checkpoint.save

    def save_and_stop(*arguments):
        save(*arguments)
        raise KeyboardInterrupt

    def call(function, *arguments, **options):
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(Checkpoint, "save", save_and_stop)
            function(*arguments, **options)

    return call


@pytest.mark.parametrize("name", RESULTS)
def test_a_released_checkpoint_reaches_that_releases_result(name, interrupted, tmp_path):
    folder = shutil.copytree(RELEASED / name, tmp_path / "run")
    with pytest.raises(InputError, match=r"different .*optimizer.*\.lr"):
        released.train(name, folder, FIXTURES, optimizer_kwargs={"lr": 0.5})
    interrupted(released.train, name, folder, FIXTURES)  # which leaves a checkpoint in today's format
    losses, mrr = released.train(name, folder, FIXTURES)
    assert losses == pytest.approx(RESULTS[name]["losses"], rel=1e-4)
    assert mrr == pytest.approx(RESULTS[name]["mrr"], abs=0.01)


def test_the_stored_recipe_and_precision_outlast_the_preset_and_the_hardware(
    statements, interrupted, tmp_path, monkeypatch, caplog
):
    data = as_splits(statements) | {"use_tqdm": False}
    first = {"model_kwargs": SMALL_TRANSFORMER, "epochs": 2, "random_seed": 3}
    monkeypatch.setattr("pykeen_hyper.engine.choice.fastest_dtype", lambda _: torch.bfloat16)
    unbroken = pykeen_hyper.train(tmp_path / "a", **data, **first)
    assert unbroken.settings["training_loop_kwargs"]["precision"] == "bfloat16"
    interrupted(pykeen_hyper.train, tmp_path / "b", **data, **first)

    usual = presets.default_recipe
    monkeypatch.setattr(presets, "default_recipe", lambda *arguments: replace(usual(*arguments), batch_size=7))
    monkeypatch.setattr("pykeen_hyper.engine.choice.fastest_dtype", lambda _: torch.float32)
    moved = (tmp_path / "b").rename(tmp_path / "c")
    for _ in ("interrupted", "finished"):
        with pytest.raises(InputError, match=r"different model_kwargs\.hidden_dim, so"):
            pykeen_hyper.train(moved, resume=True, **data, model_kwargs={"hidden_dim": 8})
        with pytest.raises(InputError, match=r"different data\.testing, so"):
            pykeen_hyper.train(moved, resume=True, **data | {"testing": statements[1]})
        assert "had already finished" not in caplog.text
        resumed = pykeen_hyper.train(moved, resume=True, **data)
        assert_same_weights(resumed.model, unbroken.model)
        assert resumed.settings == unbroken.settings
    assert "had already finished" in caplog.text
