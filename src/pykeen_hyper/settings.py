"""Settings as JSON."""

import os
from collections.abc import Iterator, Mapping
from importlib.metadata import version
from typing import Any

import numpy as np

from .errors import InputError

#: How a value that JSON cannot hold begins
OPAQUE = "<object "


def release() -> str:
    return f"pykeen-hyper {version('pykeen-hyper')}"


def describe(value: Any) -> Any:
    """The value as JSON. A class stands as its name, and any other object as a note of its type."""
    if isinstance(value, Mapping):
        return {str(key): describe(item) for key, item in value.items()}
    if isinstance(value, list | tuple | set | frozenset):
        return [describe(item) for item in (value if isinstance(value, list | tuple) else sorted(value, key=str))]
    if isinstance(value, np.generic):
        return value.item()
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, type):
        return value.__name__
    return os.fspath(value) if isinstance(value, os.PathLike) else f"{OPAQUE}{type(value).__name__}>"


def without_objects(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Stored settings without the notes that stand for objects."""
    nested = {name: without_objects(value) if isinstance(value, dict) else value for name, value in settings.items()}
    return {name: value for name, value in nested.items() if OPAQUE not in str(value)}


def _differences(then: Any, now: Any, path: tuple[str, ...] = ()) -> Iterator[str]:
    if isinstance(then, dict) and isinstance(now, dict):
        for name in then | now:
            yield from _differences(then.get(name), now.get(name), (*path, name))
    elif then != now:
        yield ".".join(path)


def require_unchanged(then: dict[str, Any], now: dict[str, Any], where: object) -> None:
    """Refuse to resume with other JSON settings. A missing entry equals a null one."""
    if changed := list(_differences(then, now)):
        raise InputError(f"{where} holds a run with different {', '.join(changed)}, so it cannot be resumed.")


def model_arguments(model: Any, settings: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments with which the model's class builds it again."""
    return describe(getattr(model, "arguments", None) or settings.get("model_kwargs", {}))
