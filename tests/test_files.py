"""No command loses a file, and no label harms a terminal or a table."""

import errno
import io
import json
import os
import shutil
import subprocess
import sys
import threading
import tracemalloc
import unicodedata
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import safetensors.torch
import torch
from click.testing import CliRunner

import pykeen_hyper
from pykeen_hyper import InputError, StatementFactory, load, save
from pykeen_hyper.cli import main
from pykeen_hyper.files import replacing, writing
from pykeen_hyper.runs import export, storage

FIXTURES = Path(__file__).parent / "fixtures"
ODD = ["a\rb", "c\x1b[31md", "e\x9b1mf", "g\u202eh", "i\tj\nk", '"東京" é']
ROWS = [[f"e{i}", f"r{i % 2}", f"e{(i * i + j) % 20}"] for i in range(20) for j in range(3)]
QUICK = {"epochs": 1, "use_tqdm": False, "model": "DistMultHRS", "model_kwargs": {"teacher_epochs": 1}}


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(FIXTURES / "format-1" / "hrs", tmp_path / "run")


@pytest.fixture
def facts(tmp_path):
    (path := tmp_path / "mine" / "facts.tsv").parent.mkdir()
    path.write_text("".join("\t".join(row) + "\n" for row in ROWS))
    return path


@pytest.fixture(scope="module")
def odd(tmp_path_factory):
    folder = tmp_path_factory.mktemp("odd")
    rows = [[label, ODD[1] + ODD[5], f"e{i}"] for label in ODD for i in range(8)]
    pykeen_hyper.train(folder, training=ROWS + rows, **QUICK)
    return folder


@pytest.fixture
def full_disk():
    """Files cannot grow past 1,000 bytes, which fails in the same way."""
    resource = pytest.importorskip("resource")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)

    def call(function, *arguments, **options):
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
        try:
            return function(*arguments, **options)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)

    return call


def test_two_writers_of_one_file_do_not_mix(tmp_path):
    with replacing(tmp_path / "a") as first, replacing(tmp_path / "a") as second:
        first.write("first")
        second.write("the second")
    assert contents(tmp_path) == {Path("a"): b"first"}


def test_a_replaced_file_keeps_its_mode_and_its_links(tmp_path):
    (tmp_path / "private").touch(0o600)
    (tmp_path / "link").symlink_to("private")
    (tmp_path / "usual").touch()
    for name in ("link", "new"):
        with writing(tmp_path / name) as partial:
            safetensors.torch.save_file({"a": torch.ones(1)}, partial)
    assert (tmp_path / "private").stat().st_mode & 0o777 == 0o600
    assert (tmp_path / "private").read_bytes() == (tmp_path / "new").read_bytes()
    assert (tmp_path / "new").stat().st_mode == (tmp_path / "usual").stat().st_mode


