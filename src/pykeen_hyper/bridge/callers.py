"""Arguments that PyKEEN's pipelines do not pass on to the classes that they build."""

import inspect
from collections.abc import Mapping
from typing import Any


def variables_of(function: str) -> Mapping[str, Any]:
    """The local variables of the PyKEEN function with this name, if we are called from it. Otherwise none."""
    frame = inspect.currentframe()
    while frame := frame and frame.f_back:
        if frame.f_code.co_name == function and frame.f_globals.get("__name__", "").startswith("pykeen."):
            return frame.f_locals
    return {}
