"""The options for reading a user's files."""

import csv
import logging
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any

import click

from .common import echo

#: A file to read statements from
SOURCE = click.Path(exists=True, dir_okay=False, allow_dash=True, path_type=Path)

_READING: dict[str, dict[str, Any]] = {
    "--format": {
        "type": click.Choice(["table", "json", "rdf", "excel", "parquet"]),
        "help": "If the file's name does not tell.",
    },
    "--columns": {"metavar": "HEAD,RELATION,TAIL", "help": "A table's main columns, by name or by position from 1."},
    "--relation": {"metavar": "NAME", "help": "The relation of every row, for a table that has no column for it."},
    "--keep-columns": {"metavar": "A,B", "help": "Only these further columns are qualifiers."},
    "--drop-columns": {"metavar": "A,B", "help": "Leave these columns out."},
    "--header/--no-header": {"default": None, "help": "Whether a table has a header, if that is unclear."},
    "--delimiter": {"help": "The character between a table's fields, if that is unclear."},
    "--sheet": {"help": "Which sheet of a spreadsheet to read."},
    "--encoding": {"help": "If it is not UTF-8."},
    "--literals": {
        "type": click.Choice(["bin", "keep", "drop"]),
        "help": "For dates, amounts and free text. bin, the default, groups the first two and drops the last.",
    },
}


def reading_options(command: Callable[..., None]) -> Callable[..., None]:
    """Adds the options for reading files, and passes those that are given as one argument, ``reading``."""

    @wraps(command)
    def wrapper(**arguments: Any) -> None:
        names = (flag.partition("/")[0][2:].replace("-", "_") for flag in _READING)
        reading = {name: value for name in names if (value := arguments.pop(name)) is not None}
        reading |= {name: next(csv.reader([value]), []) for name, value in reading.items() if name.endswith("columns")}
        if reading.get("delimiter") in ("\\t", "tab"):
            reading["delimiter"] = "\t"
        _announce_layouts()
        command(reading=reading, **arguments)

    for flag, settings in reversed(_READING.items()):
        wrapper = click.option(flag, **settings)(wrapper)
    return wrapper


class _Echo(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        echo(record.getMessage(), err=True)


_ECHO = _Echo()


def _announce_layouts() -> None:
    """From here on, say in one line how each file is understood."""
    logger = logging.getLogger("pykeen_hyper.reading.layout")
    logger.setLevel(logging.INFO)
    logger.addHandler(_ECHO)
    logger.propagate = False
    click.get_current_context().call_on_close(lambda: logger.setLevel(logging.NOTSET))
