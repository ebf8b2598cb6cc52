import csv
import io
import json
import subprocess
import sys

import pytest

from pykeen_hyper.graph.synthetic import campus_rows

SMALL = ["--epochs", "3", "--set", "embedding_dim=16"]


@pytest.fixture(scope="module")
def place(tmp_path_factory, cli):
    place = tmp_path_factory.mktemp("cli")
    rows = [[label.replace("city 1", "=1+1") for label in row] for row in campus_rows(60)]
    (place / "facts.csv").write_text("".join(",".join(row) + "\n" for row in rows))
    (place / "some.csv").write_text("person 2,born in,=1+1\nperson 1,born in,city 9\n" + ",".join(rows[0]))
    cli("train", "--train", place / "facts.csv", "--out", place / "qualified", *SMALL)
    cli(
        "train",
        "--train",
        place / "facts.csv",
        "--out",
        place / "plain",
        "--drop-qualifiers",
        "--model",
        "TransHHRS",
        *SMALL,
    )
    return place


def table(result):
    return list(csv.DictReader(io.StringIO(result.stdout), delimiter="\t"))


def test_train_writes_metrics(place):
    metrics = json.loads((place / "qualified" / "metrics.json").read_text())
    assert set(metrics["test"]) == set(metrics["baseline"]) == {"mrr", "mr", "hits@1", "hits@3", "hits@10"}
    assert (metrics["model"], metrics["protocol"], metrics["epochs"]) == ("HyTransformer", "default", 3)
    assert metrics["train_seconds"] > 0 and metrics["evaluate_seconds"] > 0


def test_predict(place, cli):
    query = ["predict", place / "qualified", "person 1", "educated at", "?", "--qualifier", "degree=BSc", "--top", 500]
    answers = json.loads(cli(*query, "--json").stdout)
    assert [answer["score"] for answer in answers] == sorted((answer["score"] for answer in answers), reverse=True)
    assert [row["entity"] for row in table(cli(*query))] == [
        answer["entity"].replace("=1+1", "'=1+1") for answer in answers
    ]
    (place / "queries.tsv").write_text("person 1\teducated at\t?\tdegree\tBSc\nnobody\tborn in\t?\n")
    rows = table(cli("predict", place / "qualified", "--file", place / "queries.tsv", "--top", 1))
    assert [(row["query"], row["entity"], row["error"][:7]) for row in rows] == [
        ("0", answers[0]["entity"], ""),
        ("1", "", "Unknown"),
    ]


@pytest.mark.parametrize("name", ["qualified", "plain"])
def test_the_other_commands(place, cli, name):
    run = place / name
    counts = json.loads(cli("evaluate", run, "--test", place / "some.csv", "--json").stdout)
    assert (counts["statements"] + counts["known"], counts["skipped"]) == (2, 1)
    assert "relation born in" in cli("evaluate", run, "--classification").stdout
    verdicts = cli("classify", run, place / "some.csv")
    assert [bool(row["probability"]) for row in table(verdicts)] == [True, False, True] and "assume" in verdicts.stderr
    assert len(table(cli("missing", run, "--top", 4))) == len(table(cli("neighbours", run, "=1+1", "--top", 4))) == 4
    assert len(cli("export", run).stdout.splitlines()) == 4 + (name == "plain")
    assert "\n'=1+1\t" in (run / "export" / "entities.tsv").read_text()


def test_inspect_and_convert(place, cli, tmp_path):
    found = json.loads(cli("inspect", place / "facts.csv", place / "some.csv", "--json").stdout)
    assert found["statements"] == len(campus_rows(60)) and found["rare_relations"] == {"located in": 18}
    assert found["share_with_qualifiers"] == sum(len(row) > 3 for row in campus_rows(60)) / found["statements"]
    assert found["overlap"][0]["with_unseen_head_or_tail"] == 1 and found["overlap"][0]["statements"] >= 1
    assert "3 statements" in cli("inspect", place / "some.csv").stdout
    printed = cli("convert", place / "some.csv").stdout
    assert json.loads(printed.splitlines()[0]) == {
        "head": "person 2",
        "relation": "born in",
        "tail": "=1+1",
        "qualifiers": [],
    }
    cli("convert", place / "some.csv", "--out", tmp_path / "a.jsonl")
    assert cli("convert", tmp_path / "a.jsonl").stdout == printed
    assert "exists" in cli("convert", place / "some.csv", "--out", tmp_path / "a.jsonl", succeeds=False).stderr


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("train --dataset nope --out NEW", "no data set 'nope'"),
        ("train --out NEW", "either --dataset or --train"),
        ("train --train FACTS --model TransEHRS --out NEW", "--drop-qualifiers"),
        ("train --train FACTS --set nonsense=1 --out NEW", "nonsense"),
        ("train --train FACTS --set embedding_dim=big --out NEW", "embedding_dim"),
        ("train --train FACTS --set optimizer_kwargs.lr=-1 --out NEW", "learning rate"),
        ("train --train FACTS --set model_kwarg.x=1 --out NEW", "no argument 'model_kwarg'"),
        ("train --train FACTS --out RUN", "finished run"),
        ("train --train FACTS --out RUN --resume --epochs 4", "different training_kwargs.num_epochs"),
        ("predict RUN a b", "HEAD RELATION TAIL"),
        ("predict RUN ? employer BSc --qualifier role", "KEY=VALUE"),
        ("predict RUN ? employers BSc", "Close matches: 'employer'"),
        ("report HERE", "not a run folder"),
    ],
)
def test_mistakes_get_one_message(place, cli, tmp_path, command, message):
    paths = {"NEW": tmp_path / "new", "FACTS": place / "facts.csv", "RUN": place / "qualified", "HERE": tmp_path}
    result = cli(*(paths.get(word, word) for word in command.split()), succeeds=False)
    assert message in result.stderr and not result.stdout


def test_resuming_a_finished_run_changes_nothing(place, cli):
    before = (place / "qualified" / "metrics.json").read_text()
    cli("train", "--train", place / "facts.csv", "--out", place / "qualified", *SMALL, "--resume")
    assert (place / "qualified" / "metrics.json").read_text() == before


def test_help_imports_nothing_heavy():
    check = "import sys, pykeen_hyper.cli; sys.exit(bool({'torch', 'numpy', 'pykeen'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0
