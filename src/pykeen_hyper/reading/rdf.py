"""RDF. What is said of a triple's reifier (RDF 1.2, RDF-star or rdf:Statement) becomes its qualifiers."""

import io
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import PurePath
from typing import Any

from .literals import Category, Date, Number, Text
from .text import MAX_NESTING, LineError, Row
from .wikibase import Triple, split_claims

_RDF, _OWL = "http://www.w3.org/1999/02/22-rdf-syntax-ns#", "http://www.w3.org/2002/07/owl#"
_PARTS = {_RDF + name: i for i, name in enumerate(("subject", "predicate", "object"))} | {
    f"{_OWL}annotated{name}": i for i, name in enumerate(("Source", "Property", "Target"))
}
_QUAD = re.compile(r"""\s*(?:(?:<[^<>]*+>|_:\S++|"(?:[^"\\]|\\.)*+"(?:@[\w-]++|\^\^<[^<>]*+>)?+)\s*+){4}\.\s*""")
_NUMBERS = re.compile(r"(.*[iI]nteger|decimal|double|float|.*[iI]nt|.*[lL]ong|.*[sS]hort|.*[bB]yte)")
_DATES = ("date", "dateTime", "dateTimeStamp", "gYear", "gYearMonth")
#: Strings, comments and IRIs, which may hold anything, and the marks that open and close a quoted triple
_MARKS = re.compile(r'"(?:[^"\\\n]|\\.)*+"|<<|>>|<[^<>\s]*+>|#.*')
#: Stands for all the text that will be dropped, which makes up most of a dump
_UNREAD = Text('""')


def _escaped(mark: re.Match[str]) -> str:
    """Even the lenient parser stops at a backslash in an IRI."""
    return re.sub(r"\\(?!u[\dA-Fa-f]{4}|U[\dA-Fa-f]{8})", r"\\u005C", mark[0]) if mark[0][0] == "<" else mark[0]


class _Checked(io.RawIOBase):
    """Lines as bytes for the parser. It recurses into quoted triples, so their depth is checked first."""

    def __init__(self, lines: Iterable[str]) -> None:
        self.lines, self.pending, self.depth = enumerate(lines, start=1), bytearray(), 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while len(self.pending) < len(buffer) and (item := next(self.lines, None)):
            if self.depth or "<<" in item[1]:
                for mark in _MARKS.finditer(item[1]):
                    self.depth = max(0, self.depth + (mark[0] == "<<") - (mark[0] == ">>"))
                    if self.depth > MAX_NESTING:
                        raise LineError(item[0], f"triples are nested deeper than the limit of {MAX_NESTING}")
            # XML entities that each repeat the one before grow without bound.
            if "<!ENTITY" in item[1] and re.search(r"<!ENTITY[^>&]*&[^>&]*&", item[1]):
                raise LineError(item[0], "an XML entity may refer to at most one other")
            self.pending += (_MARKS.sub(_escaped, item[1]) if "\\" in item[1] else item[1]).encode()
        size = min(len(buffer), len(self.pending))
        buffer[:size] = self.pending[:size]
        del self.pending[:size]
        return size


class _Labels:
    """Terms as labels. The parser names anonymous nodes at random, so they are renamed in order of appearance."""

    def __init__(self, file_name: str, literals: str) -> None:
        import pyoxigraph

        self.terms, self.file_name, self.literals = pyoxigraph, file_name, literals
        #: One copy of each
        self.iris: dict[str, str] = {}
        self.blanks: dict[str, str] = {}

    def __call__(self, term: Any) -> str:
        if type(term) is self.terms.NamedNode:
            return self.iris.setdefault(iri := term.value, iri)
        if type(term) is self.terms.BlankNode:
            if len(term.value) < 28:  # named by the file
                return f"_:{term.value}"
            return self.blanks.setdefault(term.value, f"_:{self.file_name}#{len(self.blanks) + 1}")
        if type(term) is self.terms.Triple:
            return f"<<( {' '.join(map(self, term))} )>>"
        kind = term.datatype.value.partition("XMLSchema#")[2]
        if kind == "boolean":
            return Category({"1": "true", "0": "false"}.get(term.value, term.value))
        if kind in _DATES or _NUMBERS.fullmatch(kind):
            return (Date if kind in _DATES else Number)(term.value)
        if self.literals != "keep":
            return _UNREAD
        return Text(f'"{term.value}"@{term.language}' if term.language else f'"{term.value}"')


