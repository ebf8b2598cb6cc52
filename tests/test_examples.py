import re
import runpy
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[1] / "examples"
EXPECTED = {
    "own_file.py": r"university \d+.*probability.*report\.html",
    "curate.py": r"treats\(X, Y\) <= .*instead.*prion.*difference.*report\.html",
    "other_bases.py": r"complex: MRR 0\.[6-9].*rotate: MRR 0\.[6-9]",
}


@pytest.mark.parametrize("script", sorted(EXAMPLES.glob("*.py")), ids=lambda path: path.name)
def test_example(script, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.argv", [str(script)])
    runpy.run_path(str(script), run_name="__main__")
    assert re.search(EXPECTED[script.name], capsys.readouterr().out, re.DOTALL)
