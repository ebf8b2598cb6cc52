"""Training into a run folder, with checkpoints."""

import logging
from os import PathLike
from pathlib import Path
from typing import Any

from pykeen.triples import CoreTriplesFactory

from ..recipes.experiment import Experiment, Stored
from .folder import load, save
from .layout import CHECKPOINT, MANIFEST, is_finished, training_in
from .run import Run

logger = logging.getLogger(__name__)


def train(
    out: str | PathLike[str],
    *,
    resume: bool = False,
    overwrite: bool = False,
    init_from: Run | str | PathLike[str] | None = None,
    **arguments: Any,
) -> Run:
    """Train, evaluate and save a run. It checkpoints as it goes.

    Args:
        out: The run folder.
        resume: Continue an interrupted run with its data and stored recipe, to the result that it would have had.
        overwrite: Replace a run that is there. A finished one stays until the new one is whole.
        init_from: An earlier run, or its folder, to start from.
        **arguments: Those of `pipeline`.
    """
    out = Path(out)
    checkpoint = out / CHECKPOINT
    inputs = [
        value.metadata.get("path") if isinstance(value, CoreTriplesFactory) else value for value in arguments.values()
    ]
    if init_from is not None and not isinstance(init_from, Run):
        if not (resume and checkpoint.exists()):
            inputs.append(Path(init_from, MANIFEST))
        init_from = load(init_from, device="cpu")
    if resume and is_finished(out) and not checkpoint.exists() and not overwrite:
        return _finished(out, init_from, arguments)
    with training_in(out, resume=resume, overwrite=overwrite, inputs=inputs):
        overwrite = overwrite or is_finished(out)
        stored = Stored.in_checkpoint(checkpoint.parent) if resume else None
        experiment = Experiment(stored, init_from=init_from, **arguments)
        if not resume:
            checkpoint.unlink(missing_ok=True)
        saving = {"checkpoint_directory": out, "checkpoint_name": checkpoint.parent.name}
        return save(experiment.run(training_kwargs=saving if experiment.has_our_loop else {}), out, overwrite=overwrite)


def _finished(out: Path, init_from: Run | None, arguments: dict[str, Any]) -> Run:
    """The run in the folder, if these arguments made it."""
    run = load(out, device=arguments.get("device"))
    Experiment(Stored(run.settings, out), init_from=init_from, **arguments)  # which refuses other data or settings
    logger.warning("The run in %s had already finished.", out)
    return run
