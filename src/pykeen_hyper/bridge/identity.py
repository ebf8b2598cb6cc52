"""What must be the same for a checkpoint to be resumed."""

from typing import TYPE_CHECKING, Any

from pykeen.stoppers import Stopper
from pykeen.triples import CoreTriplesFactory

from ..ops import processes
from .owners import fingerprint_of

if TYPE_CHECKING:
    from .loop import HyperTrainingLoop


def scheduler_state(scheduler: Any) -> dict[str, Any]:
    return {name: value for name, value in scheduler.state_dict().items() if not callable(value)}


def describe_training(
    loop: "HyperTrainingLoop", factory: CoreTriplesFactory, stopper: Stopper | None
) -> dict[str, Any]:
    """The keys are what an error names."""
    model, scheduler, validation = loop.model, loop.lr_scheduler, getattr(stopper, "evaluation_triples_factory", None)
    loss = {name: value for name, value in vars(loop.loss).items() if isinstance(value, float | str)}
    return {
        "training data": [fingerprint_of(factory), factory.create_inverse_triples],
        "validation data": validation and fingerprint_of(validation),
        "model settings": [type(model).__name__, getattr(model, "arguments", None) or str(model)],
        "loss": [type(loop.loss).__name__, loss],
        "optimizer": [type(loop.optimizer).__name__, loop.optimizer.defaults],
        "scheduler": scheduler and [type(scheduler).__name__, scheduler_state(scheduler)],
        "stopper": [getattr(stopper, name, None) for name in ("frequency", "patience", "metric", "relative_delta")],
        "loop settings": [loop.num_candidates, loop.precision, loop.sparse_updates, loop.warmup],
        "diffusion": loop.diffusion,
        "negative sampler": [loop.negative_sampler, loop.negative_sampler_kwargs],
        "number of processes": processes.count(),
    }
