"""PyKEEN's training callbacks, as the hyper loop needs them."""

from collections.abc import Callable
from typing import Any

import torch
from pykeen.training import TrainingLoop
from pykeen.training.callbacks import (
    EvaluationLossTrainingCallback,
    GradientAbsClippingTrainingCallback,
    GradientNormClippingTrainingCallback,
    MultiTrainingCallback,
    TrackerTrainingCallback,
    TrainingCallback,
)
from tqdm.auto import tqdm

from ..engine.objectives import Objective
from ..errors import InputError
from ..graph.statements import Statements
from .owners import require_same_vocabulary, statements_of

#: The loop's objective, for some label smoothing and held-out statements
HeldOutObjective = Callable[[float, Statements], Objective]


def make_callbacks(
    loop: TrainingLoop,
    objective: HeldOutObjective,
    batch_size: int,
    *,
    callbacks: Any = None,
    callbacks_kwargs: Any = None,
    gradient_clipping_max_norm: float | None = None,
    gradient_clipping_norm_type: float | None = None,
    gradient_clipping_max_abs_value: float | None = None,
    **unknown: Any,
) -> MultiTrainingCallback:
    if unknown:
        raise InputError(f"The hyper loop does not take {', '.join(unknown)}.")
    if callbacks_kwargs and not callbacks:
        raise InputError("callbacks_kwargs has no effect without callbacks.")
    if gradient_clipping_norm_type is not None and gradient_clipping_max_norm is None:
        raise InputError("gradient_clipping_norm_type has no effect without gradient_clipping_max_norm.")
    hooks: list[TrainingCallback] = [TrackerTrainingCallback()]
    for hook in MultiTrainingCallback(callbacks, callbacks_kwargs).callbacks:
        is_loss = isinstance(hook, EvaluationLossTrainingCallback)
        hooks.append(EvaluationLoss(hook, objective, batch_size) if is_loss else hook)
    if gradient_clipping_max_norm is not None:
        hooks.append(GradientNormClippingTrainingCallback(gradient_clipping_max_norm, gradient_clipping_norm_type))
    if gradient_clipping_max_abs_value is not None:
        hooks.append(GradientAbsClippingTrainingCallback(gradient_clipping_max_abs_value))
    together = MultiTrainingCallback(hooks)
    together.register_training_loop(loop)
    return together


class Progress(TrainingCallback):
    """Advances a bar, by batch or by epoch."""

    def __init__(self, bar: tqdm, *, by_batch: bool) -> None:
        super().__init__()
        self.bar, self.by_batch = bar, by_batch

    def post_batch(self, epoch: int, batch: Any, **kwargs: Any) -> None:
        self.bar.update(self.by_batch)

    def post_epoch(self, epoch: int, epoch_loss: float, **kwargs: Any) -> None:
        self.bar.update(not self.by_batch)


class EvaluationLoss(TrainingCallback):
    """Stands in for PyKEEN's callback of that name, which would measure the sLCWA loop's objective and not ours."""

    def __init__(self, original: Any, objective: HeldOutObjective, batch_size: int) -> None:
        super().__init__()
        if original.data_loader_kwargs != {"sampler": None}:
            raise InputError("The hyper loop has no data loader, so it does not take data_loader_kwargs.")
        self.original, self.batch_size = original, original.maximum_batch_size or batch_size
        self.objective = objective(original.label_smoothing, statements_of(original.triples_factory))

    def register_training_loop(self, training_loop: TrainingLoop) -> None:
        require_same_vocabulary(self.original.triples_factory, training_loop.model)
        super().register_training_loop(training_loop)
        self.original.register_training_loop(training_loop)

    @torch.no_grad()
    def post_epoch(self, epoch: int, epoch_loss: float, **kwargs: Any) -> None:
        hooks, losses = self.original.callback, []
        rows = torch.arange(len(self.objective), device=self.model.eval().device).split(self.batch_size)
        for batch in self.objective.batches(list(rows)):
            hooks.pre_batch()
            losses.append(float(self.objective.total(batch)))
            hooks.on_batch(epoch=epoch, batch=batch, batch_loss=losses[-1])
            hooks.post_batch(epoch=epoch, batch=batch)
        self.result_tracker.log_metrics({"loss": sum(losses) / len(losses)}, step=epoch, prefix=self.original.prefix)
