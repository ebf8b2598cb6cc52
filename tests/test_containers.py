"""Archives, spreadsheets, pipes and dumps."""

import bz2
import io
import json
import lzma
import os
import subprocess
import sys
import threading
import zipfile
from datetime import date

import pandas as pd
import pyoxigraph
import pytest
from click.testing import CliRunner
from helpers import rows_of

from pykeen_hyper import InputError, StatementFactory, inspect
from pykeen_hyper.cli import main

FRAME = pd.DataFrame({"head": ["007", "b"], "relation": "r", "tail": [101, 8], "on": [date(2021, 1, 10), None]})
ROWS = [["007", "r", "101", "on", "year 2021"], ["b", "r", "8"]]
TURTLE = "@prefix : <x:> .\n:a :r :b {| :k :v |} .\n"


def zipped(**files):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return buffer.getvalue()


def workbook(**sheets):
    with pd.ExcelWriter(buffer := io.BytesIO()) as writer:
        for name, frame in sheets.items():
            frame.to_excel(writer, sheet_name=name, index=False)
    return buffer.getvalue()


def test_archives_and_binary_tables(read):
    text = FRAME.to_csv(index=False).encode()
    assert read("a.csv.bz2", bz2.compress(text)) == read("a.csv.xz", lzma.compress(text)) == ROWS
    assert read("a.zip", zipped(**{"a.csv": text, "__MACOSX/._a.csv": "x"})) == ROWS
    assert read("a.parquet", FRAME.set_axis([5, 3]).to_parquet()) == ROWS
    assert read("a.xlsx", workbook(about=pd.DataFrame({"x": [1]}), facts=FRAME)) == ROWS
    assert read("a.xlsx", workbook(one=FRAME[:1], two=FRAME), sheet="two") == ROWS


def test_a_frames_types_make_no_difference(read):
    frame = FRAME.assign(
        relation=pd.Categorical(["r", "r"]),
        tail=[101.0, 8.0],
        on=pd.to_datetime(FRAME["on"]),
        n=pd.array([None, 3], "Int64"),
        roles=[["x", "y"], None],
        nothing=None,
    )
    rows = [[*ROWS[0], "roles", "x", "roles", "y"], [*ROWS[1], "n", "3"]]
    assert read("a.parquet", frame.to_parquet(row_group_size=1)) == rows
    assert rows_of(StatementFactory.from_dataframe(frame)) == rows


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.json", FRAME[["head", "relation", "tail"]].to_json(), 'orient="records"'),
        ("a.jsonl", '{"s": "a", "p": "r", "o": "b"}\n{"s": "a", "p": "r", "o": ["b"]}', "line 2: the tail must be one"),
        ("a.json", '{"id": "Q1", "claims": {"P1": [{"mainsnak": {"snaktype": "Value"}}]}}', "no snaktype"),
        ("a.zip", zipped(a="a,r,b", b="c,r,d"), "holds 2 files"),
        ("a.xlsx", workbook(one=FRAME, two=FRAME), "--sheet"),
        *((f"a.{suffix}", b"a,r,b", "cannot be read") for suffix in ("zip", "bz2", "xz", "zst", "xlsx", "parquet")),
        ("a.rdf", '<?xml version="1.0"?>\n<!DOCTYPE r [<!ENTITY b "&a;&a;">]>', "at most one other"),
    ],
    ids=lambda value: str(value)[:12],
)
def test_containers_that_cannot_be_read(read, name, content, message):
    with pytest.raises(InputError, match=message):
        read(name, content)


def test_json_records_however_they_are_laid_out(read):
    records = [
        {"source": "007", "type": "r", "target": 101, "on": "2021-01-10"},
        {"source": "b", "type": "r", "target": 8},
    ]
    indented = json.dumps(records, indent=1)
    texts = [
        json.dumps(records),
        indented,
        indented.replace("},\n {", "}, {"),
        json.dumps({"links": records}, indent=1),
    ]
    for text in [*texts, "\n".join(map(json.dumps, records))]:
        assert read("a.json", text) == ROWS


def test_a_nested_record_is_no_entity(read):
    assert read("a.json", '{"s": "a", "p": "r", "o": "b", "meta": {"by": "x"}}') == [[*"arb"]]
    assert "left out of the column 'meta'" in str(read.notes)


def test_pandas_reads_the_native_format_back(tmp_path):
    rows = [[*"arbkx", "k", "1.5"], [*"brc"]]
    StatementFactory.from_labeled_triples(rows).to_json_lines(tmp_path / "a.jsonl")
    assert rows_of(StatementFactory.from_dataframe(pd.read_json(tmp_path / "a.jsonl", lines=True))) == rows


@pytest.mark.parametrize("suffix", ["nq", "trig", "rdf"])
def test_rdf_syntaxes(read, suffix):
    graph = pyoxigraph.DefaultGraph() if suffix == "rdf" else pyoxigraph.NamedNode("x:g")
    quad = pyoxigraph.Quad(*(pyoxigraph.NamedNode(f"http://x/{name}") for name in "arb"), graph)
    text = pyoxigraph.serialize([quad], format=pyoxigraph.RdfFormat.from_extension(suffix))
    assert read(f"a.{suffix}", text) == read("a", text, format="rdf") == [[f"http://x/{name}" for name in "arb"]]


