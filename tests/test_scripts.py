"""The scripts beside the package keep up with it."""

import importlib
import runpy
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


def test_the_reference_pages_match_the_source():
    for path, text in runpy.run_path(ROOT / "scripts" / "write_reference.py")["pages"]().items():
        assert path.read_text(encoding="utf-8") == text, "Run python scripts/write_reference.py"


@pytest.mark.parametrize("name", [path.stem for path in sorted((ROOT / "benchmarks").glob("*.py"))])
def test_a_benchmark_finds_what_it_imports(name, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    assert importlib.import_module(name).__doc__


def test_the_papers_classification_makes_false_triples_where_the_data_has_none(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    arguments = {"dataset": "umls", "model": "TransEHRS", "preset": "paper-classification", "epochs": 25}
    found = importlib.import_module("papers").measure("classification", arguments | {"optimizer_kwargs": {"lr": 0.03}})
    assert found["accuracy"] > 0.6
