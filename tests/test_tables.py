"""Which columns become what."""

import random
import re

import numpy as np
import pandas as pd
import pytest
from helpers import rows_of

from pykeen_hyper import InputError, StatementFactory

LINES = "alder,feeds,moth birch,feeds,aphid moth,feeds,wren aphid,feeds,wren wren,likes,alder owl,likes,birch"
FACTS = [line.split(",") for line in LINES.split()]


def table(header, row, size=6, facts=FACTS):
    """``row`` is an f-string over h, r, t and the row's number i."""
    random.seed(0)
    facts = facts if size == 6 else [[f"e{i}", f"r{i % 3}", f"e{(i * 7 + 1) % size}"] for i in range(size)]
    lines = [
        eval(f'f"""{row}"""', {"h": h, "r": r, "t": t, "i": i, "random": random}) for i, (h, r, t) in enumerate(facts)
    ]
    return "\n".join([header, *lines]).lstrip("\n") + "\n"


@pytest.mark.parametrize(
    ("header", "row", "keys"),
    [
        ("from,relation,to,start,end", "{h},{r},{t},{1990 + i},{2000 + i}", "start end"),
        ("start,type,end,from,to", "{h},{r},{t},1990-01-0{i + 1},2000-01-01", "from to"),
        ("person,relation,company,start,end", "{h},{r},{t},{1990 + i},{2000 + i}", "start end"),
        ("s,p,o,source", "{h},{r},{t},book {i % 2}", "source"),
        ("head_id,relation,tail_id,source,target", "{h},{r},{t},book {i % 2},v2", "source target"),
        ("source_id,target_id,edge_type,source", "{h},{t},{r},book {i % 2}", "source"),
        ("dataset,type,src,dst", "wild,{r},{h},{t}", "dataset"),
        ("Object,Subject,Predicate", "{t},{h},{r}", ""),
        ("sLabel,pLabel,oLabel", "{h},{r},{t}", ""),
        ("type,node1,label,node2", "edge,{h},{r},{t}", "type"),
        ("id,subject,predicate,object,relation", "urn:{i},{h},{r},{t},RO:1", "relation"),
        ("Source,Target,Type,Id,Label,timeset,Weight", "{h},{t},Undirected,{i},{r},,1", "Weight"),
        ("subject,edge_label,object,relation", "{h},{r},{t},RO:{i % 2}", "relation"),
        (":START_ID,role,:END_ID,:TYPE", "{h},part {i % 2},{t},{r}", "role"),
        ("node1,label,node2,node2;wikidatatype", "{h},{r},{t},item", ""),
        ("_from,_to,type,_key", "{h},{t},{r},{1000 + 3 * i}", ""),
        ("", "{h},{r},{t},{1990 + i if i else 843},{2000 + i}", "start end"),
        ("source,metaedge,target", "{h},{r},{t}", ""),
        ("gene_a,gene_b,relation,method", "{h},{t},{r},assay {i % 2}", "method"),
        ("plant,animal,relation", "{h},{t},{r}", ""),
        ("head,head_name,relation,tail,tail_name", "{h},The {h},{r},{t},The {t}", ""),
        (
            "source,source_type,relation,target,target_type,source_url",
            "{h},{h[0]},{r},{t},{t[0]},u{i % 2}",
            "source_url",
        ),
        ("edge_id,head,relation,tail", "E{i},{h},{r},{t}", ""),
        ("head,relation,tail,uuid", "{h},{r},{t},{random.getrandbits(64):x}", ""),
        ("head,relation,tail,comment", "{h},{r},{t},seen near the {h} twice", ""),
        ("head,relation,tail,role,rank", "{h},{r},{t},role {i},{i}", "role rank"),
        ("0,1,2", "{h},{r},{t}", ""),
        (",0,1,2", "{i},{h},{r},{t}", ""),
        ('"","V1","V2","V3"', '"{i}","{h}","{r}",{t}', ""),
        ("# exported today", "{h},{r},{t}", ""),
        ("", "{h} {r} {t}", ""),
        ("", "{h}\t{r}\t{t}\t2014-01-1{i}", "time"),
        ("", "{h}\t{r}\t{t}\t19{i}0-##-##\t{'####' if i else 2001}-##-##", "start end"),
        ("", "{h},{r},{t},{1990 + i},{2001 if i else ''}", "start end"),
    ],
)
def test_layouts(read, header, row, keys):
    rows = read("a.txt", table(header, row))
    assert [row[:3] for row in rows] == FACTS
    assert {key for row in rows for key in row[3::2]} == set(keys.split())


