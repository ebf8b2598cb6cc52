"""Commands that use a trained run."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from .common import (
    FILE,
    device_option,
    echo,
    folder_argument,
    json_option,
    names_option,
    open_run,
    overwrite_option,
    print_json,
    print_metrics,
    print_table,
    top_option,
)
from .reading import SOURCE, reading_options

if TYPE_CHECKING:
    from ..runs.run import Run

_candidates_option = click.option("--candidates", type=FILE, help="Answer only with the labels in this file.")
_qualifier_option = click.option(
    "--qualifier", "qualifiers", multiple=True, metavar="KEY=VALUE", help="A qualifier. In a query its value may be ?."
)


def _qualifier(text: str, run: "Run") -> tuple[str, str | None]:
    """A key may itself hold a = sign, as IRIs do."""
    splits = [(text[:i], text[i + 1 :]) for i, mark in enumerate(text) if mark == "="]
    if not splits:
        raise click.BadParameter(f"needs KEY=VALUE, not {text!r}.", param_hint="--qualifier")
    keys = {*run.splits.training.relation_to_id, *run.names.values()}
    key, value = next((pair for pair in splits if pair[0] in keys), splits[0])
    return key, None if value == "?" else value


@click.command()
@folder_argument
@click.argument("query", nargs=-1, metavar="[HEAD RELATION TAIL]")
@_qualifier_option
@click.option("--file", "source", type=SOURCE, help="A file of queries, each with one ?, in place of a single query.")
@click.option("--hide-known", is_flag=True, help="Leave out answers that are in the run's data.")
@_candidates_option
@names_option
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
    names: Path | None,
    reading: dict[str, Any],
    **options: Any,
) -> None:
    """Rank answers for the place that is "?": the head, the relation, the tail or a qualifier's value."""
    if (query or qualifiers) if source else len(query) != 3:
        raise click.UsageError('Give either HEAD RELATION TAIL, with "?" in quotes for one of them, or --file.')
    run = open_run(folder, device, names)
    if source:
        table = run.predict_many(source, **options, **reading)
    else:
        head, relation, tail = (None if label == "?" else label for label in query)
        pairs = [_qualifier(text, run) for text in qualifiers]
        table = run.predict(head, relation, tail, pairs, **options)
    print_table(table, as_json)


@click.command()
@folder_argument
@click.option("--relation", help="Search one relation, and not the whole graph.")
@_candidates_option
@names_option
@top_option(100)
@json_option
@device_option
def missing(folder: Path, as_json: bool, device: str | None, names: Path | None, **options: Any) -> None:
    """List the most likely triples that the graph lacks."""
    print_table(open_run(folder, device, names).missing(**options), as_json)


@click.command()
@folder_argument
@click.argument("statement", nargs=3, metavar="HEAD RELATION TAIL")
@_qualifier_option
@names_option
@json_option
def explain(
    folder: Path, statement: tuple[str, str, str], qualifiers: tuple[str, ...], names: Path | None, as_json: bool
) -> None:
    """Show the rules and stored facts that support a statement."""
    run = open_run(folder, "cpu", names)
    print_table(run.explain(*statement, [_qualifier(text, run) for text in qualifiers]), as_json)


@click.command()
@folder_argument
@click.option("--relation", help="Only the rules for this relation.")
@click.option("--top", type=click.IntRange(min=1), help="How many to show; by default all.")
@names_option
@json_option
def rules(folder: Path, names: Path | None, as_json: bool, **options: Any) -> None:
    """List the rules that were learned, most confident first."""
    print_table(open_run(folder, "cpu", names).rules(**options), as_json)


@click.command()
@folder_argument
@click.option("--relation", help="Only the facts of this relation.")
@top_option(100)
@names_option
@json_option
def audit(folder: Path, names: Path | None, as_json: bool, **options: Any) -> None:
    """List the run's own facts that are most likely to be wrong."""
    print_table(open_run(folder, "cpu", names).audit(**options), as_json)


@click.command()
@click.argument("folders", metavar="DIR DIR...", nargs=-1, required=True, type=click.Path(exists=True, file_okay=False))
@json_option
def compare(folders: tuple[str, ...], as_json: bool) -> None:
    """Measure runs on the same test facts, each against the first."""
    from ..runs.compare import compare as compare_runs

    print_table(compare_runs(folders), as_json)


@click.command()
@folder_argument
@click.argument("entity")
@top_option(10)
@names_option
@json_option
def neighbours(folder: Path, entity: str, top: int, names: Path | None, as_json: bool) -> None:
    """List the entities most similar to ENTITY."""
    print_table(open_run(folder, names=names).neighbours(entity, top=top), as_json)


@click.command()
@folder_argument
@click.option("--test", "source", type=SOURCE, help="New statements, in place of the run's test data.")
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
        "the model alone": result["model_only"] if run.evidence else None,
        "frequency baseline": result["baseline"],
    }
    rows |= {f"{side}s": values for side, values in result["by_side"].items()}
    rows |= {f"{kind} qualifiers": values for kind, values in result["by_qualifiers"].items()}
    print_metrics(
        rows | {f"relation {run.names.get(label, label)}": values for label, values in result["by_relation"].items()}
    )
    if classification:
        click.echo(f"Triple classification: {result['classification']['accuracy']:.1%} right")


@click.command()
@folder_argument
@click.argument("source", metavar="FILE", type=SOURCE)
@click.option(
    "--valid", "validation", type=SOURCE, help="True statements to calibrate on, in place of the run's validation data."
)
@click.option("--negatives", type=FILE, help="False statements to calibrate on.")
@names_option
@json_option
@device_option
@reading_options
def classify(
    folder: Path,
    source: Path,
    validation: Path | None,
    negatives: Path | None,
    names: Path | None,
    as_json: bool,
    device: str | None,
    reading: dict[str, Any],
) -> None:
    """Give each statement in FILE a verdict and a probability."""
    run = open_run(folder, device, names)
    run = run.with_validation(validation, **reading) if validation else run
    print_table(run.classify(source, negatives=negatives, **reading), as_json)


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
@names_option
@overwrite_option
def report(folder: Path, out: Path | None, names: Path | None, overwrite: bool) -> None:
    """Write one HTML page about the run."""
    echo(open_run(folder, names=names).report(out or folder / "report.html", overwrite=overwrite))


COMMANDS = [predict, missing, explain, rules, audit, neighbours, evaluate, compare, classify, export, report]
