"""WikiPeople's n-ary JSON: ``{"P39_h": head, "P39_t": tail, "N": arity, key: [values]}``."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from .json_lines import label
from .literals import Date, Number, Text
from .names import as_relation


def is_wikipeople(record: dict[str, Any]) -> bool:
    return any(key.endswith("_h") for key in record) and not any(as_relation(key) for key in record)


def _value(raw: Any) -> str:
    """A literal is the fields of Wikidata's value joined by #, and one of them is a URL."""
    text = label(raw)
    if "http://" not in text:
        return text
    first = text.partition("#")[0]
    if first.endswith("Z") and "T" in first:
        return Date(first)
    return Number(f"{first} {text.rpartition('/')[2]}") if first[:1] in "+-" else Text(text)


def wikipeople(record: dict[str, Any], _: Counter[str]) -> Iterator[list[str]]:
    relations = [key[:-2] for key in record if key.endswith("_h")]
    if len(relations) != 1 or f"{relations[0]}_t" not in record:
        raise ValueError("a fact needs one key ending in _h and its partner ending in _t")
    main = (f"{relations[0]}_h", f"{relations[0]}_t")
    row = [label(record[main[0]]), relations[0], _value(record[main[1]])]
    for key, values in record.items():
        if key not in (*main, "N"):
            if values == []:
                raise ValueError(f"the key {key!r} has no value")
            for value in values if isinstance(values, list) else (values,):
                row += (key, _value(value))
    yield row