@pytest.mark.parametrize(
    ("header", "row", "message"),
    [
        (
            "plant,relation,target,source",
            "{h},{r},{t},book {i % 2}",
            "source,relation,target, or --columns plant,relation,target",
        ),
        ("from,type,to,source,target", "{h},{r},{t},a{i},b{i}", "from,type,to, or --columns source,type,target"),
        ("source,target,type,label", "{h},{t},{r},is {r}", "source,type,target, or --columns source,label,target"),
        ("head,does,tail,label", "{h},{r},{t},{i % 2}", "head,label,tail, or --columns head,does,tail"),
        ("plant,relation,animal,place", "{h},{r},{t},wood {i % 2}", "--columns plant,relation,animal, or"),
        ("Source,Target,Type,Weight", "{h},{t},Directed,1.5", "--relation NAME"),
        ("source,target", "{h},{t}", "--relation NAME"),
        ("", "{h},{t}", "--relation NAME"),
        ("source,drug,relation,target", "db{i % 2},{h},{r},{t}", "target, or --columns drug,relation,target"),
        ("relation,tail,role", "{r},{t},part {i % 2}", "tail,relation,role, or --columns role,relation,tail"),
        ("Name,knows_how,other", "{h},{r},{t}", "may be a header or a fact"),
        ("", "{i},{h},{r},{t},1990", "--columns 2,3,4"),
        ("", "{h},{r},{t},{24 * i},0", "where a qualifier's key belongs"),
        ("who,did,what", "{h},{r},{t}", "may be a header or a fact"),
        ("who,did,what,where,how", "{h},{r},{t},wood,fast", "may be a header or a fact"),
        ("", "{h},{r},{t},{i % 2}", "--drop-columns 4"),
        ("", "{h},{r},{t},2014-01-1{i},book", "field 4 holds values such as '2014-01-10'"),
        ("head,relation,tail\na,r,b\ntail,relation,head", "{t},{r},{h}", "line 3: the header recurs in another order"),
    ],
)
def test_doubts_are_questions(read, header, row, message):
    with pytest.raises(InputError, match=re.escape(message)):
        read("a.csv", table(header, row))


@pytest.mark.parametrize("first", ["fox,feeds,hen", "wren,type,bird", "7,8,9"])
def test_an_ordinary_first_row_is_a_fact(read, first):
    assert read("a.csv", table(first, "{h},{r},{t}")) == [first.split(","), *FACTS]


def test_a_lone_first_row_is_a_fact_if_it_is_written_like_the_rest(read):
    assert len(read("a.csv", table("Ada,born in,London", "{h.title()},{r},{t.title()}"))) == 7


def test_words_above_iris_or_codes_are_a_header(read):
    assert read("a.csv", "thing,does,other\nx:a,x:r,x:b\n") == [["x:a", "x:r", "x:b"]]
    assert read("a.csv", "thing,does,other\nQ1,P1,Q2\n") == [["Q1", "P1", "Q2"]]
    assert len(read("a.csv", table("Q90,P9,Q91", "Q{i},P1,Q{i + 1}"))) == 7
    assert read("a.csv", "0,1,2\n3,1,4\n") == [list("012"), list("314")]


def test_a_relation_in_the_last_field_is_noticed(read):
    text = table("", "{h} {t} {r}", size=40)
    with pytest.raises(InputError, match="--columns 1,3,2"):
        read("a.txt", text)
    assert read("a.txt", text, columns=[1, 3, 2])[0] == ["e0", "r0", "e1"]


def test_options_for_columns(read):
    text = "id,head,relation,tail,k,l\n1,a,r,b,x,y\n"
    assert read("a.csv", text, keep_columns=["id", "L"]) == [[*"arb", "id", "1", "l", "y"]]
    assert read("a.csv", text, drop_columns=[5]) == [[*"arbly"]]
    assert read("a.csv", text, columns=[4, 3, 2], keep_columns=[]) == [[*"bra"]]
    assert (
        read("a.csv", "a,b\nb,c\n", relation="r")
        == read("a.csv", "to,from\nb,a\nc,b\n", relation="r")
        == [[*"arb"], [*"brc"]]
    )
    assert read("a.csv", "a,r,b,1\n", drop_columns=[4]) == [[*"arb"]]
    assert read("a.csv", table("who,did,what", "{h},{r},{t}"), header=True) == FACTS
    with pytest.raises(InputError, match="no column 'm'"):
        read("a.csv", text, drop_columns=["m"])


