"""A training run's state in one safetensors file, replaced atomically."""

import json
import time
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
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
from ..settings import release, without_unset

FILE_NAME = "state.safetensors"
_VERSION = 1
#: Without a given frequency, writing takes about one part in this many of the training time.
_PATIENCE = 30


def checkpoint_folder(options: Mapping[str, Any]) -> Path | None:
    """Where PyKEEN's training arguments put a checkpoint, if they ask for one."""
    name = options.get("checkpoint_name")
    return None if name is None else Path(options.get("checkpoint_directory") or PYKEEN_CHECKPOINTS, name)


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
    """Saves every ``minutes``, and resumes only with the same ``identity``: JSON about the data and settings."""

    def __init__(self, folder: Path, identity: dict[str, Any], minutes: float | None) -> None:
        self.path, self.minutes = folder / FILE_NAME, minutes
        self.identity = json.loads(json.dumps(identity, default=str))
        self._due = time.monotonic() + 60 * (minutes or 0)

    def is_due(self) -> bool:
        return time.monotonic() >= self._due

    def save(self, state: dict[str, Any]) -> None:
        if processes.rank() > 0:
            return
        start = time.monotonic()
        tensors: dict[str, Tensor] = {}
        header = {
            "version": _VERSION,
            "written_by": release(),
            "identity": self.identity,
            "state": _pack(state, tensors),
        }
        with writing(self.path) as partial:
            safetensors.torch.save_file(tensors, partial, metadata={"pykeen-hyper": json.dumps(header)})
        now = time.monotonic()
        self._due = now + (_PATIENCE * (now - start) if self.minutes is None else 60 * self.minutes)

    def load(self) -> dict[str, Any] | None:
        if not self.path.exists():
            return None
        with _opened(self.path) as (file, header):
            then, now = without_unset(header["identity"]), without_unset(self.identity)
            if changed := [name for name in self.identity if then.get(name) != now.get(name)]:
                raise InputError(
                    f"{self.path} is from a run with different {', '.join(changed)}, so it cannot be resumed."
                )
            return _unpack(header["state"], file)


def identity_from_other_release(folder: Path) -> dict[str, Any]:
    """That of the checkpoint in the folder; empty if there is none, or if this release wrote it."""
    if not (folder / FILE_NAME).exists():
        return {}
    with _opened(folder / FILE_NAME) as (_, header):
        return {} if header.get("written_by") == release() else header["identity"]


@contextmanager
def _opened(path: Path) -> Iterator[tuple[Any, dict[str, Any]]]:
    try:
        with safe_open(path, "pt") as file:
            header = json.loads(file.metadata()["pykeen-hyper"])
            if header["version"] > _VERSION:
                raise InputError(f"{path} is from a newer pykeen-hyper. Upgrade to resume it.")
            yield file, header
    except (SafetensorError, KeyError, TypeError, json.JSONDecodeError) as error:
        raise InputError(f"{path} is damaged ({error}). Delete it to start again.") from error
