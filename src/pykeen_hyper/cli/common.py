"""Options and output that several commands share."""

import codecs
import json
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ..escapes import printable, printable_lines
from .imports import deferred_imports
from .process import lasting_objects

if TYPE_CHECKING:
    import pandas as pd

    from ..runs.run import Run

FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
folder_argument = click.argument("folder", metavar="DIR", type=click.Path(exists=True, file_okay=False, path_type=Path))
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
overwrite_option = click.option("--overwrite", is_flag=True, help="Also replace files that this command did not write.")
names_option = click.option("--names", type=FILE, help="A file of ids and their readable names.")
device_option = click.option("--device", help="cpu or cuda. By default a GPU if there is one.")


def counted(number: int, noun: str) -> str:
    plural = noun[:-1] + "ies" if noun.endswith("y") else noun + "s"
    return f"{number:,} {noun if number == 1 else plural}"


def top_option(default: int) -> Callable[..., Any]:
    return click.option(
        "--top", type=click.IntRange(min=1), default=default, show_default=True, help="How many to show."
    )


def open_run(folder: Path, device: str | None = None, names: Path | None = None) -> "Run":
    with lasting_objects(), deferred_imports():
        from ..runs.folder import load

    run = load(folder, device=device)
    return run.with_names(names) if names else run


def echo(line: object, *, err: bool = False) -> None:
    """Print one line that may hold users' text, such as labels and file names."""
    click.echo(printable(str(line)), err=err)


def _needs_ascii() -> bool:
    """Whether standard output may lack some characters, which JSON then has to escape."""
    return codecs.lookup(sys.stdout.encoding or "utf-8").name != "utf-8"


def print_json(value: Any) -> None:
    click.echo(printable_lines(json.dumps(value, indent=2, ensure_ascii=_needs_ascii())))


def print_table(table: "pd.DataFrame", as_json: bool) -> None:
    from ..runs.tables import write_frame

    for assumption in filter(None, map(table.attrs.get, ("assumes", "negatives"))):
        click.echo(assumption, err=True)
    if as_json:
        echo(table.to_json(orient="records", force_ascii=_needs_ascii()))
    else:
        write_frame(sys.stdout, table)


def print_metrics(rows: Mapping[str, Mapping[str, float] | None]) -> None:
    click.echo(f"{'MRR':>6} {'Hits@1':>7} {'Hits@3':>7} {'Hits@10':>8} {'mean rank':>10}")
    for name, row in rows.items():
        if row:
            count = f" ({row['statements']:,})" if "statements" in row else ""
            echo("{mrr:6.3f} {hits@1:7.3f} {hits@3:7.3f} {hits@10:8.3f} {mr:10.1f}  ".format_map(row) + name + count)
