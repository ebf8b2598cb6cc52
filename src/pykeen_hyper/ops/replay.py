"""CUDA graphs. A training step has hundreds of small operations, which take longer to launch than to run."""

import copy
import dataclasses
import gc
from collections.abc import Callable, Hashable, Iterator, Mapping
from typing import Any, NamedTuple, TypeVar

import torch
from torch import Tensor, cuda

T = TypeVar("T")
#: Shapes are recorded once this many calls in a row have had them. The calls before also set up torch's libraries.
_RECORD_AT = 3
_KEPT = 8


class _Recording(NamedTuple):
    graph: cuda.CUDAGraph
    inputs: list[Tensor]
    result: Any


def _leaves(value: Any) -> Iterator[Any]:
    value = vars(value) if dataclasses.is_dataclass(value) else value
    if isinstance(value, Mapping | tuple | list):
        for part in value.values() if isinstance(value, Mapping) else value:
            yield from _leaves(part)
    else:
        yield value


class Replay:
    """Calls one function, or replays its recording for arguments of the same shapes and constants.

    The function must read nothing back from the device, and change nothing in Python. Its result holds until the next
    call. Random numbers are those that a plain call would draw.
    """

    def __init__(self, device: torch.device) -> None:
        self._stream, self._pool = cuda.Stream(device), cuda.graph_pool_handle()
        self._recordings: dict[Hashable, _Recording] = {}
        self._last: Hashable = None
        self._streak = 0

    def __call__(self, function: Callable[..., T], *arguments: Any) -> T:
        leaves = list(_leaves(arguments))
        tensors = [leaf for leaf in leaves if isinstance(leaf, Tensor)]
        key = tuple(leaf.shape if isinstance(leaf, Tensor) else leaf for leaf in leaves)
        self._last, self._streak = key, self._streak * (key == self._last) + 1
        if key not in self._recordings and self._streak < _RECORD_AT:
            return self._call(function, arguments)
        recording = self._recordings.pop(key, None) or self._record(function, arguments, tensors)
        self._recordings[key] = recording
        if len(self._recordings) > _KEPT:
            del self._recordings[next(iter(self._recordings))]
        for kept, tensor in zip(recording.inputs, tensors, strict=True):
            kept.copy_(tensor)
        recording.graph.replay()
        return recording.result

    def _call(self, function: Callable[..., T], arguments: tuple[Any, ...]) -> T:
        """On the stream that records, as libraries set up their memory for each stream."""
        current = cuda.current_stream(self._stream.device)
        self._stream.wait_stream(current)
        with cuda.stream(self._stream):
            result = function(*arguments)
        current.wait_stream(self._stream)
        return result

    def _record(self, function: Callable[..., Any], arguments: tuple[Any, ...], tensors: list[Tensor]) -> _Recording:
        copies = {id(tensor): tensor.clone() for tensor in tensors}
        graph, arguments = cuda.CUDAGraph(), copy.deepcopy(arguments, dict(copies))
        collecting = gc.isenabled()
        gc.disable()  # freeing an earlier graph would end this recording
        try:
            with (
                cuda.device(self._stream.device),
                cuda.graph(graph, self._pool, self._stream, capture_error_mode="thread_local"),
            ):
                result = function(*arguments)
        finally:
            if collecting:
                gc.enable()
        return _Recording(graph, [copies[id(tensor)] for tensor in tensors], result)