def test_reification_and_loose_iris(read):
    text = """PREFIX : <x:> PREFIX rdf: <http://www.w3.org/1999/02/22-rdf-syntax-ns#>
        :s :k <x:50%_a b> ; a rdf:Statement ; rdf:subject :a ; rdf:predicate :r ; rdf:object :b . :a :r :b ."""
    assert read("a.ttl", text) == [["x:a", "x:r", "x:b", "x:k", "x:50%_a b"]]
    assert read("a.nt", r"<x:a\"b> <x:r> <x:C:\users\u00e9> .") == [[r"x:a\"b", "x:r", "x:C:\\users\u00e9"]]


def test_wikidatas_statement_nodes(read):
    spaces = {"wd": "entity/", "p": "prop/", "wdt": "prop/direct/", "ps": "prop/statement/", "pq": "prop/qualifier/"}
    text = "".join(f"PREFIX {name}: <http://w/{path}>\n" for name, path in spaces.items())
    text += """PREFIX pqv: <http://w/prop/qualifier/value/> PREFIX o: <http://wikiba.se/ontology#>
        PREFIX xsd: <http://www.w3.org/2001/XMLSchema#>
        <http://page> a <http://schema.org/Article> ; <http://schema.org/about> wd:Q1 .
        wd:Q1 a o:Item ; wdt:P1 wd:Q2 ; wdt:P9 wd:Q9 ; p:P1 wd:a, wd:b, wd:c .
        wd:a o:rank o:NormalRank ; ps:P1 wd:Q2 ; pq:P2 wd:Q3 ; pq:P3 "1850-01-01T00:00:00Z"^^xsd:dateTime ;
            pqv:P3 [ o:timeValue "1850-01-01T00:00:00Z"^^xsd:dateTime ; o:timePrecision 7 ] ;
            <http://www.w3.org/ns/prov#wasDerivedFrom> [ <http://w/prop/reference/P4> wd:Q4 ] .
        wd:b o:rank o:DeprecatedRank ; ps:P1 wd:Q5 .
        wd:c ps:P1 [] ."""
    rows = [[label.rpartition("direct/")[2].rpartition("entity/")[2] for label in row] for row in read("a.ttl", text)]
    assert rows == [["Q1", "P1", "Q2", "P2", "Q3", "P3", "+1801-00-00T00:00:00Z/7"], ["Q1", "P9", "Q9"]]
    assert read.notes["deprecated statements skipped"] == 1


def test_lexemes_and_coarse_dates(read):
    dates = [{"time": time, "precision": 7} for time in ("+1801-00-00T00:00:00Z", "+1900-01-01T00:00:00Z")]
    snaks = [{"snaktype": "value", "property": "P1", "datavalue": {"type": "time", "value": value}} for value in dates]
    lexeme = {"id": "L1", "claims": {"P1": [{"mainsnak": snak} for snak in snaks]}, "senses": [{"id": "L1-S1"}]}
    assert read("a.json", json.dumps(lexeme)) == [["L1", "P1", "+1801-00-00T00:00:00Z/7"]]
    assert read.notes["senses of lexemes left out"] == 1


@pytest.mark.parametrize("text", [TURTLE, "x:a,x:r,x:b,x:k,x:v", '{"s": "x:a", "p": "x:r", "o": "x:b", "x:k": "x:v"}'])
def test_standard_input(text):
    result = CliRunner().invoke(main, ["convert", "-"], input=text)
    assert json.loads(result.stdout) == {
        "head": "x:a",
        "relation": "x:r",
        "tail": "x:b",
        "qualifiers": [["x:k", "x:v"]],
    }


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_rdf_through_a_pipe(tmp_path):
    os.mkfifo(pipe := tmp_path / "a.ttl")
    threading.Thread(target=pipe.write_text, args=[TURTLE], daemon=True).start()
    assert inspect(pipe)["qualifiers"] == 1


def test_commands_say_how_they_read_and_need_no_heavy_library(tmp_path):
    (tmp_path / "a.csv").write_text("id,to,type,from,on\n1,b,r,a,2021-01-10\n")
    script = """import sys; from pykeen_hyper.cli import main
for command in ("inspect", "convert"): main([command, "a.csv"], standalone_mode=False)
assert not {"torch", "pykeen", "pandas"} & set(sys.modules)"""
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True, check=True)
    line = (
        "a.csv: head = from, relation = type, tail = to; qualifiers: on (dates, binned); left out: id (row id); "
        "first statement: 'a', 'r', 'b', on='year 2021'"
    )
    assert done.stderr.splitlines().count(line) == 2


def test_inspect_finds_mirrors():
    pairs = [(f"a{i}", f"b{i}") for i in range(50)]
    first = [
        row for a, b in pairs for row in ([a, "knows", b], [b, "knows", a], [a, "owns", f"{b}!"], [f"{b}!", "of", a])
    ]
    result = inspect(first[1:], [first[0], ["a1", "knows", "b2"]])
    assert result["symmetric_relations"] == ["knows"] and result["inverse_relations"] == [["of", "owns"]]
    assert result["overlap"][0]["mirrored_share"] == 0.5
