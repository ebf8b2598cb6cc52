"""What the names of a table's columns say."""

import re
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple


class Family(NamedTuple):
    """Names that belong together."""

    heads: str
    tails: str
    #: The relation's names in this family, which settle a draw
    relations: str = ""
    #: A weak family's names often mean something else, such as where a fact comes from or when it held.
    weak: bool = False


FAMILIES = (
    Family("head", "tail", "relation"),
    Family("subject subj sub", "object obj", "predicate edge"),
    Family("node1", "node2", "label"),
    Family("entity1 ent1 e1 arg1", "entity2 ent2 e2 arg2", "relation"),
    Family("h", "t", "r"),
    Family("s", "o", "p"),
    Family("x", "y"),
    Family("source src origin", "target tgt dst dest destination", weak=True),
    Family("from", "to", weak=True),
    Family("start", "end", "type", weak=True),
    Family("subject entity item", "value", "property", weak=True),
)
#: What may stand beside a name, as in head_id. Of several such columns, the earliest here holds the label.
ENDINGS = ("", "id", "index", "idx", "entity", "node", "uri", "iri", "curie", "name", "label")
_RELATIONS = "relation predicate relationship rel pred metaedge edgetype edgelabel linktype"
_WEAK_RELATIONS = "type label property prop attribute edge link kind verb action interaction r p"


class Name(NamedTuple):
    family: Family
    #: 0 for the head, 1 for the tail
    side: int
    ending: str


def _spellings(stems: str, endings: Sequence[str] = ENDINGS) -> dict[str, str]:
    """Each way to write one of the stems, with its ending."""
    before = {ending + stem: ending for stem in stems.split() for ending in ("id", "entity", "node") if len(stem) > 2}
    return before | {stem + ending: ending for ending in endings for stem in stems.split()}


_ENDS: dict[str, list[Name]] = {}
for _family in FAMILIES:
    for _side, _stems in enumerate((_family.heads, _family.tails)):
        for _spelling, _ending in _spellings(_stems).items():
            if _spelling not in ("x", "y"):  # alone, they are coordinates
                _ENDS.setdefault(_spelling, []).append(Name(_family, _side, _ending))
_STRONG, _WEAK = (_spellings(stems, (*ENDINGS, "type")) for stems in (_RELATIONS, _WEAK_RELATIONS))


def folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).strip().casefold()


def words(name: str) -> list[str]:
    return re.findall(r"[^\W\d_]+|\d+", folded(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)))


def plain(name: str) -> str:
    """Neo4j writes :START_ID(Person) or personId:START_ID."""
    neo4j = re.search(r":(START_ID|END_ID|TYPE)\b", name, re.IGNORECASE)
    return "".join(words(neo4j[1] if neo4j else name))


def as_end(name: str) -> list[Name]:
    """The ways in which this is the name of a head or a tail."""
    return _ENDS.get(plain(name), [])


def as_relation(name: str) -> int:
    """2 if this can only name the relation, 1 if it may, and otherwise 0."""
    return 2 if plain(name) in _STRONG else int(plain(name) in _WEAK)


def relation_stem(name: str) -> tuple[str, int]:
    """A relation's name without its ending, and that ending's rank."""
    ending = (_STRONG | _WEAK)[plain(name)]
    return plain(name).removesuffix(ending), (*ENDINGS, "type").index(ending)


def pairs(names: Sequence[str]) -> list[tuple[int, int, Name, Name]]:
    """The places of a head and a tail whose names belong together."""
    ends = [(place, end) for place, name in enumerate(names) for end in as_end(name)]
    return [(i, j, a, b) for i, a in ends for j, b in ends if a.family == b.family and a.side < b.side]


def names_a_triple(cells: Sequence[str]) -> bool:
    return len({end.side for cell in cells for end in as_end(cell)}) == 2 and any(map(as_relation, cells))


def usual_names(cells: Sequence[str]) -> int:
    """How many of head, relation and tail have a usual name here. Short ones may be an accident."""
    long = [cell for cell in cells if len(cell) > 2]
    return len({end.side for cell in long for end in as_end(cell)}) + any(map(as_relation, long))


def is_numbering(names: Sequence[str]) -> bool:
    """Whether these are the names that a program gives to unnamed columns, such as 0, 1, 2 or V1, V2, V3."""
    match = re.fullmatch(r"(|v|x|_c|f|(?:col|column|field|unnamed:)[ _.]?)([01])", folded(names[0])) if names else None
    return match is not None and all(folded(name) == f"{match[1]}{int(match[2]) + i}" for i, name in enumerate(names))


def places_of(wanted: Sequence[str], names: Sequence[str]) -> list[int] | None:
    """Where the wanted names stand, or None if one is missing."""
    known = list(map(folded, names))
    return [known.index(folded(name)) for name in wanted] if set(map(folded, wanted)) <= set(known) else None
