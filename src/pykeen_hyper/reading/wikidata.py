"""Wikidata's JSON dump: an array with one entity on each line."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from .json_lines import label
from .literals import Category, Date, Number, Text

_YEAR = 9  # as a precision
_PREFIXES = {"item": "Q", "property": "P", "lexeme": "L"}


def is_wikidata(record: dict[str, Any]) -> bool:
    return "entities" in record or ("id" in record and ("claims" in record or "labels" in record))


def _value(snak: dict[str, Any]) -> str | None:
    """None for "no value" and "unknown value", and for values of a deleted property."""
    if snak["snaktype"] != "value" or "datavalue" not in snak:
        return None
    kind, value = snak["datavalue"]["type"], snak["datavalue"]["value"]
    if kind == "wikibase-entityid":
        return label(value.get("id") or _PREFIXES[value["entity-type"]] + value["numeric-id"])
    if kind == "time":
        # Below a year's precision, the digits of the year are not meant as they stand.
        coarse = int(value.get("precision", _YEAR)) < _YEAR
        return Category(f"{value['time']}/{value['precision']}") if coarse else Date(value["time"])
    if kind == "quantity":
        return Number(
            value["amount"] if value["unit"] == "1" else f"{value['amount']} {value['unit'].rpartition('/')[2]}"
        )
    if kind == "globecoordinate":
        return Text(f"{value['latitude']},{value['longitude']}")
    return Text(f"{value['text']}@{value['language']}" if kind == "monolingualtext" else value)


def wikidata(record: dict[str, Any], tally: Counter[str]) -> Iterator[list[str]]:
    # Special:EntityData wraps its entities, and an empty map is written as [].
    for entity in record["entities"].values() if "entities" in record else (record,):
        for claims in (entity.get("claims") or {}).values():
            for claim in claims:
                if claim.get("rank") == "deprecated":
                    tally["deprecated statements skipped"] += 1
                elif (tail := _value(claim["mainsnak"])) is None:
                    tally["statements skipped that have no value or an unknown one"] += 1
                else:
                    yield [label(entity["id"]), label(claim["mainsnak"]["property"]), tail, *_qualifiers(claim, tally)]


def _qualifiers(claim: dict[str, Any], tally: Counter[str]) -> Iterator[str]:
    for key, snaks in (claim.get("qualifiers") or {}).items():
        for value in map(_value, snaks):
            if value is None:
                tally["qualifiers skipped that have no value or an unknown one"] += 1
            else:
                yield from (key, value)
