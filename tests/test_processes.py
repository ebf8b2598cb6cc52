"""Real processes: killed, interrupted, and several at once."""

import json
import os
import signal
import subprocess
import sys
import time

import psutil
import pytest

pytestmark = pytest.mark.skipif(os.name != "posix", reason="sends POSIX signals")

OPTIONS = ["train", "--dataset", "syntheticstatements", "--epochs", "16", "--device", "cpu"]
OPTIONS += ["--set", "embedding_dim=32", "--set", "hidden_dim=32", "--set", "batch_size=256"]
# With no dropout, two processes take the same steps as one, up to rounding.
OPTIONS += ["--set", "entity_dropout=0", "--set", "input_dropout=0", "--set", "rare_dropout=null"]
OPTIONS += ["--set", "precision=float32"]
ALONE = [sys.executable, "-m", "pykeen_hyper"]
TOGETHER = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", "2", "--rdzv-backend", "c10d"]
TOGETHER += ["--rdzv-endpoint", "127.0.0.1:0", "--local-addr", "127.0.0.1", "-m", "pykeen_hyper"]


def start(launcher, folder, *more):
    environment = os.environ | {
        "OMP_NUM_THREADS": "1",
        "GLOO_SOCKET_IFNAME": "lo" if sys.platform == "linux" else "lo0",
    }
    command = [*launcher, *OPTIONS, "--out", folder, *more]
    return subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)


def finish(process, folder):
    output = process.communicate(timeout=200)[0]
    assert process.returncode == 0, output
    return (folder / "weights.safetensors").read_bytes(), json.loads((folder / "metrics.json").read_text())["test"]


def await_checkpoint(process, folder):
    deadline = time.monotonic() + 200
    while not (folder / "checkpoint" / "state.safetensors").exists():
        assert process.poll() is None and time.monotonic() < deadline
        time.sleep(0.01)


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    folder = tmp_path_factory.mktemp("unbroken")
    return finish(start(ALONE, folder), folder)


@pytest.mark.parametrize("ending", ["SIGKILL", "SIGINT"])
def test_resuming_after_a_signal(ending, unbroken, tmp_path, cli):
    process = start(ALONE, tmp_path)
    await_checkpoint(process, tmp_path)
    process.send_signal(getattr(signal, ending))
    assert "Traceback" not in process.communicate(timeout=60)[0] and process.returncode != 0
    assert "--resume" in cli("report", tmp_path, succeeds=False).stderr
    assert "--resume" in cli(*OPTIONS, "--out", tmp_path, succeeds=False).stderr
    assert "different" in cli(*OPTIONS, "--out", tmp_path, "--resume", "--seed", 1, succeeds=False).stderr
    assert finish(start(ALONE, tmp_path, "--resume"), tmp_path) == unbroken


def test_two_processes_match_one_and_resume_when_one_dies(unbroken, tmp_path):
    together = finish(start(TOGETHER, tmp_path / "a"), tmp_path / "a")
    assert together[1]["mrr"] == pytest.approx(unbroken[1]["mrr"], abs=0.01)

    process = start(TOGETHER, tmp_path / "b")
    await_checkpoint(process, tmp_path / "b")
    workers = psutil.Process(process.pid).children()
    workers[-1].kill()
    process.communicate(timeout=60)
    assert process.returncode != 0 and not any(worker.is_running() for worker in workers)
    assert not (tmp_path / "b" / "run.json").exists()
    assert finish(start(TOGETHER, tmp_path / "b", "--resume"), tmp_path / "b") == together
