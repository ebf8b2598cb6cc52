"""The statement nodes in the RDF of Wikidata and other Wikibases: p: leads to one, ps: and pq: hold its values."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from .literals import Date, Number, wikibase_time

Triple = tuple[str, ...]
_ONTOLOGY = "http://wikiba.se/ontology#"
_PROPERTY = re.compile(r"(.*/prop/)(.*?)/?(P\d+)")
#: What marks a subject as part of a dump's own apparatus: a sitelink, a data set, or the class of "no value"
_APPARATUS = (
    "http://schema.org/about",
    "http://schema.org/softwareVersion",
    "http://www.w3.org/2002/07/owl#onProperty",
)
#: An IRI's namespace, its kind such as "qualifier", and its property
Properties = dict[str, tuple[str, ...]]
#: For each subject, its predicates and objects
Nodes = dict[str, list[tuple[str, str]]]


def split_claims(
    triples: list[Triple], iris: Iterable[str], tally: Counter[str]
) -> tuple[list[list[str]], list[Triple]]:
    """The statements that have nodes, and the other triples. A property has the label of its wdt: form throughout."""
    properties = {iri: match.groups() for iri in iris if "/prop/" in iri and (match := _PROPERTY.fullmatch(iri))}
    if not any(kind == "statement" for _, kind, _ in properties.values()):
        return [], triples
    links = [triple for triple in triples if triple[1] in properties and not properties[triple[1]][1]]
    nodes: Nodes = defaultdict(list)
    for subject, predicate, value in triples:
        if (
            predicate in properties
            or predicate.startswith(_ONTOLOGY)
            or value.startswith(_ONTOLOGY)
            or predicate in _APPARATUS
        ):
            nodes[subject].append((predicate, value))
    claims = [claim for link in links for claim in _claim(link, nodes, properties, tally)]
    covered = {(subject, _direct(properties[predicate])) for subject, predicate, _ in links}
    direct = {iri for iri, (_, kind, _) in properties.items() if kind == "direct"}
    others = [t for t in triples if (t[:2] not in covered if t[1] in direct else t[0] not in nodes)]
    read = {iri for iri, (_, kind, _) in properties.items() if kind in ("", "direct", "statement", "qualifier")}
    left_out = sum(subject in nodes and predicate not in read for subject, predicate, _ in triples)
    tally["triples left out that are no claims, such as labels, ranks and references"] += left_out
    return claims, others


def _direct(parts: tuple[str, ...]) -> str:
    return f"{parts[0]}direct/{parts[2]}"


def _claim(link: Triple, nodes: Nodes, properties: Properties, tally: Counter[str]) -> Iterator[list[str]]:
    said = nodes.get(link[2], [])
    if (_ONTOLOGY + "rank", _ONTOLOGY + "DeprecatedRank") in said:
        tally["deprecated statements skipped"] += 1
        return
    found = [(properties[predicate], value) for predicate, value in said if predicate in properties]
    details = [dict(nodes.get(value, ())) for parts, value in found if parts[1].endswith("/value")]
    # An unknown value is a blank node, or an IRI that stands for one.
    known = [
        (parts, value) for parts, value in found if not value.startswith("_:") and "/.well-known/genid/" not in value
    ]
    tails = [_detailed(value, details) for parts, value in known if parts[1] == "statement"]
    pairs = [(_direct(parts), _detailed(value, details)) for parts, value in known if parts[1] == "qualifier"]
    tally["statements skipped that have no value or an unknown one"] += not tails
    tally["qualifiers skipped that have no value or an unknown one"] += sum(
        p[1] == "qualifier" for p, _ in found
    ) - len(pairs)
    for tail in tails:
        yield [link[0], _direct(properties[link[1]]), tail, *(label for pair in pairs for label in pair)]


def _detailed(value: str, details: list[dict[str, str]]) -> str:
    """A date's precision and an amount's unit stand in a node of their own."""
    for node in details:
        if isinstance(value, Date) and node.get(_ONTOLOGY + "timeValue") == value:
            precision = node.get(_ONTOLOGY + "timePrecision", "")
            return wikibase_time(value, int(precision)) if precision.isdecimal() else value
        if isinstance(value, Number) and node.get(_ONTOLOGY + "quantityAmount") == value:
            unit = node.get(_ONTOLOGY + "quantityUnit", "").rpartition("/")[2]
            return value if unit in ("", "Q199") else Number(f"{value} {unit}")  # Q199 is the number 1
    return value
