"""JSON objects, as lines or as one array. The native form is ``{"head", "relation", "tail", "qualifiers"}``."""

import gzip
import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import IO, Any

from ..escapes import printable
from .names import names_a_triple
from .statements import Labelled
from .text import MAX_LINE, LineError, Row, is_text

#: From an object to the statements in it. It raises ValueError with the cause of a fault.
Converter = Callable[[dict[str, Any], Counter[str]], Iterable[list[str]]]


def _distinct_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    record = dict(pairs)
    if len(record) < len(pairs):
        raise ValueError(
            f"the key {Counter(key for key, _ in pairs).most_common(1)[0][0]!r} stands twice in one object"
        )
    return record


# Numbers stay as they are written, since labels are text.
_decode = json.JSONDecoder(parse_int=str, parse_float=str, object_pairs_hook=_distinct_keys).raw_decode
_encode = json.JSONEncoder(ensure_ascii=False).encode
_BETWEEN = re.compile(r"[\s,\[\]]*")


def read_objects(lines: Iterator[str]) -> Iterator[tuple[int, dict[str, Any]]]:
    """The objects of a file, each after the number of its line. They may stand alone or in an array."""
    depth = read = 0
    for text in lines:
        read += 1
        number, start = read, 0
        while True:
            if text[start : start + 1] != "{":
                between = _BETWEEN.match(text, start)[0]  # type: ignore[index]
                depth += between.count("[") - between.count("]")
                number, start = number + between.count("\n"), start + len(between)
                if start == len(text):
                    break
            try:
                record, end = _decode(text, start)
            except json.JSONDecodeError as error:
                # An indented object goes on in the next lines. Doubling the text keeps the retries few.
                more = _lines_up_to(lines, len(text) - start) if error.pos >= len(text.rstrip()) else []
                if not more:
                    line = number + text.count("\n", start, min(error.pos, len(text.rstrip())))
                    raise LineError(line, f"not JSON ({error.msg}, column {error.colno})") from error
                if len(text) - start > MAX_LINE:
                    raise LineError(number, f"the object is longer than the limit of {MAX_LINE:,} characters") from None
                text, start, read = text[start:] + "".join(more), 0, read + len(more)
                continue
            except RecursionError:
                raise LineError(number, "the JSON is nested deeper than Python's limit of about 1,000 levels") from None
            except ValueError as error:
                raise LineError(number, str(error)) from error
            if not isinstance(record, dict):
                raise LineError(number, 'each statement must be a JSON object, with "head", "relation" and "tail"')
            yield number, record
            if end + 1 >= len(text) and text[-1] in "}\n":
                break
            number, start = number + text.count("\n", start, end), end
    if depth:
        raise LineError(read, "the file ends before its closing ], so it is cut short")


def _lines_up_to(lines: Iterator[str], size: int) -> list[str]:
    taken = []
    while size > 0 and (line := next(lines, "")):
        taken.append(line)
        size -= len(line)
    return taken


def unwrapped(objects: Iterable[tuple[int, dict[str, Any]]]) -> Iterator[tuple[int, Any]]:
    """KGX and NetworkX write one object, with a list of edges in it."""
    for number, record in objects:
        yield from ((number, edge) for edge in record[key]) if (key := edge_list(record)) else [(number, record)]


def edge_list(record: dict[str, Any]) -> str | None:
    """The key under which an object holds the records."""
    lists = (key for key in ("edges", "links", "triples", "statements") if isinstance(record.get(key), list))
    return None if names_a_triple(list(record)) else next(lists, None)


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


def native_line(statement: Labelled) -> bytes:
    line = _encode(dict(zip(("head", "relation", "tail", "qualifiers"), statement, strict=True)))
    return f"{printable(line)}\n".encode()


def write_native(file: IO[bytes], statements: Iterable[Labelled], path: Path | None = None) -> None:
    """Gzipped, if the file's ``path`` ends in .gz."""
    with gzip.open(file, "wb") if path and path.suffix == ".gz" else nullcontext(file) as out:
        out.writelines(map(native_line, statements))
