import csv
import gzip
import io
import json
import re

import pandas as pd
import pyoxigraph
import pytest
from helpers import rows_of
from hypothesis import example, given
from hypothesis import strategies as st

from pykeen_hyper import InputError, StatementFactory
from pykeen_hyper.reading import text as limits
from pykeen_hyper.reading.literals import Date, Number

EXPECTED = [["Ada", "studied at", "NA", "degree", "007"], ["null", "x_inverse", '12" single'], ["7", "knows", "图灵"]]
RAGGED = 'Ada,studied at,NA,degree,007\nnull,x_inverse,12" single\n7,knows,图灵\n'
TABLE = 'Subject,Predicate,Object,degree\nAda,studied at,NA,007\nnull,x_inverse,"12"" single",\n7,knows,图灵,\n'
NATIVE = (
    '{"head": "Ada", "relation": "studied at", "tail": "NA", "qualifiers": [["degree", "007"]]}\n'
    '{"head": "null", "relation": "x_inverse", "tail": "12\\" single"}\n'
    '{"head": 7, "relation": "knows", "tail": "图灵", "qualifiers": []}\n'
)
CLEAN = {
    "ragged.csv": RAGGED,
    "ragged.tsv": RAGGED.replace(",", "\t"),
    "padded.txt": RAGGED.replace("single", "single,,").replace("图灵", "图灵,,"),
    "typed.csv": RAGGED.replace(",", ", "),
    "semicolons.csv": TABLE.replace(",", ";"),
    "table.csv": TABLE,
    "table.tsv": TABLE.replace(",", "\t"),
    "titled.csv": "Facts, as of May\n,,,\n" + TABLE,
    "commas-in-title.csv": "Facts, exported May 3, 2024\n" + TABLE,
    "indented.json": json.dumps([json.loads(line) for line in NATIVE.splitlines()], indent=2),
    "excel.csv": "sep=;\n" + TABLE.replace(",", ";"),
    "source.csv": TABLE.replace("Subject,Predicate,Object", "SOURCE, Type ,target_id"),
    "neo4j.csv": TABLE.replace("Subject,Predicate,Object,degree", "person:START_ID(P),:TYPE,:END_ID(P),degree:string"),
    "pairs.csv": "head,relation,tail,key1,value1\n" + RAGGED,
    "indexed.csv": "".join(f"{i - 1 if i else ''},{line}\n" for i, line in enumerate(TABLE.splitlines())),
    "twice.csv": TABLE + TABLE,
    "native.jsonl": NATIVE,
}
SAVED = {
    "as is": lambda text: text,
    "byte-order mark": lambda text: "\ufeff" + text,
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "empty rows": lambda text: text.replace("\n", "\n\n  \n"),
    "no last newline": str.rstrip,
}


@pytest.mark.parametrize("name", CLEAN)
@pytest.mark.parametrize("saved", SAVED)
def test_files_as_they_are_saved(read, name, saved):
    assert read(name, SAVED[saved](CLEAN[name])) == read(f"{name}.gz", SAVED[saved](CLEAN[name])) == EXPECTED


def test_quotes_in_tsv_are_text(read):
    assert read("a.tsv", '"Heroes"\tis not\tHeroes\n"open\tr\tb\n') == [
        ['"Heroes"', "is not", "Heroes"],
        ['"open', "r", "b"],
    ]
    assert read("a.tsv", '"a"\t"r"\t"b"\n') == [["a", "r", "b"]]


def test_named_columns_and_other_options(read):
    assert read("a.csv", "to,year,who,did\nb,1990,a,r\n", columns=["Who", "did", "to"]) == [[*"arb", "year", "1990"]]
    assert read("a.csv", "subject,predicate,object,source\na,r,b,web\n") == [[*"arb", "source", "web"]]
    assert read("a.csv", "head,relation,tail\n", header=False) == [["head", "relation", "tail"]]
    assert read("a.csv", "é,r,b\n".encode("cp1252"), encoding="cp1252") == [["é", "r", "b"]]


def test_apocs_export(read):
    text = '"_id","_labels","name","_start","_end","_type","since"\n"0",":P","Ann",,,,\n,,,"0","1","KNOWS","2020"\n'
    assert read("a.csv", text) == [["0", "KNOWS", "1", "since", "2020"]]
    assert read.notes == {"rows skipped that describe nodes": 1}


