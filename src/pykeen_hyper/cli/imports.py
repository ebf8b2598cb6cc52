"""Leaving out, until they are used, libraries that PyKEEN imports and that answering a query does not need."""

import builtins
from collections.abc import Iterator
from contextlib import contextmanager
from pkgutil import resolve_name
from types import SimpleNamespace
from typing import Any

#: As (module, names). They are a third of the time that PyKEEN's import takes, and it uses none of them meanwhile.
_DEFERRED = {("scipy", ("stats",)), ("sklearn", ("metrics",)), ("sklearn.preprocessing", ("normalize",))}


class _StandIn:
    """For a module or a function, which it imports on first use."""

    def __init__(self, path: str) -> None:
        self._path = path

    def __getattr__(self, name: str) -> Any:
        return getattr(resolve_name(self._path), name)

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        return resolve_name(self._path)(*arguments, **options)


@contextmanager
def deferred_imports() -> Iterator[None]:
    """Within the block, PyKEEN's modules get stand-ins. All others import as usual."""
    usual = builtins.__import__

    def deferring(name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0) -> Any:
        if globals and not level and globals.get("__name__", "").startswith("pykeen."):
            if (name, fromlist) in _DEFERRED:
                return SimpleNamespace(**{part: _StandIn(f"{name}.{part}") for part in fromlist})
            if name == "scipy.stats" and not fromlist:
                name = "scipy"  # which loads its parts when they are read
        return usual(name, globals, locals, fromlist, level)

    builtins.__import__ = deferring
    try:
        yield
    finally:
        builtins.__import__ = usual
