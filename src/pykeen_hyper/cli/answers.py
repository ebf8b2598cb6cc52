"""Commands that use a trained run."""

from pathlib import Path
from typing import Any

import click

from .common import (
    FILE,
    device_option,
    echo,
    folder_argument,
    json_option,
    open_run,
    overwrite_option,
    print_json,
    print_metrics,
    print_table,
    top_option,
)
from .reading import reading_options


def _qualifier(text: str, keys: Any) -> tuple[str, str | None]:
    """A key may itself hold a = sign, as IRIs do."""
    splits = [(text[:i], text[i + 1 :]) for i, mark in enumerate(text) if mark == "="]
    if not splits:
        raise click.BadParameter(f"needs KEY=VALUE, not {text!r}.", param_hint="--qualifier")
    key, value = next((pair for pair in splits if pair[0] in keys), splits[0])
    return key, None if value == "?" else value


@click.command()
@folder_argument
@click.argument("query", nargs=-1, metavar="[HEAD RELATION TAIL]")
@click.option(
    "--qualifier",
    "qualifiers",
    multiple=True,
    metavar="KEY=VALUE",
    help="A qualifier of the query; its value may be ?.",
)
@click.option("--file", "source", type=FILE, help="A file of queries, each with one ?, in place of a single query.")
@click.option("--hide-known", is_flag=True, help="Leave out answers that are in the run's data.")
@top_option(10)
@json_option
@device_option
@reading_options
def predict(
    folder: Path,
    query: tuple[str, ...],
    qualifiers: tuple[str, ...],
    source: Path | None,
    as_json: bool,
    device: str | None,
    reading: dict[str, Any],
    **options: Any,
) -> None:
    """Rank entities for the place that is "?": the head, the tail or a qualifier's value."""
    if (query or qualifiers) if source else len(query) != 3:
        raise click.UsageError('Give either HEAD RELATION TAIL, with "?" in quotes for one entity, or --file.')
    run = open_run(folder, device)
    if source:
        table = run.predict_many(source, **options, **reading)
    else:
        head, tail = (None if label == "?" else label for label in query[::2])
        pairs = [_qualifier(text, run.splits.training.relation_to_id) for text in qualifiers]
        table = run.predict(head, query[1], tail, pairs, **options)
    print_table(table, as_json)


@click.command()
@folder_argument
@click.option("--relation", help="Search one relation, and not the whole graph.")
@top_option(100)
@json_option
@device_option
def missing(folder: Path, relation: str | None, top: int, as_json: bool, device: str | None) -> None:
    """List the most likely triples that the graph lacks."""
    print_table(open_run(folder, device).missing(relation, top=top), as_json)


@click.command()
@folder_argument
@click.argument("entity")
@top_option(10)
@json_option
def neighbours(folder: Path, entity: str, top: int, as_json: bool) -> None:
    """List the entities most similar to ENTITY."""
    print_table(open_run(folder).neighbours(entity, top=top), as_json)


@click.command()
@folder_argument
@click.option("--test", "source", type=FILE, help="New statements, in place of the run's test data.")
@click.option("--classification", is_flag=True, help="Also measure triple classification on the run's test data.")
@json_option
@device_option
@reading_options
def evaluate(
    folder: Path, source: Path | None, classification: bool, as_json: bool, device: str | None, reading: dict[str, Any]
) -> None:
    """Measure a run: overall, with and without qualifiers, and by relation."""
    run = open_run(folder, device)
    result = run.evaluate(source, **reading) | (
        {"classification": run.classification_accuracy()} if classification else {}
    )
    if as_json:
        return print_json(result)
    rows = {
        f"all, {result['protocol']} protocol ({result['statements']:,})": result["test"],
        "frequency baseline": result["baseline"],
    }
    rows |= {f"{side}s": values for side, values in result["by_side"].items()}
    rows |= {f"{kind} qualifiers": values for kind, values in result["by_qualifiers"].items()}
    print_metrics(rows | {f"relation {label}": values for label, values in result["by_relation"].items()})
    if classification:
        click.echo(f"Triple classification: {result['classification']['accuracy']:.1%} right")


@click.command()
@folder_argument
@click.argument("source", metavar="FILE", type=FILE)
@click.option(
    "--valid", "validation", type=FILE, help="True statements to calibrate on, in place of the run's validation data."
)
@json_option
@device_option
@reading_options
def classify(
    folder: Path, source: Path, validation: Path | None, as_json: bool, device: str | None, reading: dict[str, Any]
) -> None:
    """Give each statement in FILE a verdict and a probability."""
    run = open_run(folder, device)
    run = run.with_validation(validation, **reading) if validation else run
    table = run.classify(source, **reading)
    click.echo(run.negatives, err=True)
    print_table(table, as_json)


@click.command()
@folder_argument
@click.option(
    "--out", type=click.Path(file_okay=False, path_type=Path), help="The folder to write; by default DIR/export."
)
@overwrite_option
def export(folder: Path, out: Path | None, overwrite: bool) -> None:
    """Write labelled vectors as NPZ and TSV, and an HRS model's hierarchy."""
    for path in open_run(folder).export(out or folder / "export", overwrite=overwrite):
        echo(path)


@click.command()
@folder_argument
@click.option(
    "--out", type=click.Path(dir_okay=False, path_type=Path), help="The file to write; by default DIR/report.html."
)
@overwrite_option
def report(folder: Path, out: Path | None, overwrite: bool) -> None:
    """Write one HTML page about the run."""
    echo(open_run(folder).report(out or folder / "report.html", overwrite=overwrite))


COMMANDS = [predict, missing, neighbours, evaluate, classify, export, report]