@pytest.mark.parametrize(
    ("name", "cell", "first"),
    [
        ("signed", "2021-01-{i % 18 + 10}", "year 2021"),
        ("signed", "{i % 28 + 1}/1/2021 10:00", "year 2021"),
        ("signed", "{i % 28 + 1} March 2021", "year 2021"),
        ("until", "{'present' if i % 2 else f'{2021 + i}-05'}", "year 2021"),
        ("signed", "3/{i % 28 + 1}/21", "year 2021"),
        ("signed", "{i % 28 + 1}-Mar-98", "year 1998"),
        ("start_date", "{44206 + i}", "year 2021"),
        ("dose", "{2.5 + i}mg", "number 2 to 3 mg"),
        ("x", "{110.5 + i if i else '\uff11\uff11\uff10.\uff15'}", "number 100 to 200"),
        ("created_at", "{1610000000 + i * 999}", "year 2021"),
        ("x", "{110 + i * 7.25:.2f}", "number 100 to 200"),
        ("x", "{1100 + i * 7.25:,.2f}", "number 1000 to 2000"),
        ("x", "{110 + i},50 €", "number 100 to 200 €"),
        ("salary", "{41000 + i * 100}", "number 40000 to 50000"),
        ("x", "{150 + i**3}", "number 100 to 200"),
        ("year", "{1950 + i}", "1950"),
        ("year", "{1950 + i}.0", "1950"),
        ("zip", "{10115 + i % 9 * 1000}", "10115"),
        ("store", "{101 + i % 9 * 50}", "101"),
        ("x", "{7 + i % 9 * 120:03}", "007"),
        ("version", "1.{10 + i % 9}", "1.10"),
        ("season", "{2010 + i % 9}-{11 + i % 9}", "2010-11"),
        ("replaces", "e{(i + 5) % 40}", "e5"),
        ("award", "The Prize of the Royal Society of Arts {i % 30}", "The Prize of the Royal Society of Arts 0"),
        ("rare", "{f'x{i}' if i % 4 == 0 else ''}", "x0"),
        ("ticket", "T-{random.getrandbits(20)}", None),
        ("n", "{i}", None),
        ("why", "{f'it was seen there on day {i}' if i % 2 == 0 else ''}", None),
    ],
)
def test_values(read, name, cell, first):
    rows = read("a.tsv", table(f"head\trelation\ttail\t{name}", "{h}\t{r}\t{t}\t" + cell, size=40))
    assert rows[0][3:] == ([name, first] if first else [])
    assert first or f"left out of the column {name!r}" in str(read.notes)


def test_what_marks_a_missing_amount_is_no_entity(read):
    marks = ["1.5", "NaN", "n/a", "#DIV/0!", "-", "NULL"]
    rows = read("a.csv", table("head,relation,tail,x,k", f"{{h}},{{r}},{{t}},{{{marks}[i]}},NA"))
    assert [row[3:] for row in rows] == [["x", "number 1 to 2", "k", "NA"]] + [["k", "NA"]] * 5


@pytest.mark.parametrize("block", [1, 7, 20, 1000])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_blocks_make_no_difference(read, monkeypatch, block, end):
    monkeypatch.setattr("pykeen_hyper.reading.text.BLOCK", block)
    text = end.join(['"a","r",b', "", 'c,r,"one\ntwo, ""three"""', "\ufeffd,r,\u00e9", 'e,r,12" single'])
    assert [row[2] for row in read("a.csv", text)] == ["b", 'one\ntwo, "three"', "\u00e9", '12" single']
    with pytest.raises(InputError, match="line 7: the relation is empty"):
        read("a.csv", f"{text}{end}f,,g")


def test_literals_in_tables(read):
    text = "head,relation,tail,on\n1.5,r,2021-01-10,2021-01-10\n"
    found = [read("a.csv", text, literals=policy)[0] for policy in ("bin", "keep", "drop")]
    assert found == [["1.5", "r", "2021-01-10", *more] for more in (["on", "year 2021"], ["on", "2021-01-10"], [])]


def test_splits_are_read_like_the_first(tmp_path):
    (tmp_path / "a.csv").write_text(table("head,relation,tail,ticket,x", "{h},{r},{t},T{i},{150 + i**3}", size=40))
    (tmp_path / "b.csv").write_text("x,ticket,head,relation,tail\n170,T99,e1,r0,e2\n")
    second = StatementFactory.from_paths(tmp_path / "a.csv", tmp_path / "b.csv")[1]
    assert rows_of(second) == [["e1", "r0", "e2", "x", "number 100 to 200"]]


