"""When a kernel may stand in for a torch definition, and how it is run on torch's threads."""

import ctypes
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import torch
from torch import Tensor

#: Below this many values, waking a second thread costs more than it saves.
_PARALLEL_FROM = 100_000
_TeamFunction = ctypes.CFUNCTYPE(None, ctypes.c_void_p)
_state = threading.local()
_jobs: dict[int, Callable[[], None]] = {}


@contextmanager
def torch_only() -> Iterator[None]:
    """Use the torch definitions, as any device other than a CPU does."""
    before, _state.torch_only = getattr(_state, "torch_only", False), True
    try:
        yield
    finally:
        _state.torch_only = before


def on_host(tensor: Tensor) -> bool:
    """Whether reading a value, or a size that depends on one, costs no wait."""
    return tensor.is_cpu and not getattr(_state, "torch_only", False)


def has_kernel(tensor: Tensor) -> bool:
    return on_host(tensor) and tensor.dtype in (torch.float32, torch.bfloat16)


def as_array(value: Any) -> Any:
    """A tensor's memory as kernels take it. Other values pass through."""
    if not isinstance(value, Tensor):
        return value
    value = value.detach().contiguous()
    return (value.view(torch.uint16) if value.dtype == torch.bfloat16 else value).numpy()


def draw_seed() -> int:
    return int(torch.randint(2**31, ()))


@_TeamFunction
def _join_job(key: int) -> None:
    _jobs[key]()


@cache
def _openmp_team() -> Any:
    """The call that starts a parallel region in torch's own OpenMP runtime, where it has one."""
    return getattr(ctypes.CDLL(torch._C.__file__), "GOMP_parallel", None)


def launch(kernel: Callable[..., None], rows: int, *arguments: Any, size: int) -> None:
    """Run ``kernel(start, stop, *arguments)`` over ``rows`` rows, which hold about ``size`` values of work in all.

    Torch's threads spin for a while after each operation, so threads of our own would find no free core. The kernel
    borrows torch's instead.
    """
    arrays = [as_array(argument) for argument in arguments]
    threads = min(torch.get_num_threads(), rows, size // _PARALLEL_FROM + 1)
    if threads <= 1:
        kernel(0, rows, *arrays)
        return
    kernel(0, 0, *arrays)  # compiles here, where an error or Ctrl-C can surface
    parts = iter([(rows * part // threads, rows * (part + 1) // threads) for part in range(threads)])
    errors: list[BaseException] = []

    def work() -> None:
        try:
            for start, stop in parts:
                kernel(start, stop, *arrays)
        except BaseException as error:  # ctypes would swallow it
            errors.append(error)

    if team := _openmp_team():
        _jobs[id(work)] = work
        team(_join_job, ctypes.c_void_p(id(work)), torch.get_num_threads(), 0)
        del _jobs[id(work)]
    else:
        helpers = [threading.Thread(target=work) for _ in range(threads)]
        for helper in helpers:
            helper.start()
        for helper in helpers:
            helper.join()
    work()  # whatever an interrupted thread left
    if errors:
        raise errors[0]
