"""Choosing the reader for a source, and running it."""

import logging
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import fields, replace
from itertools import chain, islice, tee
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

from ..errors import InputError, require_among
from . import delimited, json_lines, kgtk, names, neo4j, objects, published, rdf
from .excel import read_excel
from .header import split_header, without_repeats
from .layout import TRIPLE, Layout, Options
from .literals import POLICIES, resolve
from .parquet import read_parquet
from .roles import Earlier, resolve_layout
from .rows import Rows
from .statements import Arrays
from .table import read_table
from .text import MAX_LABEL, EncodingError, LineError, Row, lines_of, opened, read_blocks
from .wikidata import is_wikidata, wikidata
from .wikipeople import is_wikipeople, wikipeople

logger = logging.getLogger(__name__)

#: A file, a DataFrame, or rows as lists or dictionaries
Source: TypeAlias = str | os.PathLike[str] | Iterable[Any]

_SUFFIXES = {
    "table": ".csv .tsv",
    "json": ".json .jsonl .ndjson",
    "rdf": ".nt .ttl .nts .ttls .nq .trig .rdf .owl .xml",
    "excel": ".xlsx .xlsm .xlsb .xls .ods",
    "parquet": ".parquet .pq",
}
#: Lines from which the format and the delimiter are told
_SAMPLE = 50
_OF_COLUMNS = ("header", "names", "roles", "ragged", "relation")


class Read(NamedTuple):
    """A source's statements, in its order. Their numbers are places in ``labels``, which may repeat."""

    statements: Arrays
    labels: list[str]
    layout: Layout

    def rows(self) -> Iterator[list[str]]:
        """Each as ``[head, relation, tail, key, value, ...]``."""
        labelled = self.statements.labelled(self.labels, self.labels)
        return ([head, relation, tail, *chain.from_iterable(pairs)] for head, relation, tail, pairs in labelled)


class _Cells(NamedTuple):
    """What a reader gives."""

    rows: Rows
    #: What is known of the layout so far
    layout: Layout
    #: The columns' names, where the format keeps them apart from the rows
    header: list[str] | None = None
    #: Whether the rows are statements already, and no table
    final: bool = False


def is_file(source: Source) -> bool:
    return isinstance(source, str | os.PathLike)


def name_of(source: Source) -> str:
    if not isinstance(source, str | os.PathLike):
        return "the table"
    return "standard input" if os.fspath(source) == "-" else os.fspath(source)


def summarise(tally: Mapping[str, int]) -> str:
    return "; ".join(f"{number:,} {what}" for what, number in tally.items() if number)


def read(source: Source, tally: Counter[str], earlier: Earlier | None = None, **given: Any) -> Read:
    """Whatever is changed or left out is counted in ``tally``. ``given`` are the fields of `Options`."""
    earlier = earlier or Earlier()
    options = _checked({"literals": earlier.layout.literals, **given})
    try:
        if isinstance(source, str | os.PathLike):
            cells = _read_file(Path(source), options, earlier, tally)
        else:
            cells = _read_objects(source)
        result = _statements(cells, options, earlier, tally)
    except LineError as error:
        # An earlier file's encoding is for the files that need it, as what the commands print is UTF-8.
        encoding = isinstance(error, EncodingError) and not options.encoding and earlier.layout.encoding
        if encoding and Path(name_of(source)).is_file():
            tally.clear()
            return read(source, tally, earlier, **given | {"encoding": encoding})
        place = f", {'line' if is_file(source) else 'row'} {error.line}" if error.line else ""
        raise InputError(f"{name_of(source)}{place}: {error}.") from error
    if not len(result.statements) and not earlier.asking:
        raise InputError(f"{name_of(source)}: holds no statements ({summarise(tally) or 'it is empty'}).")
    return result


def read_rows(source: Source, tally: Counter[str], **options: Any) -> Iterator[list[str]]:
    return read(source, tally, **options).rows()


