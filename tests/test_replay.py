"""Replayed steps without a GPU: a stand-in for CUDA graphs repeats torch's operations on the same memory."""

import contextlib
from functools import cached_property
from unittest import mock

import pytest
import torch
from helpers import MODELS, as_splits, assert_same_weights
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

import pykeen_hyper
from pykeen_hyper.engine.objectives import Objective
from pykeen_hyper.ops.dispatch import torch_only
from pykeen_hyper.ops.replay import Replay

#: What waits for a GPU or copies from the host, and so cannot be recorded
WAITING = {"_local_scalar_dense", "nonzero", "_unique2", "equal", "masked_select", "lift_fresh", "_coalesce"}


def memory_of(value):
    tensors = (x for x in tree_leaves(value) if isinstance(x, torch.Tensor))
    return [part for x in tensors for part in ((x._indices(), x._values()) if x.is_sparse else (x,))]


class Tape(TorchDispatchMode):
    replays = 0

    def __init__(self):
        super().__init__()
        self.calls = []

    def __torch_dispatch__(self, operation, _, arguments=(), options=None):
        assert operation.overloadpacket.__name__ not in WAITING
        self.calls.append((operation, arguments, options or {}, result := operation(*arguments, **options or {})))
        return result

    @torch.no_grad()
    def replay(self):
        Tape.replays += 1
        for operation, arguments, options, result in self.calls:
            for kept, new in zip(memory_of(result), memory_of(operation(*arguments, **options)), strict=True):
                if kept.data_ptr() != new.data_ptr():
                    kept.data.copy_(new)


@contextlib.contextmanager
def recording(tape, *_, **__):
    with torch.random.fork_rng(devices=[]), tape:  # a recording draws nothing until it is replayed
        yield


@pytest.mark.parametrize(
    ("name", "preset"),
    [("HyTransformer", "default"), ("HyTransformer", "paper"), ("DistMult-full", "default"), ("TransH-L2", "paper")],
)
def test_replayed_steps_give_the_weights_of_plain_ones(name, preset, statements, triples, monkeypatch):
    (kind, arguments), parts = MODELS[name], statements if name.startswith("Hy") else triples
    settings = {"model": kind, "model_kwargs": arguments, "preset": preset, "training_kwargs": {"batch_size": 48}}
    settings |= {"training_loop_kwargs": {"num_candidates": 8, "precision": "float32"}} if preset == "default" else {}

    def trained():
        with torch_only():
            return pykeen_hyper.pipeline(**as_splits(parts), **settings, epochs=1, device="cpu", use_tqdm=False).model

    plain, replay = trained(), cached_property(lambda objective: Replay(None) if objective.is_replayable else None)
    replay.__set_name__(Objective, "_replay")
    monkeypatch.setattr(Objective, "_replay", replay)
    monkeypatch.setattr(Tape, "replays", 0)
    monkeypatch.setattr("pykeen_hyper.ops.replay.cuda", mock.MagicMock(CUDAGraph=Tape, graph=recording))
    assert_same_weights(trained(), plain)
    assert Tape.replays > 5
