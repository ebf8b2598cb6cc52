"""Commands that look at a user's files."""

import sys
from itertools import islice
from pathlib import Path
from typing import Any

import click

from ..escapes import printable_lines
from ..files import require_absent, require_not_input
from .common import FILE, echo, json_option, print_json
from .reading import reading_options


@click.command()
@click.argument("files", metavar="FILE...", nargs=-1, required=True, type=FILE)
@json_option
@reading_options
def inspect(files: tuple[Path, ...], as_json: bool, reading: dict[str, Any]) -> None:
    """Describe files of statements. For several, such as splits, also show their overlap."""
    from ..reading import summary

    result = summary.inspect(*files, **reading)
    if as_json:
        return print_json(result)
    for file in result.get("files", [result]):
        lengths = ", ".join(
            f"{number:,} with {count}" for count, number in file["statements_by_qualifier_count"].items()
        )
        rare = ", ".join(f"{label} ({count})" for label, count in islice(file["rare_relations"].items(), 5))
        rare = rare and f", such as {rare}"
        echo(file["file"])
        echo(f"  {file['statements']:,} statements, {file['entities']:,} entities, {file['relations']:,} relations")
        echo(f"  {file['share_with_qualifiers']:.1%} have qualifiers: {lengths}")
        echo(f"  {len(file['rare_relations']):,} relations have at most {summary.RARE} statements{rare}")
    for pair in result.get("overlap", ()):
        echo(f"{pair['second']} against {pair['first']}")
        echo(f"  {pair['statements']:,} statements are in both, and {pair['main_triples']:,} share a main triple")
        echo(f"  {pair['with_unseen_head_or_tail']:,} have a head or tail that {pair['first']} lacks")


@click.command()
@click.argument("file", type=FILE)
@click.option("--out", type=click.Path(dir_okay=False, path_type=Path), help="The file to write; by default, print.")
@click.option("--overwrite", is_flag=True, help="Replace that file if it exists.")
@reading_options
def convert(file: Path, out: Path | None, overwrite: bool, reading: dict[str, Any]) -> None:
    """Write FILE's statements as JSON Lines, the native format."""
    if out:
        require_not_input([out], [file])
        require_absent(out, overwrite=overwrite)
    from ..bridge.factory import StatementFactory

    factory = StatementFactory.from_path(file, **reading)
    if out:
        factory.to_json_lines(out)
    else:
        sys.stdout.buffer.writelines(printable_lines(line.decode()).encode() for line in factory.json_lines())


COMMANDS = [inspect, convert]