def _checked(given: dict[str, Any]) -> Options:
    given = {name: value for name, value in given.items() if value is not None}
    known = [field.name for field in fields(Options)]
    if unknown := [name for name in given if name not in known]:
        raise InputError(f"{unknown[0]!r} is no option for reading. There are: {', '.join(known)}.")
    for name in given.keys() & {"columns", "keep_columns", "drop_columns"}:
        if isinstance(given[name], str):
            raise InputError(f"{name} needs a list of names or positions, not {given[name]!r}.")
        given[name] = list(map(str, given[name]))
    options = Options(**given)
    require_among(POLICIES, literals=options.literals)
    require_among(_SUFFIXES, format=options.format or "table")
    if options.columns is not None and len(options.columns) != 3 - bool(options.relation):
        raise InputError(
            f"columns needs three names (head, relation, tail), or two beside --relation, not {options.columns}."
        )
    if options.delimiter is not None and len(options.delimiter) != 1:
        raise InputError(f"The delimiter must be one character, not {options.delimiter!r}.")
    return options


def _read_objects(source: Any) -> _Cells:
    if hasattr(source, "iloc"):
        # A DataFrame that was grouped or indexed by the triple's columns keeps them in its index.
        indexed = any(
            name is not None and (names.as_end(str(name)) or names.as_relation(str(name)))
            for name in source.index.names
        )
        source = source.reset_index() if indexed and set(source.index.names).isdisjoint(source.columns) else source
        return _Cells(objects.frame_rows(source), Layout("DataFrame"), [str(name).strip() for name in source.columns])
    rows = iter(source)
    first = list(islice(rows, 1))
    if first and isinstance(first[0], Mapping):
        header, table = objects.record_rows(enumerate(chain(first, rows), start=1))
        return _Cells(table, Layout("records"), header)
    return _Cells(Rows.of(objects.value_rows(chain(first, rows))), Layout("rows"))


def _read_file(path: Path, options: Options, earlier: Earlier, tally: Counter[str]) -> _Cells:
    with opened(path) as (file, name):
        by_name = next((kind for kind, suffixes in _SUFFIXES.items() if name.suffix.lower() in suffixes.split()), None)
        format = options.format or by_name
        if format == "excel":
            sheet, cells = read_excel(file, options.sheet, earlier.layout.sheet, tally)
            return _Cells(Rows.of(cells).stripped(), Layout(format, sheet=sheet))
        if format == "parquet":
            columns, rows = read_parquet(file)
            return _Cells(rows, Layout(format), columns)
        sample, blocks = _sampled(read_blocks(file, options.encoding))
        format = format or _format_of(sample)
        if format == "rdf":
            return _typed(rdf.read_rdf(lines_of(blocks), sample, name, options.literals, tally), "RDF", options, tally)
        if format == "json":
            return _read_json(lines_of(blocks), options, tally)
        delimiter = options.delimiter or delimited.find_delimiter(sample, earlier.layout.delimiter)
        header = None
        if not options.columns and options.header is None:
            header, blocks = published.known_header(blocks, sample, tally)
        return _Cells(delimited.read_cells(blocks, delimiter).stripped(), Layout(delimiter=delimiter), header)


def _sampled(blocks: Iterator[str]) -> tuple[list[str], Iterator[str]]:
    """The first lines that hold anything, and all blocks. A pipe can be read only once."""
    ahead, blocks = tee(blocks)
    return [line[:MAX_LABEL] for line in islice(filter(str.strip, lines_of(ahead)), _SAMPLE)], blocks


def _format_of(sample: list[str]) -> str:
    """For a pipe, or a name that does not tell."""
    return "json" if re.match(r'\s*\[?\s*\{\s*"', "".join(sample[:3])) else "rdf" if rdf.is_rdf(sample) else "table"


