"""The commands that write a run."""

import json
from pathlib import Path
from typing import Any

import click

from ..errors import InputError
from .common import FILE, counted, device_option, echo, folder_argument, names_option, open_run, print_metrics
from .imports import deferred_imports
from .process import compiling_evidence, lasting_objects
from .reading import SOURCE, reading_options

#: Where a key without a dot belongs, beside a recipe's own groups. Any other is the pipeline's, or else the model's.
_SHORT_KEYS = {"optimizer_kwargs": ("lr", "weight_decay"), "loss_kwargs": ("margin",)}


def _apply(setting: str, arguments: dict[str, Any]) -> None:
    from ..recipes.arguments import ARGUMENTS, GROUPS

    key, equals, text = setting.partition("=")
    if not (key and equals):
        raise InputError(f"--set needs KEY=VALUE, not {setting!r}.")
    *parents, name = key.split(".")
    if not parents and name not in ARGUMENTS:
        parents = [next((group for group, names in (_SHORT_KEYS | GROUPS).items() if name in names), "model_kwargs")]
    if parents and parents[0] not in ARGUMENTS:
        raise InputError(f"--set {key}: the pipeline has no argument {parents[0]!r}.")
    for parent in parents:
        arguments = arguments.setdefault(parent, {})
    try:
        arguments[name] = json.loads({"True": "true", "False": "false", "None": "null"}.get(text, text))
    except ValueError:
        arguments[name] = text


@click.command()
@click.option("--dataset", help="A data set by name, such as umls, fb15k237 or wd50k.")
@click.option(
    "--train", "training", type=SOURCE, help="Your statements. Splits that are not given are held out of them."
)
@click.option("--valid", "validation", type=SOURCE, help="Validation statements.")
@click.option("--test", "testing", type=SOURCE, help="Test statements.")
@click.option("--out", required=True, type=click.Path(path_type=Path), help="The run folder to write.")
@click.option("--model", help="By default HyTransformer for data with qualifiers, and DistMultHRS for triples.")
@click.option(
    "--preset",
    type=click.Choice(["default", "paper", "paper-classification"]),
    help="The recipe; without one, default.",
)
@click.option(
    "--protocol", type=click.Choice(["default", "paper"]), help="How to train and rank; by default the preset's."
)
@click.option(
    "--epochs", type=click.IntRange(min=1), help="By default the preset's, which follows the size of the data."
)
@click.option(
    "--seed",
    "random_seed",
    type=click.IntRange(0, 2**32 - 1),
    help="For splitting and training; by default 0.",
)
@device_option
@click.option(
    "--set",
    "settings",
    multiple=True,
    metavar="KEY=VALUE",
    help="Any other setting, as in lr=0.01 or model_kwargs.embedding_dim=64.",
)
@click.option("--drop-qualifiers", is_flag=True, help="Use the main triples alone.")
@click.option(
    "--init-from", type=click.Path(exists=True, file_okay=False, path_type=Path), help="An earlier run to start from."
)
@click.option(
    "--evidence/--no-evidence",
    default=None,
    help="Whether answers read the graph too. They do under the default preset.",
)
@click.option("--final", is_flag=True, help="After measuring, take in the held-out facts as well.")
@names_option
@click.option("--negatives", type=FILE, help="False statements to calibrate classify and audit on.")
@click.option("--resume", is_flag=True, help="Continue an interrupted run, with the same data.")
@click.option("--overwrite", is_flag=True, help="Replace a run that is in the folder.")
@reading_options
def train(
    out: Path, settings: tuple[str, ...], drop_qualifiers: bool, reading: dict[str, Any], **arguments: Any
) -> None:
    """Train and evaluate a model, and save the run."""
    sources = (arguments["dataset"] is not None) + (arguments["training"] is not None)
    if sources > 1 or not (sources or arguments["init_from"]):
        raise click.UsageError("Give either --dataset or --train.")
    with lasting_objects():
        if arguments["evidence"] or (arguments["evidence"] is None and arguments["preset"] in (None, "default")):
            click.get_current_context().with_resource(compiling_evidence())
        from pykeen.training.training_loop import NonFiniteLossError

        from ..ops import processes
        from ..runs.train import train as train_run

    arguments["dataset_kwargs"] = reading | ({"qualifiers": False} if drop_qualifiers else {})
    for setting in settings:
        _apply(setting, arguments)
    try:
        run = train_run(out, **arguments)
    except KeyboardInterrupt:
        click.echo("\nInterrupted. Repeat the command with --resume to continue.", err=True)
        raise SystemExit(130) from None
    except NonFiniteLossError as error:
        raise InputError(str(error)) from error
    except (TypeError, ValueError, KeyError) as error:
        # PyKEEN and torch check their own arguments, with whichever error they like.
        if isinstance(error, InputError) or not (settings or (reading and arguments["dataset"])):
            raise
        raise InputError(f"A setting was refused: {error}") from error
    if processes.rank() == 0:
        _print_result(run.metrics)
        echo(f"Saved to {out}", err=True)


def _print_result(metrics: dict[str, Any]) -> None:
    from ..runs.metrics import beats_baseline

    part, rows = "test" if "test" in metrics else "validation", {}
    title = f"{metrics['model']} ({part}, {metrics['protocol']} protocol)"
    if "evidence_seconds" in metrics and part == "test":
        rows = {title.replace(" (", " with evidence (", 1): metrics[part], "the model alone": metrics["model_only"]}
    print_metrics((rows or {title: metrics[part]}) | {"frequency baseline": metrics["baseline"]})
    if beats_baseline(metrics) is False:
        click.echo("Nothing more than popularity was learned, as far as this test data can show.")
    if metrics.get("known") and metrics["measured"] < metrics["statements"]["testing"]:
        click.echo(f"{metrics['known']:,} test statements were also trained on, and are not measured.", err=True)
    if untested := metrics.get("untested_relations"):
        shown = ", ".join(map(repr, untested[:5])) + (", ..." if untested[5:] else "")
        click.echo(
            f"These figures say nothing of {counted(len(untested), 'relation')} with no test fact: {shown}", err=True
        )
    if "classification" in metrics:
        click.echo(f"Triple classification: {metrics['classification']['accuracy']:.1%} right")
    if "measured_before" in metrics:
        click.echo("These figures were measured before the run took in its held-out facts.")


@click.command()
@folder_argument
@click.argument("source", metavar="FILE", type=SOURCE)
@click.option("--out", required=True, type=click.Path(path_type=Path), help="The run folder to write.")
@click.option("--replace", is_flag=True, help="Keep only FILE's facts: another graph over the same relations.")
@names_option
@click.option("--overwrite", is_flag=True, help="Replace a run that is in the folder.")
@reading_options
def add(
    folder: Path, source: Path, out: Path, replace: bool, names: Path | None, overwrite: bool, reading: dict[str, Any]
) -> None:
    """Write a run that also knows the facts in FILE, with no training."""
    with lasting_objects(), deferred_imports():
        from ..runs.folder import save
        from ..runs.layout import MANIFEST, require_room

    require_room(out, overwrite=overwrite, inputs=[source, names, folder / MANIFEST])
    run = open_run(folder, "cpu").add(source, replace=replace, **reading)
    run = save(run.with_names(names) if names else run, out, overwrite=overwrite)
    added = run.metrics["added"]
    click.echo(
        f"Added {counted(added['statements'], 'statement')}, {counted(added['entities'], 'entity')} and "
        f"{counted(added['relations'], 'relation')}. Left out as already stored: {added['already_stored']:,}."
    )
    echo(f"Saved to {out}", err=True)


COMMANDS = [train, add]
