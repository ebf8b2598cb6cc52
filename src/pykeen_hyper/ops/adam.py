"""A step of torch's Adam or AdamW in one pass, which with a sparse gradient updates only the rows in use."""

from collections.abc import Container
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torch.optim import Adam, AdamW, Optimizer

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


@torch.no_grad()
def adam_step(optimizer: Optimizer, *, unit_length: Container[int] = ()) -> None:
    """Update the parameters and the optimiser's own state, and zero the gradients.

    The updated rows of parameters whose ``id`` is in ``unit_length`` are then scaled to length one.
    """
    for group in optimizer.param_groups:
        decoupled = isinstance(optimizer, AdamW) or group.get("decoupled_weight_decay", False)
        for parameter in group["params"]:
            if parameter.grad is None:
                continue
            state = optimizer.state[parameter]
            if not state:
                state["step"] = torch.zeros(())
                state["exp_avg"], state["exp_avg_sq"] = torch.zeros_like(parameter), torch.zeros_like(parameter)
            settings = _settings(group, int(state["step"].add_(1)), decoupled)
            ids, grad = rows_of(parameter.grad) if parameter.grad.is_sparse else (None, parameter.grad)
            tensors = (parameter, grad, state["exp_avg"], state["exp_avg_sq"])
            table, grad, means, squares = (x if x.ndim == 2 else x.view(1, -1) for x in tensors)
            arguments = (table, ids, grad, means, squares, settings, id(parameter) in unit_length)
            if has_kernel(table) and table.dtype == torch.float32:
                launch(kernels.adam.step, len(grad), *arguments, size=grad.numel())
            else:
                _torch_step(*arguments)


def _settings(group: dict[str, Any], step: int, decoupled: bool) -> tuple[Any, ...]:
    rate, (beta1, beta2), decay = group["lr"], group["betas"], group["weight_decay"]
    shrink, penalty = (1 - rate * decay, 0) if decoupled else (1, decay)
    settings = (rate / (1 - beta1**step), beta1, beta2, group["eps"], (1 - beta2**step) ** -0.5, shrink, penalty)
    return tuple(map(np.float64, settings))


def _torch_step(
    table: Tensor, ids: Tensor | None, grad: Tensor, means: Tensor, squares: Tensor, settings: Any, unit_length: bool
) -> None:
    rate, beta1, beta2, epsilon, correction, shrink, penalty = map(float, settings)
    rows = slice(None) if ids is None else ids
    slope = grad + penalty * table[rows]
    means[rows] = mean = means[rows].lerp(slope, 1 - beta1)
    squares[rows] = square = squares[rows].lerp(slope * slope, 1 - beta2)
    values = table[rows] * shrink - rate * mean / (square.sqrt() * correction + epsilon)
    table[rows] = functional.normalize(values, dim=1) if unit_length else values
    grad.zero_()