def _read_json(lines: Iterator[str], options: Options, tally: Counter[str]) -> _Cells:
    records = json_lines.read_objects(lines)
    first = list(islice(records, 1))
    record, records = first[0][1] if first else {}, chain(first, records)
    if not names.names_a_triple(list(record)):
        if is_wikidata(record):
            return _typed(json_lines.convert_objects(records, wikidata, tally), "Wikidata's JSON", options, tally)
        if is_wikipeople(record):
            return _typed(json_lines.convert_objects(records, wikipeople, tally), "WikiPeople's JSON", options, tally)
    header, rows = objects.record_rows(json_lines.unwrapped(records) if json_lines.edge_list(record) else records)
    return _Cells(rows, Layout("json"), header)


def _typed(rows: Iterable[Row], format: str, options: Options, tally: Counter[str]) -> _Cells:
    """Formats that mark their literals."""
    if given := [
        name
        for name, value in vars(options).items()
        if value is not None and name not in ("format", "encoding", "literals")
    ]:
        raise LineError(0, f"{', '.join(given)} applies to tables, but this file is read as {format}")
    resolved = ((line, kept) for line, row in rows if (kept := resolve(row, options.literals, tally)))
    return _Cells(Rows.of(resolved), Layout(format), final=True)


def _statements(cells: _Cells, options: Options, earlier: Earlier, tally: Counter[str]) -> Read:
    rows = cells.rows if cells.final else cells.rows.trimmed()
    known = replace(
        cells.layout, encoding=options.encoding, literals=options.literals, verbatim=earlier.layout.verbatim
    )
    if cells.final or not len(rows):
        plain = Layout(names=list(TRIPLE), roles=list(TRIPLE), ragged=True)
        return Read(read_table(rows, plain, tally), rows.labels, known)
    header, rows = _header(cells._replace(rows=rows), options, earlier, tally)
    line = max(int(rows.lines[0]) - 1, 0) if len(rows) and cells.header is None else 0
    if header is not None:
        rows = neo4j.relationships(header, without_repeats(header, rows, tally), tally)
        if not known.verbatim:
            header, rows = kgtk.fold_edges(header, rows, options.literals, tally, typed=known.delimiter == "\t")
    elif known.format == "rows" != earlier.layout.format:
        # Lists from Python are statements, in whatever order a file had its columns.
        earlier = replace(earlier, layout=Layout(verbatim=known.verbatim))
    if not len(rows):
        return _statements(cells._replace(rows=rows), options, earlier, tally)
    layout = resolve_layout(line, header, rows, options, earlier)
    layout = replace(known, **{name: getattr(layout, name) for name in _OF_COLUMNS})
    if not layout.verbatim:
        layout.prefixes = neo4j.id_prefixes(layout, earlier.layout if earlier.layout.names else layout)
    return Read(read_table(rows, layout, tally), rows.labels, layout)


def _header(cells: _Cells, options: Options, earlier: Earlier, tally: Counter[str]) -> tuple[list[str] | None, Rows]:
    header, rows = cells.header, cells.rows
    by_name = options.columns and not all(name.strip().isdecimal() for name in options.columns)
    if header is None:
        # Rows from Python are statements, unless the first spells out the usual names.
        spelled = (
            cells.layout.format != "rows"
            or by_name
            or (names.names_a_triple(rows.cells(0)) and names.usual_names(rows.cells(0)) > 1)
        )
        wanted = options.columns if by_name else earlier.triple_names()
        has = options.header if spelled or options.header else False
        header, rows = split_header(
            rows, tally, header=True if by_name and has is None else has, wanted=wanted, relations=earlier.relations
        )
    if header is None:
        return None, rows
    if (
        options.header is not True
        and names.is_numbering(header)
        and not (options.columns and names.places_of(options.columns, header))
    ):
        tally["header skipped that only numbers the columns"] += cells.header is None
        return None, rows
    if header[0] in ("", "Unnamed: 0") and names.is_numbering(header[1:]) and not options.columns:
        tally["unnamed first column left out as an index"] += 1
        return None, replace(rows, starts=rows.starts + 1, widths=rows.widths - 1)
    return header, rows
