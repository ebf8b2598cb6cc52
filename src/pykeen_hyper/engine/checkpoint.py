"""A training run's state in one safetensors file, replaced atomically."""

import json
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.torch
from pykeen.constants import PYKEEN_CHECKPOINTS
from safetensors import SafetensorError, safe_open
from torch import Tensor

from ..errors import InputError
from ..files import writing
from ..ops import processes
from ..settings import release, require_unchanged
from .migration import renamed

FILE_NAME = "state.safetensors"
_VERSION = 2
#: Without a given frequency, training goes on for this many times as long as the last write took.
_INTERVAL_FACTOR = 30


def checkpoint_folder(directory: str | PathLike[str] | None, name: str | None) -> Path | None:
    """Where PyKEEN's arguments of these names put a checkpoint, if they ask for one."""
    return None if name is None else Path(directory or PYKEEN_CHECKPOINTS, name)


def scheduler_state(scheduler: Any) -> dict[str, Any]:
    return {name: value for name, value in scheduler.state_dict().items() if not callable(value)}


def _pack(value: Any, tensors: dict[str, Tensor]) -> Any:
    """A JSON value, with tensors moved out and the types that JSON lacks tagged."""
    if isinstance(value, Tensor):
        shared = any(value.data_ptr() == other.data_ptr() for other in tensors.values())
        tensors[str(len(tensors))] = value.detach().clone() if shared else value.detach().contiguous()
        return {"tensor": str(len(tensors) - 1)}
    if isinstance(value, dict):
        kind = "counter" if isinstance(value, Counter) else "dict"
        return {kind: [[key, _pack(item, tensors)] for key, item in value.items()]}
    if isinstance(value, list | tuple):
        return {"tuple" if isinstance(value, tuple) else "list": [_pack(item, tensors) for item in value]}
    return value.item() if isinstance(value, np.generic) else value


def _unpack(value: Any, file: Any) -> Any:
    if not isinstance(value, dict):
        return value
    ((kind, content),) = value.items()
    if kind == "tensor":
        return file.get_tensor(content).clone()  # not a view of a file that will be replaced
    if kind in ("dict", "counter"):
        items = {key: _unpack(item, file) for key, item in content}
        return Counter(items) if kind == "counter" else items
    return (tuple if kind == "tuple" else list)(_unpack(item, file) for item in content)


class Checkpoint:
    """Due every ``minutes``. Its identity is JSON about the data and settings, which must be the same to resume."""

    def __init__(self, folder: Path, minutes: float | None = None) -> None:
        self.path, self.minutes = folder / FILE_NAME, minutes
        self._due = time.monotonic() + 60 * (minutes or 0)

    def exists(self) -> bool:
        return self.path.exists()

    def is_due(self) -> bool:
        return time.monotonic() >= self._due

    def save(self, identity: dict[str, Any], state: dict[str, Any]) -> None:
        if processes.rank() > 0:
            return
        start = time.monotonic()
        tensors: dict[str, Tensor] = {}
        header = {
            "version": _VERSION,
            "written_by": release(),
            "identity": _as_json(identity),
            "state": _pack(state, tensors),
        }
        with writing(self.path) as partial:
            safetensors.torch.save_file(tensors, partial, metadata={"pykeen-hyper": json.dumps(header)})
        now = time.monotonic()
        self._due = now + (_INTERVAL_FACTOR * (now - start) if self.minutes is None else 60 * self.minutes)

    def identity(self) -> dict[str, Any]:
        with _opened(self.path) as (_, header):
            return header["identity"]

    def weights(self, prefix: str) -> dict[str, Tensor]:
        """The model's tensors whose names start with the prefix, by the rest of their names."""
        with _opened(self.path) as (file, header):
            packed = dict(header["state"]["dict"])["model"]["dict"]
            return {name.removeprefix(prefix): _unpack(item, file) for name, item in packed if name.startswith(prefix)}

    def load(self, identity: dict[str, Any]) -> dict[str, Any]:
        with _opened(self.path) as (file, header):
            now = {name: value for name, value in _as_json(identity).items() if name not in header.get("unknown", ())}
            require_unchanged({name: header["identity"].get(name) for name in now}, now, self.path)
            state = _unpack(header["state"], file)
        if header["version"] == 1:
            best = state["best"]
            state["model"], best["weights"] = renamed(state["model"]), renamed(best["weights"])
        return state


def _as_json(identity: dict[str, Any]) -> dict[str, Any]:
    return json.loads(json.dumps(identity, default=str))


def _from_version_1(old: dict[str, Any]) -> dict[str, Any]:
    """The header's identity in today's form, and the entries that are ``unknown`` since it did not record them."""
    (model, arguments), (sampler, options) = old["model settings"], old["negative sampler"]
    new = old | dict(
        zip(("num_candidates", "precision", "sparse_updates", "warmup"), old["loop settings"], strict=True)
    )
    new |= {"model": {model: arguments}, "negative_sampler": sampler, "negative_sampler_kwargs": options}
    unknown = ["precision"] if new["precision"] == "auto" else []
    if "preset" not in old:
        return {"identity": new | {"optimizer": dict([old["optimizer"]])}, "unknown": unknown}
    # The pipeline's settings stood among the loop's entries, and replaced those three lists by names.
    shared = ["loss", "optimizer", "stopper"]
    loop_only = ["epochs", *(name for name in shared if isinstance(old[name], list))]
    settings = {name: value for name, value in old.items() if name not in loop_only}
    return {
        "identity": new | {"settings": settings},
        "unknown": [*unknown, *shared, "num_candidates", "sparse_updates"],
    }


@contextmanager
def _opened(path: Path) -> Iterator[tuple[Any, dict[str, Any]]]:
    try:
        with safe_open(path, "pt") as file:
            header = json.loads(file.metadata()["pykeen-hyper"])
            if header["version"] > _VERSION:
                raise InputError(f"{path} is from a newer pykeen-hyper. Upgrade to resume it.")
            yield file, header | (_from_version_1(header["identity"]) if header["version"] == 1 else {})
    except (SafetensorError, KeyError, TypeError, json.JSONDecodeError) as error:
        raise InputError(f"{path} is damaged ({error}). Delete it to start again.") from error
