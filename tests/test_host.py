"""The machine and the process that the library runs in."""

import ctypes
import importlib
import random
import subprocess
import sys
from pathlib import Path
from unittest import mock

import numba
import numpy as np
import psutil
import pytest
import torch
from helpers import SMALL_HRS, SMALL_TRANSFORMER, as_splits, build, scores_of
from torch.overrides import TorchFunctionMode

import pykeen_hyper
from pykeen_hyper import HyperTrainingLoop, InputError
from pykeen_hyper.cli.process import compiling_evidence
from pykeen_hyper.engine import memory, precision
from pykeen_hyper.engine.ranking import rank, summarise
from pykeen_hyper.engine.scoring import Ranker
from pykeen_hyper.graph.queries import Examples
from pykeen_hyper.kernels.compiling import kernel
from pykeen_hyper.ops.dispatch import torch_only
from pykeen_hyper.recipes.experiment import Experiment

RUN = Path(__file__).parent / "fixtures" / "format-1" / "hrs"
CPU = torch.device("cpu")


def use_the_library(factory):
    pykeen_hyper.load(RUN).predict("person 1", "born in", None)
    model = pykeen_hyper.DistMultHRS(triples_factory=factory, loss="crossentropy", **SMALL_HRS)
    HyperTrainingLoop(model=model, triples_factory=factory).train(factory, 2, use_tqdm=False)


def test_the_hosts_random_numbers_go_on(triples):
    def state():
        return random.getstate(), np.random.get_state()[1].tolist(), torch.initial_seed()

    before = state()
    use_the_library(triples[0])
    assert state() == before


@pytest.mark.skipif(sys.platform != "linux", reason="needs glibc")
def test_only_the_command_line_tunes_the_allocator(triples, cli, monkeypatch):
    monkeypatch.setattr(ctypes.CDLL, "mallopt", mallopt := mock.Mock(), raising=False)
    use_the_library(triples[0])
    assert not mallopt.called
    cli("predict", RUN, "person 1", "born in", "?")
    assert mallopt.call_count == 2


@pytest.mark.parametrize(
    ("membership", "groups", "room"),
    [
        ("0::/job/step", {"job/step": ("max", "anon 10"), "job": ("900", "anon 300\nfile 500")}, [600]),
        ("0::/job/step", {"job/step": ("500", "anon 10"), "job": ("900", "anon 800")}, [490, 100]),
        ("0::/not/mounted", {"": ("700", "anon 100")}, [600]),
        ("5:cpu:/other\n4:memory:/job/step\n0::/", {"memory/job": ("900", "rss 5\ntotal_rss 200")}, [700]),
        ("0::/", {}, []),
    ],
)
def test_the_limits_of_control_groups(membership, groups, room, tmp_path):
    (tmp_path / "proc/self").mkdir(parents=True)
    (tmp_path / "proc/self/cgroup").write_text(membership)
    for name, (limit, statistics) in groups.items():
        (folder := tmp_path / "sys/fs/cgroup" / name).mkdir(parents=True, exist_ok=True)
        (folder / ("memory.limit_in_bytes" if name.startswith("memory") else "memory.max")).write_text(limit + "\n")
        (folder / "memory.stat").write_text(statistics + "\n")
    assert list(memory.cgroup_room(tmp_path)) == room


def test_the_tightest_limit_refuses_a_job(triples, monkeypatch):
    monkeypatch.setattr(memory, "cgroup_room", lambda: [10**12, 1000])
    with pytest.raises(InputError, match=r"0\.0 GB are free"):
        Experiment(**as_splits(triples), device="cpu")


def test_kernels_are_cached_where_the_install_and_the_home_are_read_only(tmp_path, monkeypatch):
    (source := tmp_path / "doubling.py").write_text("def double(x):\n    return 2 * x\n")
    (blocked := tmp_path / "__pycache__").touch()  # no folder can be made there, even by root
    for name in ("HOME", "XDG_CACHE_HOME"):
        monkeypatch.setenv(name, str(blocked))
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    monkeypatch.syspath_prepend(source.parent)
    double = importlib.import_module(source.stem).double

    def cache_hits(home):
        monkeypatch.setattr("pykeen.constants.PYKEEN_HOME", home)
        compiled = kernel(double)
        assert compiled(21) == 42 and numba.config.CACHE_DIR == ""
        return sum(compiled.stats.cache_hits.values())

    assert [cache_hits(home) for home in (tmp_path, tmp_path, blocked, blocked)] == [0, 1, 0, 0]


