"""What needs a GPU. `test_contract.py` checks without one that a step keeps to its device and never waits."""

import json
import math

import pykeen.pipeline
import pytest
import torch
from helpers import MODELS, as_splits, assert_same_weights, build, scorer_of, scores_of

import pykeen_hyper
from pykeen_hyper.engine.checkpoint import Checkpoint
from pykeen_hyper.graph.queries import Examples
from pykeen_hyper.graph.synthetic import campus_rows
from pykeen_hyper.ops import replay

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
every_model = pytest.mark.parametrize("name", MODELS)
both_presets = pytest.mark.parametrize("preset", ["default", "paper"])


@pytest.fixture
def parts(name, statements, triples):
    return statements if name.startswith("Hy") else triples


@pytest.mark.parametrize("name", [*MODELS, "TransE", "TransH", "ComplEx", "RotatE", "TransD"])
def test_scores_gradients_and_ranks_are_the_cpus(name, parts):
    def outcome(device):
        torch.manual_seed(0)
        model, queries = build(name, parts[0]).to(device), Examples.every(parts[2].statements.to(device)).queries
        ids, weights = torch.randperm(model.num_entities)[:50].to(device), torch.randn(len(queries), 50).to(device)
        total = (scorer_of(model).scores(queries, ids) * weights).sum()
        grads = torch.autograd.grad(total, list(model.get_grad_params()), materialize_grads=True)
        results = pykeen_hyper.HyperEvaluator().evaluate(
            model, parts[2].mapped_triples, additional_filter_triples=parts[0].mapped_triples
        )
        return scores_of(model)(queries), grads, results.get_metric("mr")

    torch.testing.assert_close(outcome("cuda"), outcome("cpu"), rtol=2e-3, atol=5e-3, check_device=False)


@every_model
@both_presets
def test_replayed_steps_give_exactly_the_weights_of_plain_ones(name, preset, parts, monkeypatch):
    kind, arguments = MODELS[name]
    settings = {"model": kind, "model_kwargs": arguments, "preset": preset, "training_kwargs": {"batch_size": 64}}
    settings |= {"training_loop_kwargs": {"num_candidates": 8}} if preset == "default" else {}

    def trained():
        return pykeen_hyper.pipeline(**as_splits(parts), **settings, epochs=3, device="cuda", use_tqdm=False)

    monkeypatch.setenv("PYKEEN_HYPER_CUDA_GRAPHS", "1")
    replays, original = [], torch.cuda.CUDAGraph.replay
    monkeypatch.setattr(torch.cuda.CUDAGraph, "replay", lambda graph: replays.append(original(graph)))
    replayed = trained()
    assert replayed.losses[-1] < replayed.losses[0]
    assert bool(replays) == (preset == "paper" or not name.startswith("TransH-L1"))
    monkeypatch.setattr(replay, "_RECORD_AT", math.inf)
    assert_same_weights(replayed.model, trained().model)


@both_presets
@pytest.mark.parametrize("model", ["HyTransformer", "TransEHRS", "DistMultHRS"])
def test_a_run_resumes_exactly_and_answers_as_on_a_cpu(model, preset, cli, tmp_path, monkeypatch):
    facts, run = tmp_path / "facts.csv", tmp_path / "run"
    rows = [row if model == "HyTransformer" else row[:3] for row in campus_rows(100)]
    facts.write_text("".join(",".join(row) + "\n" for row in rows))
    train = ["train", "--train", facts, "--model", model, "--preset", preset, "--protocol", "default", "--epochs", 3]
    train += ["--set", "batch_size=128", "--device", "cuda", "--out"]
    cli(*train, tmp_path / "unbroken")
    save = Checkpoint.save

    def save_and_stop(*arguments):
        save(*arguments)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(Checkpoint, "is_due", lambda _: True)
        patch.setattr(Checkpoint, "save", save_and_stop)
        cli(*train, run, succeeds=False)
    cli(*train, run, "--resume")
    assert_same_weights(pykeen_hyper.load(run).model, pykeen_hyper.load(tmp_path / "unbroken").model)

    def on_both(read, command, *arguments):
        outputs = (cli(command, run, *arguments, "--json", "--device", device).stdout for device in ("cuda", "cpu"))
        on_gpu, on_cpu = (read(json.loads(output)) for output in outputs)
        assert on_gpu == pytest.approx(on_cpu, rel=0.01, abs=0.01)

    on_both(lambda answers: [row["score"] for row in answers], "predict", "person 1", "born in", "?")
    on_both(lambda found: [row["score"] for row in found], "missing", "--top", 5)
    on_both(lambda verdicts: sum(row["probability"] for row in verdicts) / len(verdicts), "classify", facts)
    on_gpu, on_cpu = (pykeen_hyper.load(run, device=device).evaluate() for device in ("cuda", "cpu"))
    assert on_gpu["test"]["mrr"] == pytest.approx(on_cpu["test"]["mrr"], abs=0.01)


@pytest.mark.parametrize(
    "arguments",
    [
        {"negative_sampler": "basic", "negative_sampler_kwargs": {"filtered": True}},
        {"negative_sampler": "bernoulli", "negative_sampler_kwargs": {"filtered": True, "filterer": "python-set"}},
        {"negative_sampler": "bernoulli", "negative_sampler_kwargs": {"num_negs_per_pos": 4}},
        {"negative_sampler": "pseudotyped"},
        {"loss": "crossentropy", "optimizer": "adamax"},
        {"training_loop": "slcwa", "evaluator": "rankbased"},
        {"training_loop": "lcwa", "loss": "crossentropy"},
    ],
    ids=str,
)
@pytest.mark.parametrize("model", ["TransEHRS", "DistMult", "HyTransformer"])
def test_pykeens_pipeline_learns_with_its_own_parts(model, arguments, triples):
    arguments = {"training_loop": "hyper", "evaluator": "hyper", "model": model, "epochs": 4} | arguments
    arguments |= {"model_kwargs": {"initialization": "uniform"}} if model == "TransEHRS" else {}
    result = pykeen.pipeline.pipeline(**as_splits(triples), **arguments, device="cuda", random_seed=0, use_tqdm=False)
    assert result.losses[-1] < result.losses[0]
