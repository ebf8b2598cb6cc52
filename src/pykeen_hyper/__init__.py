"""Link prediction for triples and qualified statements, as a PyKEEN plugin."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .bridge.evaluator import HyperEvaluator
    from .bridge.factory import StatementFactory
    from .bridge.hrs import DistMultHRS, HRSModel, TransEHRS, TransHHRS
    from .bridge.loop import HyperTrainingLoop
    from .bridge.transformer import HyTransformer
    from .errors import InputError
    from .reading.summary import inspect
    from .recipes.experiment import pipeline
    from .runs.compare import compare
    from .runs.folder import load, save
    from .runs.run import Run
    from .runs.train import train

__all__ = [
    "DistMultHRS",
    "HRSModel",
    "HyTransformer",
    "HyperEvaluator",
    "HyperTrainingLoop",
    "InputError",
    "Run",
    "StatementFactory",
    "TransEHRS",
    "TransHHRS",
    "compare",
    "inspect",
    "load",
    "pipeline",
    "save",
    "train",
]

# Every use of PyKEEN imports this package, so each name loads when it is first asked for.
_MODULES = {
    "DistMultHRS": "bridge.hrs",
    "HRSModel": "bridge.hrs",
    "HyTransformer": "bridge.transformer",
    "HyperEvaluator": "bridge.evaluator",
    "HyperTrainingLoop": "bridge.loop",
    "InputError": "errors",
    "Run": "runs.run",
    "StatementFactory": "bridge.factory",
    "TransEHRS": "bridge.hrs",
    "TransHHRS": "bridge.hrs",
    "compare": "runs.compare",
    "inspect": "reading.summary",
    "load": "runs.folder",
    "pipeline": "recipes.experiment",
    "save": "runs.folder",
    "train": "runs.train",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
