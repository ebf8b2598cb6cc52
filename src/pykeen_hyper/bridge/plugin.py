"""Registration with PyKEEN's resolvers.

PyKEEN loads its only suitable entry point while several of its own packages may be half imported. So nothing of ours
is imported here: each resolver gets names that import their class on first use.
"""

import pkgutil
import sys
from collections import UserDict
from collections.abc import ItemsView
from types import ModuleType
from typing import Any

import pykeen

_DATASETS = ("WD50K", "WD50K33", "WD50K66", "WD50K100", "JF17K", "WikiPeople", "WN11", "FB13", "SyntheticStatements")

#: PyKEEN's subpackage -> its resolver, and the classes to add
_COMPONENTS = {
    "datasets": ("dataset_resolver", [f"bridge.datasets:{name}" for name in _DATASETS]),
    "models": (
        "model_resolver",
        [
            "bridge.hrs:HRSModel",
            "bridge.hrs:TransEHRS",
            "bridge.hrs:TransHHRS",
            "bridge.hrs:DistMultHRS",
            "bridge.transformer:HyTransformer",
        ],
    ),
    "nn": ("interaction_resolver", ["models.hrs.interaction:HRSInteraction"]),
    "training": ("training_loop_resolver", ["bridge.loop:HyperTrainingLoop"]),
    "evaluation": ("evaluator_resolver", ["bridge.evaluator:HyperEvaluator"]),
}


def __getattr__(name: str) -> type:
    """The entry point must name a data set. One that PyKEEN already has leaves its registry as it is."""
    if name != "ENTRY_POINT":
        raise AttributeError(name)
    return pkgutil.resolve_name("pykeen.datasets.nations:Nations")


class _LazyClasses(UserDict[str, Any]):
    """A resolver's synonyms, where a class may stand as its import path."""

    def __getitem__(self, name: str) -> type:
        value = self.data[name]
        return pkgutil.resolve_name(value) if isinstance(value, str) else value

    def items(self) -> ItemsView[str, type]:
        """Only true synonyms: PyKEEN's command line expects each to have a main name as well."""
        return {name: value for name, value in self.data.items() if not isinstance(value, str)}.items()


def _register(subpackage: str, module: ModuleType | None) -> None:
    resolver_name, paths = _COMPONENTS[subpackage]
    resolver = getattr(module, resolver_name, None)
    if resolver is not None and not isinstance(resolver.synonyms, _LazyClasses):
        ours = {resolver.normalize(path.partition(":")[2]): f"pykeen_hyper.{path}" for path in paths}
        resolver.synonyms = _LazyClasses({**ours, **resolver.synonyms})


class _WatchedPackage(ModuleType):
    """Python sets a subpackage on its parent once it is fully imported, which is when its resolver exists."""

    def __setattr__(self, name: str, value: Any) -> None:
        super().__setattr__(name, value)
        if name in _COMPONENTS:
            _register(name, value)


pykeen.__class__ = _WatchedPackage
for _subpackage in _COMPONENTS:
    _register(_subpackage, sys.modules.get(f"pykeen.{_subpackage}"))
