"""Files with one JSON object on each line. The native form is ``{"head", "relation", "tail", "qualifiers"}``."""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from .text import MAX_LINE, LineError, Row, is_text

#: From an object to the statements in it. It raises ValueError with the cause of a fault.
Converter = Callable[[dict[str, Any], Counter[str]], Iterable[list[str]]]
_FIELDS = ("head", "relation", "tail")


def _distinct_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    record = dict(pairs)
    if len(record) < len(pairs):
        raise ValueError(
            f"the key {Counter(key for key, _ in pairs).most_common(1)[0][0]!r} stands twice in one object"
        )
    return record


# Numbers stay as they are written, since labels are text.
_decode = json.JSONDecoder(parse_int=str, parse_float=str, object_pairs_hook=_distinct_keys).decode


def _indented_object(number: int, opening: str, rest: Iterator[tuple[int, str]]) -> str:
    """An object that is spread over lines ends at the brace below its opening one."""
    closing, parts, length = opening.rstrip().replace("{", "}"), [opening], 0
    for _, line in rest:
        parts.append(line)
        length += len(line)
        if length > MAX_LINE:
            raise LineError(number, f"the object is longer than the limit of {MAX_LINE:,} characters")
        if line.startswith(closing):
            break
    return "".join(parts)


def read_objects(lines: Iterable[str]) -> Iterator[tuple[int, dict[str, Any]]]:
    """Each line's object. The lines may also make up one array, as in Wikidata's dump."""
    open_array = False
    number = 0
    numbered = enumerate(lines, start=1)
    for number, line in numbered:
        line = (_indented_object(number, line, numbered) if line.strip() == "{" else line).strip().removesuffix(",")
        if line in ("", "[", "]"):
            open_array = line == "[" or (open_array and not line)
            continue
        try:
            value = _decode(line)
        except RecursionError:
            raise LineError(number, "the JSON is nested deeper than Python's limit of about 1,000 levels") from None
        except json.JSONDecodeError as error:
            raise LineError(number + error.lineno - 1, f"not JSON ({error.msg}, column {error.colno})") from error
        except ValueError as error:
            raise LineError(number, str(error)) from error
        for record in value if isinstance(value, list) else (value,):
            if not isinstance(record, dict):
                raise LineError(number, "each line must hold a JSON object")
            yield number, record
    if open_array:
        raise LineError(number, "the file ends before its closing ], so it is cut short")


def convert_objects(
    records: Iterable[tuple[int, dict[str, Any]]], convert: Converter, tally: Counter[str]
) -> Iterator[Row]:
    for number, record in records:
        try:
            for row in convert(record, tally):
                yield number, row
        except ValueError as error:
            raise LineError(number, str(error)) from error
        except (KeyError, TypeError, AttributeError) as error:
            raise LineError(number, f"the object is not laid out as this format needs ({error!r})") from error


def label(value: Any) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if not isinstance(value, str) or not (value.isascii() or is_text(value)):
        raise ValueError(f"a label must be text or a number, not {'null' if value is None else type(value).__name__}")
    return value


def native(record: dict[str, Any], _: Counter[str]) -> Iterator[list[str]]:
    if missing := [name for name in _FIELDS if name not in record]:
        raise ValueError(f"the object has no {missing[0]!r}; it needs head, relation and tail, and may have qualifiers")
    if len(record) > 3 + ("qualifiers" in record):
        extra = next(name for name in record if name not in (*_FIELDS, "qualifiers"))
        raise ValueError(f'{extra!r} is no field of a statement. Put it under "qualifiers", as [key, value]')
    row = [record["head"], record["relation"], record["tail"]]
    qualifiers = record.get("qualifiers") or ()
    for pair in map(list, qualifiers.items()) if isinstance(qualifiers, dict) else qualifiers:
        if not isinstance(pair, list) or len(pair) != 2:
            raise ValueError("each qualifier must be a pair, [key, value]")
        for value in pair[1] if isinstance(pair[1], list) and pair[1] else pair[1:]:
            row += (pair[0], value)
    yield list(map(label, row))


def native_line(head: str, relation: str, tail: str, qualifiers: Sequence[Sequence[str]]) -> str:
    record = {"head": head, "relation": relation, "tail": tail, "qualifiers": qualifiers}
    # These count as line ends in some readers.
    return re.sub("[\x85\u2028\u2029]", lambda match: f"\\u{ord(match[0]):04x}", json.dumps(record, ensure_ascii=False))
