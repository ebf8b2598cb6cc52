"""Wikidata's JSON dump: an array with one entity on each line."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from .json_lines import label
from .literals import Number, Text, wikibase_time

_PREFIXES = {"item": "Q", "property": "P", "lexeme": "L"}


def is_wikidata(record: dict[str, Any]) -> bool:
    parts = ("entities", "claims", "labels", "lemmas")
    return any(isinstance(record.get(part), dict) for part in parts) or record.get("claims") == []


def _value(snak: dict[str, Any]) -> str | None:
    """None for "no value" and "unknown value", and for values of a deleted property."""
    if snak["snaktype"] not in ("value", "somevalue", "novalue"):
        raise ValueError(f"{snak['snaktype']!r} is no snaktype")
    if snak["snaktype"] != "value" or "datavalue" not in snak:
        return None
    kind, value = snak["datavalue"]["type"], snak["datavalue"]["value"]
    if kind == "wikibase-entityid":
        return label(value.get("id") or _PREFIXES[value["entity-type"]] + value["numeric-id"])
    if kind == "time":
        return wikibase_time(value["time"], int(value.get("precision", 9)))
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
        tally["senses of lexemes left out"] += len(entity.get("senses") or ())
        tally["forms of lexemes left out"] += len(entity.get("forms") or ())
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
