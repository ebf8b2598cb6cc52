"""Commands that look at a user's files."""

import sys
from collections.abc import Iterator
from contextlib import nullcontext
from itertools import islice
from pathlib import Path
from typing import Any

import click

from ..files import replacing, require_absent, require_not_input
from .common import counted, echo, json_option, print_json
from .reading import SOURCE, reading_options

_SHOWN = 10


@click.command()
@click.argument("files", metavar="FILE...", nargs=-1, required=True, type=SOURCE)
@json_option
@reading_options
def inspect(files: tuple[Path, ...], as_json: bool, reading: dict[str, Any]) -> None:
    """Describe files of statements. For several, such as splits, also show their overlap."""
    from ..reading import summary

    result = summary.inspect(*files, **reading)
    if as_json:
        return print_json(result)
    for file in result.get("files", [result]):
        for line in _file_lines(file, summary.RARE):
            echo(line)
    for pair in result.get("overlap", ()):
        echo(f"{pair['second']} against {pair['first']}")
        echo(f"  {pair['statements']:,} statements are in both, and {pair['main_triples']:,} share a main triple")
        echo(f"  {pair['mirrored']:,} ({pair['mirrored_share']:.1%}) mirror a fact in {pair['first']}")
        echo(f"  {pair['with_unseen_head_or_tail']:,} have a head or tail that {pair['first']} lacks")


def _file_lines(file: dict[str, Any], rare_limit: int) -> Iterator[str]:
    lengths = ", ".join(f"{number:,} with {count}" for count, number in file["statements_by_qualifier_count"].items())
    rare = ", ".join(f"{label} ({count})" for label, count in islice(file["rare_relations"].items(), 5))
    rare = rare and f", such as {rare}"
    yield file["file"]
    sizes = {"statement": file["statements"], "entity": file["entities"], "relation": file["relations"]}
    yield "  " + ", ".join(counted(number, noun) for noun, number in sizes.items())
    yield f"  {file['share_with_qualifiers']:.1%} have qualifiers: {lengths}"
    yield f"  {counted(len(file['rare_relations']), 'relation')} with at most {rare_limit} statements{rare}"
    for kind in ("symmetric", "inverse", "duplicate"):
        if found := [item if kind == "symmetric" else " and ".join(item) for item in file[f"{kind}_relations"]]:
            more = f"; and {len(found) - _SHOWN:,} more, which --json lists" * (len(found) > _SHOWN)
            yield f"  {kind} relations: {'; '.join(found[:_SHOWN])}{more}"


@click.command()
@click.argument("file", type=SOURCE)
@click.option("--out", type=click.Path(dir_okay=False, path_type=Path), help="The file to write; by default, print.")
@click.option("--overwrite", is_flag=True, help="Replace that file if it exists.")
@reading_options
def convert(file: Path, out: Path | None, overwrite: bool, reading: dict[str, Any]) -> None:
    """Write FILE's statements as JSON Lines, the native format."""
    if out:
        require_not_input([out], [file])
        require_absent(out, overwrite=overwrite)
    from ..reading.json_lines import write_native
    from ..reading.numbering import read_together

    statements = read_together([file], **reading).labelled()
    with replacing(out, binary=True) if out else nullcontext(sys.stdout.buffer) as target:
        write_native(target, statements, out)


COMMANDS = [inspect, convert]