def test_data_frames():
    frame = pd.DataFrame({"year": [1990, None], "Head": ["NA", "b"], "relation": ["r", "r"], "tail": [7, 8]})
    assert rows_of(StatementFactory.from_dataframe(frame)) == [["NA", "r", "7", "year", "1990"], ["b", "r", "8"]]
    assert rows_of(StatementFactory.from_dataframe(pd.DataFrame(EXPECTED))) == EXPECTED
    with pytest.raises(InputError, match="row 2: the head is empty"):
        StatementFactory.from_dataframe(frame.assign(Head=["a", None]))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "a,r,b\nc,r,d,degree\n", "line 2: the qualifier key 'degree' has no value"),
        ("a.csv", "a,r,b,,x\n", "line 1: the qualifier in field 4 has no key"),
        ("a.tsv", "a\tr\tb\n\nc\tr\n", "line 3: a statement needs"),
        ("a.tsv", "a\tr\nc\tr\td\n", "line 1: a statement needs"),
        ("a.csv", "a,,b\n", "line 1: the relation is empty"),
        ("a.csv", 'a,r,b\n"c,r,d\ne,r,f\n', "line 2: a quote is not closed"),
        ("a.csv", 'a,r,b\nc,r,"d\ne,r,f"\n', "line 2: a quoted field runs over what looks like"),
        ("a.csv", "", "holds no statements"),
        ("a.csv", "head,relation,tail\n", "holds no statements"),
        ("a.csv", b"PK\3\4\0\0", "line 1: this is not UTF-8 text"),
        ("a.csv", b"a,r,b\n\xe9,r,b\n", "line 2: this is not UTF-8 text"),
        ("a.csv", "head,relation,tail\na,r,b,c\n", "line 2: the row has 4 fields"),
        ("a.csv", "head,relation,tail,,k\na,r,b,c\n", "line 2: column 4 holds 'c'"),
        ("a.csv", "head,relation,tail,tail\na,r,b,c\n", "line 1: several columns"),
        ("a.csv", "source,does,target\na,r,b\n", "line 1: .* may be a header or a fact"),
        ("a.csv", "a,b;c,d;e\n", "line 1: both ',' and ';'"),
        ("a.csv", "a,r," + "b" * (limits.MAX_LABEL + 1), "line 1: a field is longer"),
        ("a.csv", "a,r,b" + ",k,v" * (limits.MAX_QUALIFIERS + 1), "line 1: .* 1,000 qualifiers"),
        ("a.jsonl", NATIVE + "{oops}\n", "line 4: not JSON"),
        ("a.jsonl", '{"head": "a", "relation": "r"}', "--columns"),
        ("a.jsonl", '{"head": "a", "relation": "r", "tail": null}', "line 1: the tail is empty"),
        ("a.jsonl", '{"head": "a", "head": "b"}', "line 1: the key 'head' stands twice"),
        (
            "a.jsonl",
            '{"head": "a", "relation": "r", "tail": "b", "qualifiers": [["k"]]}',
            "line 1: each qualifier must be a pair",
        ),
        ("a.jsonl", '{"head": ' + "[" * 100_000, "line 1: .* nested deeper"),
        ("a.json", '[\n{"id": "Q1", "claims": {}},\n', "line 2: .* cut short"),
        ("a.nt", "<a:a> <a:r> <a:b> .\n<a:a> <a:r> .\n", "line 2: not valid RDF"),
        ("a.ttl", "<a:a> <a:r> " + "<<( <a:a> <a:r>\n" * 100_000, "line 65: triples are nested deeper"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_faults_name_the_file_the_line_and_the_cause(read, name, content, message):
    with pytest.raises(InputError, match=f"{re.escape(name)}.*{message}"):
        read(name, content)


def test_an_endless_line_and_a_cut_archive_are_refused(read, tmp_path):
    with pytest.raises(InputError, match="line 1: the line is longer"):
        read("a.tsv", "a" * (limits.MAX_LINE + 9))
    (tmp_path / "cut.tsv.gz").write_bytes(gzip.compress(RAGGED.encode())[:-12])
    with pytest.raises(InputError, match="cannot be read"):
        StatementFactory.from_path(tmp_path / "cut.tsv.gz")


def snak(key, value, kind="wikibase-entityid"):
    value = {"entity-type": "item", "id": value} if kind == "wikibase-entityid" else value
    return {"snaktype": "value", "property": key, "datavalue": {"type": kind, "value": value}}


def dump(entities):
    return "[\n" + ",\n".join(map(json.dumps, entities)) + "\n]\n"


@pytest.mark.parametrize(
    ("literals", "more", "others"),
    [
        ("bin", ["P580", "year 1936"], [["Q1", "P2048", "number 100 to 200 Q174728"]]),
        ("keep", ["P580", "+1936-00-00T00:00:00Z"], [["Q1", "P2048", "+178 Q174728"], ["Q1", "P214", "007"]]),
        ("drop", [], []),
    ],
)
def test_wikidata(read, literals, more, others):
    qualifiers = {
        "P512": [snak("P512", "Q3")],
        "P580": [snak("P580", {"time": "+1936-00-00T00:00:00Z", "precision": 9}, "time")],
        "P582": [{"snaktype": "somevalue", "property": "P582"}],
    }
    claims = {
        "P69": [
            {"mainsnak": snak("P69", "Q2"), "rank": "preferred", "qualifiers": qualifiers},
            {"mainsnak": snak("P69", "Q9"), "rank": "deprecated"},
            {"mainsnak": {"snaktype": "novalue", "property": "P69"}, "rank": "normal"},
        ],
        "P2048": [
            {
                "mainsnak": snak(
                    "P2048", {"amount": "+178", "unit": "http://www.wikidata.org/entity/Q174728"}, "quantity"
                )
            }
        ],
        "P214": [{"mainsnak": snak("P214", "007", "string")}],
    }
    text = dump([{"id": "Q0", "claims": []}, {"id": "Q1", "claims": claims}])
    assert read("dump.json.gz", text, literals=literals) == [["Q1", "P69", "Q2", "P512", "Q3", *more], *others]
    assert read.notes["deprecated statements skipped"] == 1
    assert read.notes.get("statements dropped for a literal tail", 0) == 2 - len(others)


def test_a_century_is_not_binned_as_its_first_year(read):
    claim = {"mainsnak": snak("P1", {"time": "+1801-00-00T00:00:00Z", "precision": 7}, "time")}
    assert read("a.json", dump([{"id": "Q1", "claims": {"P1": [claim]}}])) == [["Q1", "P1", "+1801-00-00T00:00:00Z/7"]]


def test_wikipeople(read):
    fact = {
        "P1_h": "Q1",
        "P1_t": "Q2",
        "N": 5,
        "P2": ["Q3", "Q4"],
        "P3": ["-0044-03-15T00:00:00Z#0#0#0#11#http://example.org/Q5"],
    }
    assert read("n-ary.json", json.dumps(fact)) == [["Q1", "P1", "Q2", "P2", "Q3", "P2", "Q4", "P3", "year -44"]]


@pytest.mark.parametrize(
    "text",
    [
        ":a :r :b {| :k :x |} {| :k :y ; :l 1990 |} . :c :r :d .",
        ":one :k :x . :a :r :b ~ :one ~ :two . :two :k :y ; :l 1990 . :c :r :d .",
        ":c :r :d . :a :r :b . << :a :r :b >> :k :x . << :a :r :b >> :k :y ; :l 1990 .",
        "_:1 rdf:reifies <<( :a :r :b )>> ; :k :x . _:2 rdf:reifies <<( :a :r :b )>> ; :k :y ; :l 1990 ."
        " :c :r :d ~ :unused .",
    ],
)
def test_rdf_reifiers_are_qualifiers(read, text):
    prefixes = "PREFIX : <x:>\nPREFIX rdf: <http://www.w3.org/1999/02/22-rdf-syntax-ns#>\n"
    assert sorted(read("a.ttl", prefixes + text)) == [
        ["x:a", "x:r", "x:b", "x:k", "x:x"],
        ["x:a", "x:r", "x:b", "x:k", "x:y", "x:l", "number 1000 to 2000"],
        ["x:c", "x:r", "x:d"],
    ]


def test_rdf_terms(read):
    text = '<x:a> <x:r> [ <x:r> _:n ], "x:a", "<<"@en, true, "1912-06-23"^^<http://www.w3.org/2001/XMLSchema#date> .'
    assert sorted(row[2] for row in read("a.ttl", text)) == ["_:a.ttl#1", "_:n", "true", "year 1912"]
    assert {'"x:a"', '"<<"@en', "1912-06-23"} < {row[2] for row in read("a.ttl", text, literals="keep")}


def test_bins():
    amounts = ("+7", "7.0", "0.25", "-150", "1e6", "NaN", "1e999999")
    expected = ["number 7", "number 7", "number 0.2 to 0.3", "number -200 to -100", "number 1e+06 to 2e+06", None, None]
    assert [Number(amount).binned() for amount in amounts] == expected
    assert Date("0800-12-25").binned() == "year 800"


def statements_from(labels):
    pairs = st.lists(st.tuples(labels, labels), max_size=3, unique_by=lambda pair: pair[0])
    rows = st.builds(
        lambda main, rest: [*main, *(x for pair in sorted(rest) for x in pair)],
        st.tuples(labels, labels, labels),
        pairs,
    )
    return st.lists(rows, min_size=1, max_size=6, unique_by=tuple)


def pairs_of(row):
    return list(zip(row[3::2], row[4::2], strict=True))


def as_csv(rows, delimiter):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows(rows)
    return text.getvalue()


any_text = st.text(st.characters(exclude_categories=["Cs"]), min_size=1, max_size=6)
cell = st.text(
    st.characters(exclude_categories=["Cs", "Cc"], exclude_characters="\ufeff"), min_size=1, max_size=6
).filter(lambda s: s == s.strip())
word = st.text("abcé图07", min_size=1, max_size=4)


@given(statements_from(any_text))
def test_json_lines_round_trip(tmp_path, rows):
    StatementFactory.from_labeled_triples(rows).to_json_lines(tmp_path / "a.jsonl.gz")
    assert rows_of(StatementFactory.from_path(tmp_path / "a.jsonl.gz")) == rows


@given(statements_from(cell), st.sampled_from(",;"))
@example([['"a"', "b,c", 'd;"']], ",")
def test_csv_round_trip(read, rows, delimiter):
    assert read("a.csv", as_csv(rows, delimiter), delimiter=delimiter, header=False) == rows


@given(statements_from(cell.filter(lambda label: not label.startswith('"'))))
def test_tsv_round_trip(read, rows):
    assert read("a.tsv", "\n".join(map("\t".join, rows)), header=False) == rows


@given(statements_from(word))
def test_table_round_trip(read, rows):
    keys = sorted({key for row in rows for key in row[3::2]})
    table = [
        ["head", "relation", "tail", *keys],
        *([*row[:3], *(dict(pairs_of(row)).get(key, "") for key in keys)] for row in rows),
    ]
    assert read("a.csv", as_csv(table, ",")) == rows
    assert rows_of(StatementFactory.from_dataframe(pd.DataFrame(table[1:], columns=table[0]))) == rows


@given(statements_from(word))
def test_wikipeople_and_wikidata_round_trip(read, rows):
    facts = [
        {f"{r[1]}_h": r[0], f"{r[1]}_t": r[2], "N": 2} | {key: [value] for key, value in pairs_of(r)} for r in rows
    ]
    assert read("a.json", "\n".join(map(json.dumps, facts))) == rows
    claims = [
        {"mainsnak": snak(*r[1:3]), "qualifiers": {key: [snak(key, value)] for key, value in pairs_of(r)}} for r in rows
    ]
    assert (
        read("a.json", dump({"id": r[0], "claims": {r[1]: [claim]}} for r, claim in zip(rows, claims, strict=True)))
        == rows
    )


@given(statements_from(word.map("x:".__add__)), st.sampled_from(["nt", "ttl"]))
def test_rdf_round_trip(read, rows, suffix):
    rows = list({tuple(row[:3]): row for row in rows}.values())  # RDF cannot tell a bare triple beside a qualified one
    node, triples = pyoxigraph.NamedNode, []
    for row in rows:
        main, reifier = pyoxigraph.Triple(*map(node, row[:3])), pyoxigraph.BlankNode()
        triples += [main, pyoxigraph.Triple(reifier, node("http://www.w3.org/1999/02/22-rdf-syntax-ns#reifies"), main)]
        triples += [pyoxigraph.Triple(reifier, node(key), node(value)) for key, value in pairs_of(row)]
    text = pyoxigraph.serialize(triples, format=pyoxigraph.RdfFormat.from_extension(suffix))
    assert sorted(read(f"a.{suffix}", text)) == sorted(rows)
