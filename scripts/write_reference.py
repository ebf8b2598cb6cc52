"""Write docs/api.md and docs/commands.md from the docstrings and the commands' help. A test checks that they match."""

import ast
import inspect
import re
import textwrap
from functools import cached_property
from pathlib import Path

import click

import pykeen_hyper
from pykeen_hyper.cli import main

DOCS = Path(__file__).parents[1] / "docs"
NOTE = "<!-- Written by scripts/write_reference.py. Change the source, then run that. -->"
WIDTH = 116


def signature(name, function):
    """From the source, as `inspect.signature` prints types differently from one Python to the next."""
    definition = ast.parse(textwrap.dedent(inspect.getsource(function))).body[0]
    arguments = definition.args
    arguments.args = [argument for argument in arguments.args if argument.arg not in ("self", "cls")]
    for argument in ast.walk(arguments):
        if isinstance(argument, ast.arg):
            argument.annotation = None
    returns = f" -> {ast.unparse(definition.returns)}" if function.__name__ != "__init__" else ""
    line = f"{name}({ast.unparse(arguments)}){returns.removesuffix(' -> None')}"
    return "```text\n" + textwrap.fill(line, WIDTH, subsequent_indent="    ", break_on_hyphens=False) + "\n```"


def prose(docstring):
    """A Google-style docstring as Markdown."""
    for paragraph in inspect.cleandoc(docstring).split("\n\n"):
        title, _, body = paragraph.partition("\n")
        if title == "Args:":
            entries = (" ".join(entry.split()).split(": ", 1) for entry in re.split(r"\n(?=    \S)", body))
            yield "\n".join(f"- `{name}`: {text}" for name, text in entries)
        elif title in ("Returns:", "Raises:"):
            yield f"{title} {' '.join(body.split())}"
        else:
            yield paragraph


def members(kind):
    """A class's own public methods and properties that have a docstring."""
    for name, member in vars(kind).items():
        is_property = isinstance(member, property | cached_property)
        function = getattr(member, "__func__", member)
        if not name.startswith("_") and (is_property or inspect.isfunction(function)) and function.__doc__:
            yield f"### `{kind.__name__}.{name}`"
            yield from [] if is_property else [signature(name, function)]
            yield from prose(function.__doc__)


def api():
    yield from ("# API", NOTE, "Every name here is imported from `pykeen_hyper`.")
    values = {name: getattr(pykeen_hyper, name) for name in pykeen_hyper.__all__}
    for name, value in sorted(values.items(), key=lambda item: inspect.isclass(item[1])):
        yield f"## `{name}`"
        function = vars(value).get("__init__") if inspect.isclass(value) else value
        if function and Path(inspect.unwrap(function).__code__.co_filename).exists():  # a dataclass's has no source
            yield signature(name, function)
        yield from prose(value.__doc__)
        yield from members(value) if inspect.isclass(value) else ()


def commands():
    yield from ("# Commands", NOTE, "Results go to standard output, and progress and notes to standard error.")
    program = click.Context(main, info_name="pykeen-hyper", terminal_width=WIDTH, **main.context_settings)
    for name, command in main.commands.items():
        yield f"## `{name}`"
        yield f"```text\n{command.get_help(click.Context(command, program, name))}\n```"


def pages():
    return {DOCS / f"{page.__name__}.md": "\n\n".join(page()) + "\n" for page in (api, commands)}


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8")