@pytest.mark.parametrize(("seconds", "chosen"), [(0.5, torch.bfloat16), (0.9, torch.float32), (1.5, torch.float32)])
def test_the_number_type_is_measured_once_for_a_machine(seconds, chosen, tmp_path, monkeypatch):
    monkeypatch.setattr(precision, "RECORDS", tmp_path)
    monkeypatch.setattr(precision, "_recorded_gain", precision._recorded_gain.__wrapped__)  # as in a new process
    times = {torch.float32: 1.0, torch.bfloat16: seconds}
    monkeypatch.setattr(precision, "_seconds", times.get)
    assert precision.fastest_dtype(CPU) == chosen
    times[torch.bfloat16] = 0.5 / seconds**2
    assert precision.fastest_dtype(CPU) == chosen


class Copied(torch.Tensor):
    """What `cpu()` gave, and all that follows from it."""


class WithoutFloat64(TorchFunctionMode):
    """Apple's GPUs have no float64, so a tensor may take that type only after it was copied to the CPU."""

    def __torch_function__(self, function, types, arguments=(), options=None):
        result = function(*arguments, **(options or {}))
        assert type(result) is not torch.Tensor or result.dtype != torch.float64 or function is torch.Tensor.cpu
        return result.as_subclass(Copied) if function is torch.Tensor.cpu and not result.is_floating_point() else result


@pytest.mark.parametrize(("model", "options"), [("DistMultHRS", SMALL_HRS), ("HyTransformer", SMALL_TRANSFORMER)])
def test_no_float64_reaches_the_device(model, options, statements, triples):
    parts = statements if model == "HyTransformer" else triples
    experiment = Experiment(**as_splits(parts), model=model, model_kwargs=options, epochs=1, use_tqdm=False)
    ranker = Ranker.of(scores_of(build("DistMult", triples[0])))
    with torch_only(), WithoutFloat64():
        experiment.run()
        summarise(rank(ranker, Examples.every(triples[2].statements), None).realistic)
        with pytest.raises(AssertionError):
            torch.ones(1).double()


def test_every_kernel_loads_where_numba_finds_no_place_for_its_cache():
    script = (
        "import numba.core.caching, pykeen_hyper.kernels as kernels\n"
        "def refuse(*_): raise RuntimeError('no locator available')\n"
        "numba.core.caching.Cache.__init__ = refuse\n"
        "[getattr(kernels, name) for name in kernels.__all__]"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def test_pykeens_deferred_imports_wait_and_then_work():
    script = """
import builtins, sys
import numpy as np
from pykeen_hyper.cli.imports import deferred_imports

usual = builtins.__import__
with deferred_imports():
    import pykeen_hyper.runs.folder
assert builtins.__import__ is usual and not {"scipy.stats", "sklearn"} & set(sys.modules)

from pykeen.metrics.classification import AreaUnderTheReceiverOperatingCharacteristicCurve
from pykeen.metrics.ranking import MedianAbsoluteDeviation
from pykeen.models.baseline.utils import sklearn_normalize
from pykeen.pipeline.api import scipy

assert round(MedianAbsoluteDeviation()(np.array([1.0, 2.0, 4.0])), 3) == 1.483
assert AreaUnderTheReceiverOperatingCharacteristicCurve()(np.array([0, 1, 1]), np.array([0.2, 0.1, 0.3])) == 0.5
assert sklearn_normalize([[3.0, 4.0]]).tolist() == [[0.6, 0.8]] and scipy.stats.norm.cdf(0) == 0.5
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_the_process_that_compiles_ahead_starts_only_when_needed_and_ends_with_the_command(monkeypatch):
    def helpers():
        return [child for child in psutil.Process().children() if "pykeen_hyper.evidence.compile" in child.cmdline()]

    monkeypatch.setattr("os.cpu_count", lambda: 2)
    for is_compiled, expected in ((True, 0), (False, 1)):
        monkeypatch.setattr("pykeen_hyper.kernels.shortlist.is_compiled", lambda answer=is_compiled: answer)
        with pytest.raises(KeyboardInterrupt), compiling_evidence():
            started = helpers()
            raise KeyboardInterrupt
        assert len(started) == expected and not any(child.is_running() for child in started)