def test_a_pipe_is_not_replaced(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(InputError, match="not a regular file"), replacing(tmp_path / "pipe"):
        pass


def test_a_full_disk_gets_a_message_and_changes_nothing(folder, cli, full_disk):
    before, run = contents(folder), load(folder)
    with pytest.raises(OSError, match=f"Could not write {folder}: File too large") as caught:
        full_disk(save, run, folder, overwrite=True)
    assert caught.value.errno == errno.EFBIG
    assert full_disk(cli, "export", folder, succeeds=False).stderr.startswith("Error: Could not write")
    assert contents(folder) == before


@pytest.mark.parametrize("link", [None, Path.symlink_to, Path.hardlink_to])
def test_no_command_replaces_its_input(facts, link, tmp_path, cli):
    before, source = contents(facts.parent), tmp_path / "link.tsv" if link else facts
    if link:
        link(source, facts)
    for command in (["train", "--train", source, "--out", facts.parent], ["convert", source, "--out", facts]):
        assert "would replace the input" in cli(*command, "--overwrite", succeeds=False).stderr
    assert contents(facts.parent) == before


def test_no_function_replaces_its_input(facts, folder):
    factory, before = StatementFactory.from_path(facts), contents(facts.parents[1])
    for call in (
        lambda: factory.to_json_lines(facts),
        lambda: pykeen_hyper.train(facts.parent, training=factory, overwrite=True, **QUICK),
        lambda: pykeen_hyper.train(folder, training=facts, init_from=folder, overwrite=True),
        lambda: save(pykeen_hyper.pipeline(training=facts, **QUICK), facts.parent, overwrite=True),
    ):
        with pytest.raises(InputError, match="would replace the input"):
            call()
    assert contents(facts.parents[1]) == before


@pytest.mark.parametrize("name", ["entities.npz", "relations.tsv", "hierarchy.tsv", "report.html"])
def test_a_users_file_is_replaced_only_when_asked(folder, name, tmp_path, cli):
    (out := tmp_path / "out").mkdir()
    (out / name).write_text("mine")
    command = ["report", folder, "--out", out / name] if name == "report.html" else ["export", folder, "--out", out]
    assert "--overwrite" in cli(*command, succeeds=False).stderr
    assert contents(out) == {Path(name): b"mine"}
    cli(*command, "--overwrite")
    assert (out / name).read_bytes() != b"mine"


@pytest.mark.parametrize("name", ["run.json", "facts.tsv", "checkpoint/state.safetensors", "../link"])
def test_a_report_never_replaces_a_file_of_the_run(folder, name):
    (folder / "../link").symlink_to(folder / "metrics.json")
    with pytest.raises(InputError, match="belongs to the run"):
        load(folder).report(folder / name, overwrite=True)


@pytest.mark.parametrize("plain", [False, True])
def test_a_report_and_an_export_replace_those_of_another_run(folder, odd, plain, cli):
    cli("report", odd, "--out", folder / "report.html")
    cli("export", odd, "--out", folder / "export")
    for path in folder.glob("export/*.npz") if plain else ():  # as version 0.2.0 wrote them
        np.savez(path, **{name: np.load(path)[name] for name in ("labels", "vectors")})
    before = contents(folder)
    cli("report", folder)
    cli("export", folder)
    assert sum(content != before[path] for path, content in contents(folder).items()) == 6


def test_an_edited_table_is_kept(folder):
    run = load(folder)
    table = run.export(folder / "export")[1]
    table.write_text(table.read_text().replace("\t0.", "\t1.", 1))
    with pytest.raises(InputError, match=r"entities\.tsv exists"):
        run.export(folder / "export")


def test_a_folder_has_one_writer_until_that_is_killed(folder, facts):
    run, before = load(folder), contents(folder)
    script = "import filelock, sys; lock = filelock.FileLock(sys.argv[1]); lock.acquire(); print(flush=True); input()"
    command = [sys.executable, "-c", script, folder / ".pykeen-hyper.lock"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        holder.stdout.readline()
        with pytest.raises(InputError, match="Another process"):
            pykeen_hyper.train(folder, training=facts, overwrite=True, **QUICK)
        with pytest.raises(InputError, match="Another process"):
            save(run, folder, overwrite=True)
        assert load(folder).metrics == run.metrics
        holder.kill()
    (folder / ".pykeen-hyper-partial-x").mkdir()
    save(run, folder, overwrite=True)
    assert {Path(path.name) for path in folder.iterdir()} >= set(before)
    assert not list(folder.glob(".*"))


def test_training_holds_the_lock_from_its_start(tmp_path):
    refused = []

    def second():
        with pytest.raises(InputError, match="Another process"):
            pykeen_hyper.train(tmp_path, training=ROWS, overwrite=True, **QUICK)
        refused.append(True)

    def rows():
        (thread := threading.Thread(target=second)).start()
        thread.join()
        yield from ROWS

    pykeen_hyper.train(tmp_path, training=rows(), **QUICK)
    assert refused


def test_a_refused_training_leaves_no_folder(tmp_path):
    with pytest.raises(InputError):
        pykeen_hyper.train(tmp_path / "a" / "b", training=[["a", "r"]])
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("moment", range(7))
def test_a_load_during_a_save_gets_one_whole_run(folder, odd, moment, monkeypatch):
    other, opened, calls = replace(load(odd), metrics={"other": True}), storage._open, []

    def interrupted(*arguments):
        calls.append(None)
        if len(calls) == moment + 1:
            save(other, folder, overwrite=True)
        return opened(*arguments)

    monkeypatch.setattr(storage, "_open", interrupted)
    run = load(folder)
    assert run.metrics == other.metrics and run.splits.training == other.splits.training


def test_one_long_label_takes_neither_disk_nor_memory(tmp_path, monkeypatch):
    labels, vectors = [*map(str, range(1000)), "é" * 20_000], np.ones((1001, 2), np.float32)
    tracemalloc.start()
    export._write_npz(tmp_path / "a.npz", labels, vectors)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20e6 and (tmp_path / "a.npz").stat().st_size < 1e6  # padded, it is 80e6
    assert np.load(tmp_path / "a.npz")["labels"].tolist() == labels
    monkeypatch.setattr(export, "_PADDED_BYTES", 10**6)
    export._write_npz(tmp_path / "a.npz", labels, vectors)
    stored = np.load(tmp_path / "a.npz")
    assert "labels" not in stored and json.loads(stored["labels_json"].item()) == labels


def assert_harmless(text):
    assert not [mark for mark in text if unicodedata.category(mark) in ("Cc", "Cf") and mark not in "\t\n"]


def test_labels_break_no_table(odd, tmp_path, cli):
    printed = cli("predict", odd, "e1", "r0", "?", "--top", 99).stdout_bytes.decode()
    exported = load(odd).export(tmp_path)[1].read_bytes().decode()
    for text in (printed, exported):
        assert_harmless(text)
        labels = pd.read_csv(io.StringIO(text), sep="\t").iloc[:, 0].tolist()
        assert len(labels) == len(text.splitlines()) - 1 == 20 + len(ODD)
        assert {r"a\rb", r"c\u001b[31md", r"i\tj\nk", '"東京" é'} <= set(labels)
    assert set(ODD) <= set(np.load(tmp_path / "entities.npz")["labels"].tolist())


@pytest.mark.parametrize("charset", ["utf-8", "cp1252"])
def test_every_command_prints_any_label(odd, charset, tmp_path):
    def printed(*arguments, code=0):
        result = CliRunner(charset).invoke(main, list(map(str, arguments)), catch_exceptions=False, color=True)
        assert result.exit_code == code, result.output
        assert_harmless(result.output_bytes.decode("utf-8" if arguments[0] == "convert" else charset))
        return result.stdout

    file = tmp_path / "a\x1b[31m.jsonl"
    load(odd).splits.training.to_json_lines(file)
    for command in (["evaluate", odd], ["missing", odd], ["classify", odd, file], ["inspect", file], ["convert", file]):
        printed(*command)
    printed("neighbours", odd, "e1", "--top", 99)
    printed("predict", odd, "--file", file)
    file.write_text("{")
    printed("inspect", file, code=1)
    answers = json.loads(printed("predict", odd, "e1", "r0", "?", "--top", 99, "--json"))
    assert set(ODD) <= {answer["entity"] for answer in answers}
    assert ODD[1] + ODD[5] in json.loads(printed("evaluate", odd, "--json"))["by_relation"]


def test_notes_are_harmless_too(tmp_path):
    (file := tmp_path / "a\x1b[31m東.tsv").write_text("a\tr\tb\n" * 2)
    command = [sys.executable, "-m", "pykeen_hyper", "inspect", file]
    result = subprocess.run(command, capture_output=True, env=os.environ | {"PYTHONIOENCODING": "cp1252"}, check=True)
    assert rb"a\u001b[31m\u6771.tsv" in result.stdout and b"\x1b" not in result.stderr
    assert b"duplicate" in result.stdout + result.stderr
