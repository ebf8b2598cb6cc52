"""Link prediction for triples and qualified statements, as a PyKEEN plugin."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .data.factory import StatementFactory
    from .data.summary import inspect
    from .errors import InputError
    from .evaluation.evaluator import HyperEvaluator
    from .experiment import pipeline
    from .hrs.models import DistMultHRS, HRSModel, TransEHRS, TransHHRS
    from .runs.folder import load, save
    from .runs.run import Run
    from .runs.train import train
    from .training.loop import HyperTrainingLoop
    from .transformer.model import HyTransformer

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
    "inspect",
    "load",
    "pipeline",
    "save",
    "train",
]

# Every use of PyKEEN imports this package, so each name loads when it is first asked for.
_MODULES = {
    "DistMultHRS": "hrs.models",
    "HRSModel": "hrs.models",
    "HyTransformer": "transformer.model",
    "HyperEvaluator": "evaluation.evaluator",
    "HyperTrainingLoop": "training.loop",
    "InputError": "errors",
    "Run": "runs.run",
    "StatementFactory": "data.factory",
    "TransEHRS": "hrs.models",
    "TransHHRS": "hrs.models",
    "inspect": "data.summary",
    "load": "runs.folder",
    "pipeline": "experiment",
    "save": "runs.folder",
    "train": "runs.train",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
