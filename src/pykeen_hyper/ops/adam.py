"""A step of torch's Adam or AdamW in one pass, which with a sparse gradient updates only the rows in use."""

from collections.abc import Container
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torch.optim import Adam, AdamW, Optimizer
from torch.optim.adam import adam
from torch.optim.adamw import adamw

from .. import kernels
from .dispatch import has_kernel, launch, on_host
from .distinct import distinct
from .rows import sum_rows


def is_plain_adam(optimizer: Optimizer) -> bool:
    special = any(group.get(name) for group in optimizer.param_groups for name in ("amsgrad", "maximize"))
    return type(optimizer) in (Adam, AdamW) and not special


def rows_of(grad: Tensor) -> tuple[Tensor, Tensor]:
    """A sparse gradient's rows and their summed values. ``Tensor.coalesce`` is many times slower on a CPU.

    On other devices a row may repeat, each time with the whole sum.
    """
    ids, values = grad._indices()[0], grad._values()
    rows, positions = distinct(ids)
    if not on_host(ids):
        return ids, sum_rows(values, positions, len(rows))[positions]
    return (ids, values) if len(rows) == len(ids) else (rows, sum_rows(values, positions, len(rows)))


class _Update(NamedTuple):
    """A parameter and Adam's two moments, with the gradient for the rows ``ids``, or for all."""

    tables: tuple[Tensor, Tensor, Tensor]
    ids: Tensor | None
    grad: Tensor
    step: int
    unit_length: bool


@torch.no_grad()
def adam_step(optimizer: Optimizer, *, unit_length: Container[int] = ()) -> None:
    """Update the parameters and the optimiser's own state. On a CPU, also zero the gradients, for reuse.

    The updated rows of parameters whose ``id`` is in ``unit_length`` are then scaled to length one.
    """
    for group in optimizer.param_groups:
        decoupled, others = isinstance(optimizer, AdamW) or group.get("decoupled_weight_decay", False), []
        for parameter in group["params"]:
            if parameter.grad is None:
                continue
            state = optimizer.state[parameter]
            if not state:
                state["step"] = torch.zeros(())
                state["exp_avg"], state["exp_avg_sq"] = torch.zeros_like(parameter), torch.zeros_like(parameter)
            ids, grad = rows_of(parameter.grad) if parameter.grad.is_sparse else (None, parameter.grad)
            tables = (parameter, state["exp_avg"], state["exp_avg_sq"])
            update = _Update(tables, ids, grad, int(state["step"].add_(1)), id(parameter) in unit_length)
            if has_kernel(parameter) and parameter.dtype == torch.float32:
                _kernel_step(update, group, decoupled)
            else:
                others.append(update)
        if others:
            _torch_step(others, group, decoupled)


def _kernel_step(update: _Update, group: dict[str, Any], decoupled: bool) -> None:
    rate, (beta1, beta2), decay, step = group["lr"], group["betas"], group["weight_decay"], update.step
    shrink, penalty = (1 - rate * decay, 0) if decoupled else (1, decay)
    settings = (rate / (1 - beta1**step), beta1, beta2, group["eps"], (1 - beta2**step) ** -0.5, shrink, penalty)
    table, means, squares, grad = (x if x.ndim == 2 else x.view(1, -1) for x in (*update.tables, update.grad))
    arguments = (table, update.ids, grad, means, squares, tuple(map(np.float64, settings)), update.unit_length)
    launch(kernels.adam.step, len(grad), *arguments, size=grad.numel())


def _torch_step(updates: list[_Update], group: dict[str, Any], decoupled: bool) -> None:
    """Torch's own step, on copies of the rows in use. On a GPU that is one launch for all parameters."""
    rows = [[x if update.ids is None else x.index_select(0, update.ids) for x in update.tables] for update in updates]
    (values, means, squares), grads = map(list, zip(*rows, strict=True)), [update.grad for update in updates]
    steps, fused = torch.tensor([update.step - 1.0 for update in updates], device="cpu"), values[0].is_cuda
    steps = steps.to(values[0].device, non_blocking=True) if fused else steps
    settings = {name: group[name] for name in ("lr", "eps", "weight_decay", "amsgrad", "maximize")}
    settings["beta1"], settings["beta2"] = group["betas"]
    (adamw if decoupled else adam)(values, grads, means, squares, [], list(steps), fused=fused, **settings)
    for update, parts in zip(updates, rows, strict=True):
        if update.unit_length:
            functional.normalize(parts[0], out=parts[0])
        if update.ids is not None:
            for table, part in zip(update.tables, parts, strict=True):
                table.index_copy_(0, update.ids, part)
        if update.grad.is_cpu:
            update.grad.zero_()
