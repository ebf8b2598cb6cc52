"""Working with the other processes that `torchrun` started. With one process, everything here does nothing."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeVar

import torch
import torch.distributed as dist
from torch import Tensor

T = TypeVar("T")
U = TypeVar("U")


def _active() -> bool:
    return dist.is_available() and dist.is_initialized()


def rank() -> int:
    return dist.get_rank() if _active() else 0


def is_first() -> bool:
    """Whether this is the process that writes files, which is known even before `join`."""
    return rank() == 0 and (int(os.environ.get("WORLD_SIZE", "1")) == 1 or os.environ.get("RANK", "0") == "0")


def count() -> int:
    return dist.get_world_size() if _active() else 1


def join(device: torch.device) -> torch.device:
    """Join the process group that `torchrun` describes, and return this process's device."""
    if int(os.environ.get("WORLD_SIZE", "1")) > 1:
        if device.type == "cuda":
            device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
            torch.cuda.set_device(device)
        if not _active():
            dist.init_process_group("cpu:gloo,cuda:nccl" if device.type == "cuda" else "gloo")
    return device


def add_up(tensor: Tensor) -> Tensor:
    """The sum over all processes, in place."""
    if count() > 1:
        dist.all_reduce(tensor)
    return tensor


def adopt_first(tensors: Iterable[Tensor]) -> None:
    """Overwrite the tensors with those of the first process."""
    for tensor in tensors if count() > 1 else ():
        dist.broadcast(tensor.detach(), src=0)


def shared_map(work: Callable[[T], U], items: Sequence[T]) -> Iterator[U]:
    """``work`` for each item. The processes take turns, and all get every result."""
    for start in range(0, len(items), count()):
        turn = items[start : start + count()]
        shares: list[Any] = [work(turn[rank()]) if rank() < len(turn) else None] * count()
        if count() > 1:
            dist.all_gather_object(shares, shares[rank()])
        yield from shares[: len(turn)]


def add_up_gradients(parameters: list[Tensor]) -> None:
    """Sum the gradients over all processes. Sparse ones travel as their rows."""
    if count() == 1:
        return
    dense = [p.grad for p in parameters if p.grad is not None and not p.grad.is_sparse]
    if dense:
        flat = add_up(torch.cat([grad.flatten() for grad in dense]))
        for grad, part in zip(dense, flat.split([grad.numel() for grad in dense]), strict=True):
            grad.copy_(part.view_as(grad))
    for parameter in parameters:
        if parameter.grad is not None and parameter.grad.is_sparse:
            ids, values = parameter.grad._indices()[0], parameter.grad._values()
            sizes = ids.new_zeros(count())
            sizes[rank()] = len(ids)
            ids, values = (_gather_all(part, add_up(sizes.clone()).tolist()) for part in (ids, values))
            parameter.grad = torch.sparse_coo_tensor(ids[None], values, parameter.shape, check_invariants=False)


def _gather_all(rows: Tensor, sizes: list[int]) -> Tensor:
    padded = rows.new_zeros(max(sizes), *rows.shape[1:])
    padded[: len(rows)] = rows
    parts = [torch.empty_like(padded) for _ in sizes]
    dist.all_gather(parts, padded)
    return torch.cat([part[:size] for part, size in zip(parts, sizes, strict=True)])
