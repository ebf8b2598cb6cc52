"""Settings as JSON."""

import os
from collections.abc import Mapping
from importlib.metadata import version
from typing import Any

import numpy as np

#: How a value that JSON cannot hold begins
OPAQUE = "<object "


def release() -> str:
    return f"pykeen-hyper {version('pykeen-hyper')}"


def describe(value: Any) -> Any:
    """The value as JSON. A class stands as its name, and any other object as a note of its type."""
    if isinstance(value, Mapping):
        return {str(key): describe(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [describe(item) for item in value]
    if isinstance(value, np.generic):
        return value.item()
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, type):
        return value.__name__
    return os.fspath(value) if isinstance(value, os.PathLike) else f"{OPAQUE}{type(value).__name__}>"


def without_unset(value: Any) -> Any:
    """JSON without its null entries, so that an option which a later release adds changes nothing while it is off."""
    if isinstance(value, dict):
        return {key: without_unset(item) for key, item in value.items() if item is not None}
    return [without_unset(item) for item in value] if isinstance(value, list) else value


def model_arguments(model: Any, settings: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments with which the model's class builds it again."""
    return describe(getattr(model, "arguments", None) or settings.get("model_kwargs", {}))
