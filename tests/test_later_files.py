"""A run reads later files and queries as it read its own."""

import pytest

from pykeen_hyper import StatementFactory
from pykeen_hyper.runs.labels import encode, id_of, rows_of

OWN = "ticket;who;does;whom;signed;fee\n" + "".join(
    f"T{i};e{i};r{i % 3};{150 + i};2021-01-{i % 18 + 10};{110 + i},50\n" for i in range(40)
)
BINS = ["signed", "year 2021", "fee", "number 100 to 200"]


@pytest.fixture
def file(tmp_path):
    def write(text, encoding="utf-8"):
        (tmp_path / "a.csv").write_text(text, encoding)
        return tmp_path / "a.csv"

    return write


def trained(source, **options):
    factory = StatementFactory.from_path(source, **options)
    return factory, {"reading": factory.metadata["reading"]}


def labels_of(factory, row):
    found = encode([row], factory, queries=False, qualifiers=True)
    assert not found.errors
    [(*main, pairs)] = factory.with_statements(found.statements).labelled()
    return [*main, *(label for pair in pairs for label in pair)]


def test_a_later_file_needs_no_options(file):
    _, settings = trained(file(OWN, "utf-16"), columns=["who", "does", "whom"], encoding="utf-16")
    for encoding in ("utf-16", "utf-8"):
        later = file("fee;whom;does;who;ticket;signed\n150;Zu\u0308rich;r0;new;T99;3 May 2021\n", encoding)
        assert rows_of(later, settings, {}) == [["new", "r0", "Z\u00fcrich", *BINS[2:], *BINS[:2]]]


def test_an_edge_list_keeps_its_relation(file):
    _, settings = trained(file("a,b\nb,c\n"), relation="cites")
    assert rows_of(file("c,?\n"), settings, {}) == [["c", "cites", "?"]]


def test_lists_from_python_are_statements_whatever_the_files_order(file):
    _, settings = trained(file("a,b,r\nb,c,r\n"), columns=[1, 3, 2])
    assert rows_of(file("c,?,r\n"), settings, {}) == rows_of([["c", "r", "?"]], settings, {}) == [["c", "r", "?"]]
    assert rows_of([], settings, {}) == []


def test_an_open_place_gets_no_id_space(file):
    header = ":START_ID(P),:END_ID(F),:TYPE\n"
    _, settings = trained(file(header + "1,1,IN\n"))
    assert rows_of(file(header + "1,?,IN\n"), settings, {}) == [["P:1", "IN", "?"]]


def test_an_amount_needs_no_unit_where_its_key_has_only_one(file):
    factory, _ = trained(file("head,relation,tail,fee\na,r,b,$150.50\n"))
    assert labels_of(factory, ["a", "r", "b", "fee", 120])[4] == "number 100 to 200 $"


@pytest.mark.parametrize("fee", ["150", 150, 199.5, "120,50"])
def test_a_raw_date_or_amount_lands_in_its_bin(file, fee):
    factory, _ = trained(file(OWN), columns=["who", "does", "whom"])
    assert labels_of(factory, ["e1", "r0", 150, "signed", "2021-12-24", "fee", fee]) == ["e1", "r0", "150", *BINS]


@pytest.mark.parametrize("stored", ["Z\u00fcrich", "Zu\u0308rich"])
@pytest.mark.parametrize("asked", ["Z\u00fcrich", "Zu\u0308rich"])
def test_either_normal_form_is_found(stored, asked):
    factory = StatementFactory.from_labeled_triples([[stored, "r", "b"]], entity_to_id={stored: 0, "b": 1})
    assert labels_of(factory, [asked, "r", "b"])[0] == rows_of([[asked, "r", "c"]], {}, {}, factory)[0][0] == stored
    assert id_of(asked, factory.entity_to_id, "entity") == 0


def test_runs_stored_without_a_layout_keep_their_labels(file):
    text = ":START_ID(P),:TYPE,:END_ID(F),on,roles:string[],id\nZu\u0308rich,r,1,2021-01-10,a;b,7\n"
    assert rows_of(file(text), {}, {}) == [["Zu\u0308rich", "r", "1", "on", "2021-01-10", "roles", "a;b", "id", "7"]]
    assert rows_of(file("a,r,b,1990,2001\n"), {}, {}) == [["a", "r", "b", "1990", "2001"]]


@pytest.mark.parametrize(
    ("columns", "cells"),
    [
        ("score\tprobability\treason", "0.5\t0.4\ta likes b"),
        ("head_name\trelation_name\ttail_name\tscore\tignored", "A\tis\tB\t0.5\t"),
        ("qualifiers\tprobability\tinstead", "\t0.1\tb"),
        ("qualifiers\tverdict\tprobability\tknown\terror", "\tTrue\t0.9\tFalse\t"),
    ],
)
def test_printed_columns_are_no_qualifiers(file, columns, cells):
    factory, settings = trained(file("head,relation,tail,score\n=a\tb,r,b,high\n"))
    printed = file(f"head\trelation\ttail\t{columns}\n'=a\\tb\tr\tb\t{cells}\n")
    assert rows_of(printed, settings, {}, factory) == rows_of(printed, {}, {}, factory) == [["=a\tb", "r", "b"]]
    assert rows_of(file("head,relation,tail,score\nb,r,b,high\n"), settings, {}) == [["b", "r", "b", "score", "high"]]


def test_commands_read_each_others_output(cli, file, tmp_path):
    text = "".join(f"{i},e{i % 20},r{i % 3},e{i * 7 % 23},2021-01-10\n" for i in range(200))
    source, run = file("id,from,type,to,on\n" + text), tmp_path / "run"
    said = cli("train", "--train", source, "--out", run, "--epochs", 1, "--drop-qualifiers").stderr
    assert "head = from, relation = type, tail = to" in said
    for facts in (lambda: source, lambda: file(cli("missing", run, "--top", 3).stdout)):
        result = cli("classify", run, facts())
        assert "cannot be scored" not in result.stderr and result.stdout.count("\n") in (201, 4)


def test_an_unseen_qualifier_is_left_out_and_named():
    factory = StatementFactory.from_labeled_triples([["a", "r", "b", "k", "v"]])
    rows = [
        ["a", "r", None, "k", "new", "k", "v", "other", "v"],
        ["a", "r", "b", "other", "v", "k", None],
        ["a", "r", "b", "other", None],
        ["a", "r", None, "k", "v"],
    ]
    found = encode(rows, factory, queries=True, qualifiers=True)
    assert found.rows.tolist() == [0, 1, 3] and found.slots.tolist() == [1, 2, 1]
    assert found.statements.counts.tolist() == [1, 1, 1]
    assert found.ignored == {0: "k=new (unknown value), other=v (unknown key)", 1: "other=v (unknown key)"}
    assert list(found.errors) == [2] and "Unknown relation 'other'" in found.errors[2]


def test_a_continued_run_reads_as_the_earlier_one(cli, file, tmp_path):
    rows = [f"e{i % 20},r{i % 3},e{i * 7 % 23}\n" for i in range(200)]
    first = file("who,does,whom\n" + "".join(rows[:150]))
    cli("train", "--train", first, "--out", tmp_path / "a", "--epochs", 1, "--columns", "who,does,whom")
    later = file("who,does,whom\n" + "".join(rows))
    cli("train", "--train", later, "--out", tmp_path / "b", "--epochs", 1, "--init-from", tmp_path / "a")
