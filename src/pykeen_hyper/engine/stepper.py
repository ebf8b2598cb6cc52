"""Applying gradients: the learning rate of each step, and the update."""

from pykeen.models import Model
from torch.optim import Optimizer

from ..models.hrs.model import HRS
from ..models.hrs.representations import Table
from ..ops.adam import adam_step, is_plain_adam


class Stepper:
    """Steps an optimiser. With ``warmup``, the rate rises over that share of ``steps`` and then falls to zero."""

    def __init__(self, model: Model, optimizer: Optimizer, *, warmup: float | None, steps: int) -> None:
        self.model, self.optimizer, self.warmup, self.steps = model, optimizer, warmup, steps
        self.parameters = [parameter for group in optimizer.param_groups for parameter in group["params"]]
        self.fused = is_plain_adam(optimizer) and not any(parameter.is_complex() for parameter in self.parameters)
        self.unit_length = {id(part.weight) for part in model.modules() if isinstance(part, Table) and part.unit_length}

    def step(self, number: int) -> None:
        """Take the step with this number, counted from 0, and clear the gradients."""
        if self.warmup is not None:
            share = min(
                (number + 1) / max(1, self.warmup * self.steps), (1 - number / self.steps) / (1 - self.warmup), 1
            )
            for group in self.optimizer.param_groups:
                group["lr"] = group.setdefault("initial_lr", group["lr"]) * share
        if self.fused:
            adam_step(self.optimizer, unit_length=self.unit_length)
            self.optimizer._opt_called = True  # type: ignore[attr-defined]  # or schedulers warn that it never stepped
        else:
            self.optimizer.step()
            self.optimizer.zero_grad(set_to_none=False)  # the margin kernel reuses its gradients' memory
        for parameter in self.parameters:
            parameter.grad = None
        if not (self.fused and isinstance(self.model, HRS)):
            self.model.post_parameter_update()