def is_rdf(sample: list[str]) -> bool:
    """Whether a file's first lines are RDF, in any syntax."""
    first = next((line.strip() for line in sample if not line.startswith("#")), "")
    return bool(re.match(r"@prefix |@base |(?i:prefix) +\S*: *<|<\?xml|<rdf:RDF|(<\S*>|_:\S+) +<\S*> .*\.$", first))


def _syntax(sample: list[str], name: PurePath) -> str:
    """TriG includes Turtle, N-Triples and RDF-star's ``<< s p o >>``."""
    if sample and re.match(r"\s*<(\?xml|!--|!DOCTYPE|\w+:RDF\b)", sample[0]):
        return "rdf"
    return "nq" if name.suffix.lower() == ".nq" or any(map(_QUAD.fullmatch, sample)) else "trig"


def read_rdf(
    lines: Iterable[str], sample: list[str], name: PurePath, literals: str, tally: Counter[str]
) -> Iterator[Row]:
    """A reifier may be described before it is introduced, so a file is held until its end."""
    import pyoxigraph

    syntax, label = pyoxigraph.RdfFormat.from_extension(_syntax(sample, name)), _Labels(name.name, literals)
    triples: list[Triple] = []
    reified: dict[str, list[Triple]] = defaultdict(list)
    graphs = set()
    try:
        # Real dumps have IRIs that are slightly invalid.
        for quad in pyoxigraph.parse(io.BufferedReader(_Checked(lines)), syntax, base_iri="file:///", lenient=True):
            subject, predicate, value, graph = quad
            if type(value) is pyoxigraph.Triple and predicate.value == _RDF + "reifies":
                reified[label(subject)].append(tuple(map(label, value)))
            else:
                triples.append((label(subject), label(predicate), label(value)))
            if type(graph) is not pyoxigraph.DefaultGraph:
                graphs.add(graph)
    except SyntaxError as error:
        raise LineError(error.lineno or 0, f"not valid RDF: {error.msg}") from error
    tally["names of graphs left out"] += len(graphs)
    if _RDF + "subject" in label.iris or _OWL + "annotatedSource" in label.iris:
        triples = _without_reification(triples, reified)
    claims, triples = split_claims(triples, label.iris, tally)
    rows = _with_reifiers(triples, reified, tally) if reified else map(list, triples)
    return ((0, row) for row in chain(claims, rows))


def _without_reification(triples: list[Triple], reified: dict[str, list[Triple]]) -> list[Triple]:
    """An rdf:Statement or owl:Axiom spells out its triple in three others. It joins the ``reified``."""
    parts: dict[str, dict[int, str]] = defaultdict(dict)
    for subject, predicate, value in triples:
        if predicate in _PARTS:
            parts[subject][_PARTS[predicate]] = value
    whole: dict[str, list[Triple]] = {
        node: [(found[0], found[1], found[2])] for node, found in parts.items() if len(found) == 3
    }
    reified |= whole
    classes = (_RDF + "Statement", _OWL + "Axiom")
    return [triple for triple in triples if triple[0] not in whole or not (triple[1] in _PARTS or triple[2] in classes)]


def _with_reifiers(plain: list[Triple], reified: dict[str, list[Triple]], tally: Counter[str]) -> Iterator[list[str]]:
    qualifiers: dict[str, list[str]] = defaultdict(list)
    for subject, *pair in plain:
        if subject in reified:
            qualifiers[subject] += pair
    qualified = {main for reifier in qualifiers for main in reified[reifier]}
    unasserted = {main for mains in reified.values() for main in mains}
    for main in plain:
        unasserted.discard(main)
        if main[0] not in reified and main not in qualified:
            yield list(main)
    for reifier, pairs in qualifiers.items():
        for main in reified[reifier]:
            yield [*main, *pairs]
    tally["quoted triples read as facts, though the file does not assert them"] += len(unasserted & qualified)
    tally["quoted triples skipped that are neither asserted nor described"] += len(unasserted - qualified)