def test_normal_forms_and_byte_order_marks(read):
    text = "\ufeffhead,relation,tail\nZ\u00fcrich,r,b\n\ufeffhead,relation,tail\nZu\u0308rich,r,b\n"
    assert read("a.csv", text, encoding="utf-8") == [["Z\u00fcrich", "r", "b"]]
    assert read("a.csv", text, entity_to_id={"Zu\u0308rich": 0, "b": 1}) == [["Zu\u0308rich", "r", "b"]]


def test_neo4j(read):
    text = ":START_ID(P),:END_ID(F),:TYPE,a:IGNORE,roles:string[],fee:float,on:string\n1,1,IN,x,cook;guard,150,1.10\n"
    assert read("a.csv", text) == [
        ["P:1", "IN", "F:1", "roles", "cook", "roles", "guard", "fee", "number 100 to 200", "on", "1.10"]
    ]
    assert read("a.csv", ":START_ID,:END_ID,start,end\na,b,x,y\n", relation="r") == [[*"arb", "start", "x", "end", "y"]]


def test_kgtk(read):
    edges = [
        "id node1 label node2 node2;label",
        "q1 e1 P580 ^1936-00-00T00:00:00Z/9",
        "e1 Q1 P69 Q7 'Seven'@en",
        "q2 e1 P512 Q9",
        "q3 q2 P1 Q3",
        "e2 Q1 label 'One'@en",
        "e3 Q1 P2048 +178Q174728",
    ]
    assert read("a.tsv", "\n".join(edges).replace(" ", "\t")) == [
        ["Q1", "P69", "Q7", "P580", "year 1936", "P512", "Q9"],
        ["Q1", "P2048", "number 100 to 200 Q174728"],
    ]
    assert read("a.csv", "id,node1,label,node2\ne1,a,r,b\ne2,e1,k,v\n") == [[*"arbkv"]]
    assert read("a.tsv", "id\tnode1\tlabel\tnode2\n1\t2\tr\t3\n2\t1\tr\t3\n") == [list("2r3"), list("1r3")]


def test_published_layouts(read):
    assert read("train2id.txt", "2\n0 1 7\n2 3 7\n") == [list("071"), list("273")]
    edges = [f"/a/[/r/IsA/,/c/{head}/,/c/z/]\t/r/IsA\t/c/{head}\t/c/z\t{{}}" for head in "ab"]
    expected = [[f"/c/{head}", "/r/IsA", "/c/z"] for head in "ab"]
    assert read("a.csv", "\n".join(edges)) == read("a.csv", "\r".join(edges)) == expected
    with pytest.raises(InputError, match=r"ConceptNet.* --columns 3,2,4 --drop-columns 1,5"):
        read("a.csv", commented := "\n".join(["# filtered", *edges]))
    assert read("a.csv", commented, columns=[3, 2, 4], drop_columns=[1, 5]) == expected
    header = "relation,x_index,x_id,x_type,x_name,y_index,y_id,y_type,y_name\n"
    assert read("kg.csv", header + "r,1,7,drug,A,2,7,gene,B\n") == [list("1r2")]
    assert read("a.tsv", "id\tsubject\tpredicate\tobject\tpublications\nu\ta\tr\tb\tP:1|P:2\n") == [
        [*"arb", "publications", "P:1", "publications", "P:2"]
    ]


@pytest.mark.parametrize(
    "source",
    [
        [["a", "r", 101.0, "k", 7], ["b", "r", np.int64(8), None, float("nan")]],
        [("head", "relation", "tail", "k"), ("a", "r", 101, 7), ("b", "r", 8, pd.NA)],
        [{"subject": "a", "predicate": "r", "object": 101.0, "k": 7}, {"object": 8, "subject": "b", "predicate": "r"}],
        pd.DataFrame([["a", "r", 101, "k", 7], ["b", "r", 8, None, None]]),
        pd.DataFrame({"s": ["a", "b"], "p": "r", "o": [101, 8], "k": [7, None]}).set_index("s"),
        pd.DataFrame({"head": ["a", "b"], "relation": "r", "tail": [101, 8], "qualifiers": [[["k", 7]], []]}),
    ],
)
def test_python_values(source):
    assert rows_of(StatementFactory.from_labeled_triples(source)) == [["a", "r", "101", "k", "7"], ["b", "r", "8"]]
