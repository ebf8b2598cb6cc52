"""The command line: it parses, calls the library, and prints. The library is imported only once a command runs."""

import errno
import logging
from typing import Any

import click

from ..errors import InputError
from . import answers, files, training


class _Commands(click.Group):
    """A user's mistake gets one message and no traceback."""

    def invoke(self, context: click.Context) -> Any:
        logging.basicConfig(format="%(message)s")
        logging.getLogger().handlers[0].setLevel(logging.WARNING)  # PyKEEN lowers its own level on import
        try:
            return super().invoke(context)
        except (InputError, FloatingPointError, OSError) as error:
            if getattr(error, "errno", None) == errno.EPIPE:
                raise
            raise click.ClickException(str(error)) from error


@click.group("pykeen-hyper", cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="pykeen-hyper")
def main() -> None:
    """Link prediction for knowledge graphs, with or without qualifiers."""


for _module in (training, answers, files):
    for _command in _module.COMMANDS:
        main.add_command(_command)
