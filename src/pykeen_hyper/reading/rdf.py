"""N-Triples and Turtle. What is said of a triple's reifier (RDF 1.2, or RDF-star's syntax) becomes its qualifiers."""

import io
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from .literals import Category, Date, Number, Text
from .text import MAX_NESTING, LineError, Row

_REIFIES = "http://www.w3.org/1999/02/22-rdf-syntax-ns#reifies"
_NUMBERS = re.compile(r"(.*[iI]nteger|decimal|double|float|.*[iI]nt|.*[lL]ong|.*[sS]hort|.*[bB]yte)")
_DATES = ("date", "dateTime", "dateTimeStamp", "gYear", "gYearMonth")
#: Strings, comments and IRIs, which may hold anything, and the marks that open and close a quoted triple
_MARKS = re.compile(r'"(?:[^"\\\n]|\\.)*+"|<<|>>|<[^<>\s]*+>|#.*')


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
            self.pending += item[1].encode()
        size = min(len(buffer), len(self.pending))
        buffer[:size] = self.pending[:size]
        del self.pending[:size]
        return size


class _Labels:
    """Terms as labels. The parser names anonymous nodes at random, so they are renamed in order of appearance."""

    def __init__(self, file_name: str) -> None:
        import pyoxigraph

        self.terms, self.file_name = pyoxigraph, file_name
        self.blanks: dict[str, str] = {}

    def __call__(self, term: Any) -> str:
        if type(term) is self.terms.NamedNode:
            return term.value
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
        return Text(f'"{term.value}"@{term.language}' if term.language else f'"{term.value}"')


def read_rdf(lines: Callable[[], Iterable[str]], file_name: str, tally: Counter[str]) -> Iterator[Row]:
    """Turtle includes N-Triples, and RDF-star's ``<< s p o >>``. The parser gives no line numbers but for faults."""
    import pyoxigraph

    def triples() -> Iterator[Any]:
        return pyoxigraph.parse(io.BufferedReader(_Checked(lines())), pyoxigraph.RdfFormat.TURTLE, base_iri="file:///")

    label = _Labels(file_name)
    try:
        # A reifier may be described before it is introduced, so files that have any are held until their end.
        if any(mark in line for line in lines() for mark in ("<<", "{|", "~")):
            yield from _with_reifiers(triples(), label, tally)
        else:
            for triple in triples():
                yield 0, [label(triple.subject), triple.predicate.value, label(triple.object)]
    except SyntaxError as error:
        raise LineError(error.lineno or 0, f"not valid RDF: {error.msg}") from error


def _with_reifiers(triples: Iterable[Any], label: _Labels, tally: Counter[str]) -> Iterator[Row]:
    shared: dict[str, str] = {}

    def labels(triple: Any) -> tuple[str, ...]:
        terms = (label(triple.subject), triple.predicate.value, label(triple.object))
        return tuple(shared.setdefault(term, term) if type(term) is str else term for term in terms)

    plain, reified = [], defaultdict(list)
    for triple in triples:
        if triple.predicate.value == _REIFIES and type(triple.object) is label.terms.Triple:
            reified[label(triple.subject)].append(labels(triple.object))
        else:
            plain.append(labels(triple))
    qualifiers: dict[str, list[str]] = defaultdict(list)
    for subject, *pair in plain:
        if subject in reified:
            qualifiers[subject] += pair
    qualified = {main for reifier in qualifiers for main in reified[reifier]}
    unasserted = {main for mains in reified.values() for main in mains}
    for main in plain:
        unasserted.discard(main)
        if main[0] not in reified and main not in qualified:
            yield 0, list(main)
    for reifier, pairs in qualifiers.items():
        for main in reified[reifier]:
            yield 0, [*main, *pairs]
    tally["quoted triples read as facts, though the file does not assert them"] += len(unasserted & qualified)
    tally["quoted triples skipped that are neither asserted nor described"] += len(unasserted - qualified)
