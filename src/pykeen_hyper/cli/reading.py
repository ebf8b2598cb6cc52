"""The options for reading a user's files."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import click

_READING = {
    "format": click.option(
        "--format", type=click.Choice(["table", "json", "rdf"]), help="If the file's name does not tell."
    ),
    "columns": click.option(
        "--columns", metavar="HEAD,RELATION,TAIL", help="The names of a table's three main columns."
    ),
    "header": click.option(
        "--header/--no-header", default=None, help="Whether a table has a header, if that is unclear."
    ),
    "delimiter": click.option("--delimiter", help="The character between a table's fields, if that is unclear."),
    "encoding": click.option("--encoding", help="If it is not UTF-8."),
    "literals": click.option(
        "--literals",
        type=click.Choice(["bin", "keep", "drop"]),
        help="For typed values in RDF and Wikidata. bin, the default, groups dates and numbers, and drops free text.",
    ),
}


def reading_options(command: Callable[..., None]) -> Callable[..., None]:
    """Adds the options for reading files, and passes those that are given as one argument, ``reading``."""

    @wraps(command)
    def wrapper(**arguments: Any) -> None:
        reading = {name: value for name in _READING if (value := arguments.pop(name)) is not None}
        if "columns" in reading:
            reading["columns"] = reading["columns"].split(",")
        if reading.get("delimiter") in ("\\t", "tab"):
            reading["delimiter"] = "\t"
        command(reading=reading, **arguments)

    for option in reversed(_READING.values()):
        wrapper = option(wrapper)
    return wrapper
