"""The command line: it parses, calls the library, and prints. The library is imported only once a command runs."""

import errno
import io
import logging
import sys
from typing import Any

import click

from ..errors import InputError
from ..escapes import printable_lines
from . import answers, files, training
from .process import keep_freed_memory


class _Notes(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return printable_lines(super().format(record))


class _Commands(click.Group):
    """A user's mistake gets one message and no traceback."""

    def invoke(self, context: click.Context) -> Any:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")
        notes = logging.StreamHandler()
        notes.setFormatter(_Notes())
        notes.setLevel(logging.WARNING)  # PyKEEN lowers its own level on import
        logging.basicConfig(handlers=[notes])
        keep_freed_memory()
        try:
            return super().invoke(context)
        except (InputError, FloatingPointError, OSError) as error:
            if (number := getattr(error, "errno", None)) == errno.EPIPE:
                raise
            raise click.ClickException(printable_lines(str(error).removeprefix(f"[Errno {number}] "))) from error


@click.group("pykeen-hyper", cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="pykeen-hyper")
def main() -> None:
    """Link prediction for knowledge graphs, with or without qualifiers."""


for _module in (training, answers, files):
    for _command in _module.COMMANDS:
        main.add_command(_command)
