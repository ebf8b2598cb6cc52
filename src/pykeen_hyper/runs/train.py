"""Training into a run folder, with checkpoints."""

import contextlib
import logging
from os import PathLike
from pathlib import Path
from typing import Any

from ..engine.checkpoint import FILE_NAME, identity_from_other_release
from ..errors import InputError
from ..ops import processes
from ..recipes.experiment import Experiment
from .folder import CHECKPOINT, is_finished, is_from_this_release, load, require_room, save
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
        resume: Continue an interrupted run with the same data and settings, to the result that it would have had.
        overwrite: Replace a run that is there. A finished one stays until the new one is whole.
        init_from: An earlier run, or its folder, to start from.
        **arguments: Those of `pipeline`.
    """
    out = Path(out)
    checkpoint = out / CHECKPOINT / FILE_NAME
    interrupted = checkpoint.exists()
    if interrupted and not (resume or overwrite):
        raise InputError(
            f"{out} holds an interrupted run. Pass --resume to continue it, or --overwrite to start again."
        )
    done = resume and is_finished(out) and not interrupted and not overwrite
    require_room(out, overwrite=overwrite or done or (resume and interrupted and is_finished(out)))
    earlier = init_from if init_from is None or isinstance(init_from, Run) else load(init_from, device="cpu")
    started = identity_from_other_release(checkpoint.parent) if resume else {}
    if done:
        run = load(out, device=arguments.get("device"))
        started = {} if is_from_this_release(out) else run.settings
    experiment = Experiment(init_from=earlier, started=started, **arguments)
    if done:
        if changed := [
            name
            for name in run.settings | experiment.settings
            if run.settings.get(name) != experiment.settings.get(name)
        ]:
            raise InputError(
                f"{out} holds a finished run with different {', '.join(changed)}, so it cannot be resumed."
            )
        logger.warning("The run in %s had already finished.", out)
        return run

    out.mkdir(parents=True, exist_ok=True)  # fails now, and not after training, if it cannot be made
    if not resume:
        checkpoint.unlink(missing_ok=True)
    saving = {"checkpoint_directory": out, "checkpoint_name": CHECKPOINT} if experiment.has_our_loop else {}
    run = save(experiment.run(training_kwargs=saving), out, overwrite=True)
    if processes.rank() == 0 and saving:
        checkpoint.unlink(missing_ok=True)
        with contextlib.suppress(OSError):  # unless the user has put something there
            checkpoint.parent.rmdir()
    return run
