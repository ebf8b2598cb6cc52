"""Training into a run folder, with checkpoints."""

import gc
import logging
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

from pykeen.triples import CoreTriplesFactory

from ..bridge.splits import Splits
from ..graph.keys import group, statement_keys
from ..graph.statements import Statements
from ..ops.progress import quiet
from ..reading.sources import Source
from ..recipes.experiment import Experiment, Stored
from .folder import load, save
from .layout import CHECKPOINT, MANIFEST, is_finished, training_in
from .measuring import measured, with_evidence
from .names import NameSource
from .run import Run
from .summary import is_usual_task

logger = logging.getLogger(__name__)


def train(
    out: str | PathLike[str],
    *,
    resume: bool = False,
    overwrite: bool = False,
    init_from: Run | str | PathLike[str] | None = None,
    evidence: bool | None = None,
    final: bool = False,
    names: NameSource | None = None,
    negatives: Source | None = None,
    **arguments: Any,
) -> Run:
    """Train, evaluate and save a run. It checkpoints as it goes.

    Args:
        out: The run folder.
        resume: Continue an interrupted run with its data and stored recipe, to the result that it would have had.
        overwrite: Replace a run that is there. A finished one stays until the new one is whole.
        init_from: An earlier run, or its folder, to start from. It needs no further data.
        evidence: Whether answers read the graph too. By default they do under the `default` preset.
        final: After measuring, take in the held-out facts as well.
        names: Readable names for ids, as for `Run.with_names`.
        negatives: False statements to calibrate `classify` and `audit` on.
        **arguments: Those of `pipeline`.
    """
    out = Path(out)
    checkpoint = out / CHECKPOINT
    inputs = [
        value.metadata.get("path") if isinstance(value, CoreTriplesFactory) else value for value in arguments.values()
    ]
    inputs += [names, negatives]
    if init_from is not None and not isinstance(init_from, Run):
        if not (resume and checkpoint.exists()):
            inputs.append(Path(init_from, MANIFEST))
        init_from = load(init_from, device="cpu")
    if resume and is_finished(out) and not checkpoint.exists() and not overwrite:
        return _finished(out, init_from, arguments)
    with training_in(out, resume=resume, overwrite=overwrite, inputs=inputs):
        overwrite = overwrite or is_finished(out)
        stored = Stored.in_checkpoint(checkpoint.parent) if resume else None
        preset = arguments.get("preset") or (stored.settings.get("preset") if stored else None) or "default"
        wanted = preset == "default" if evidence is None else evidence
        experiment = Experiment(stored, wanted, init_from=init_from, **arguments)
        wanted = wanted and (evidence or is_usual_task(experiment.settings))
        # These files are read before training, so that a fault in one costs no time.
        draft = Run(
            None,
            experiment.splits,
            experiment.recipe.protocol,
            experiment.settings,
            {},
            names=init_from.names if init_from else {},
        )
        draft = draft if names is None else draft.with_names(names)
        draft = draft if negatives is None else draft.with_negatives(negatives)
        if not resume:
            checkpoint.unlink(missing_ok=True)
        saving = {"checkpoint_directory": out, "checkpoint_name": checkpoint.parent.name}
        result = experiment.run(training_kwargs=saving if experiment.has_our_loop else {})
        result.splits = draft.splits
        with quiet(arguments.get("use_tqdm") is False):
            run = replace(Run.from_result(result), names=draft.names)
            del result
            gc.collect()  # the loop is in a reference cycle, and its optimiser takes twice the model's memory
            run = with_evidence(run) if wanted else run
            if experiment.deferred:
                run = measured(_trained_on(run, experiment, experiment.deferred))
            elif is_usual_task(run.settings) and (wanted or final):
                run = measured(run, run.metrics["model_only"])
            elif wanted:
                run = measured(run)
            run = _final(run, experiment) if final else run
        return save(run, out, overwrite=overwrite)


def _trained_on(run: Run, experiment: Experiment, splits: Splits) -> Run:
    result = experiment.train_on(run, splits)
    sizes = {name: part.num_triples for name, part in splits.named().items()}
    further = {
        "further_epochs": len(result.losses),
        "train_seconds": run.metrics["train_seconds"] + result.train_seconds,
    }
    splits = replace(splits, false_validation=run.splits.false_validation)
    return replace(run, model=result.model, splits=splits, metrics=run.metrics | further | {"statements": sizes})


def _final(run: Run, experiment: Experiment) -> Run:
    facts = Statements.cat(run.splits.facts).cut(run.protocol.max_qualifiers)
    facts = facts.take(group(statement_keys(facts))[0])
    # PyKEEN's pipeline insists on test data. What it measures there is not kept.
    splits = Splits(run.splits.training, mirrors=run.splits.mirrors).with_parts(
        training=facts, testing=facts.take(slice(1))
    )
    final = _trained_on(run, experiment, splits)
    metrics = final.metrics | {"measured_before": "final", "statements": run.metrics["statements"]}
    return replace(final, splits=replace(final.splits, testing=None), metrics=metrics)


def _finished(out: Path, init_from: Run | None, arguments: dict[str, Any]) -> Run:
    """The run in the folder, if these arguments made it."""
    run = load(out, device=arguments.get("device"))
    Experiment(Stored(run.settings, out), init_from=init_from, **arguments)  # which refuses other data or settings
    logger.warning("The run in %s had already finished.", out)
    return run
