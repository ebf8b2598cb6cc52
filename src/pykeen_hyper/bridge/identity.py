"""What must be the same for a checkpoint to be resumed. The keys are what an error names."""

from typing import Any

from pykeen.stoppers import Stopper
from pykeen.training import TrainingLoop
from pykeen.triples import CoreTriplesFactory

from ..engine.checkpoint import scheduler_state
from ..models.scorer import HasScorer
from ..ops import processes
from .owners import fingerprint_of


def describe_training(loop: TrainingLoop, factory: CoreTriplesFactory, stopper: Stopper | None) -> dict[str, Any]:
    model, scheduler, validation = loop.model, loop.lr_scheduler, getattr(stopper, "evaluation_triples_factory", None)
    loss = {name: value for name, value in vars(loop.loss).items() if isinstance(value, float | str)}
    return {
        "training data": [fingerprint_of(factory), factory.create_inverse_triples],
        "validation data": validation and fingerprint_of(validation),
        "model": {type(model).__name__: model.arguments if isinstance(model, HasScorer) else str(model)},
        "loss": [type(loop.loss).__name__, loss],
        "optimizer": {type(loop.optimizer).__name__: loop.optimizer.defaults},
        "scheduler": scheduler and [type(scheduler).__name__, scheduler_state(scheduler)],
        "stopper": [getattr(stopper, name, None) for name in ("frequency", "patience", "metric", "relative_delta")],
        "number of processes": processes.count(),
    }
