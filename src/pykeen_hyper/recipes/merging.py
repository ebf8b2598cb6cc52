"""Laying a user's arguments over a preset's."""

from collections.abc import Mapping
from typing import Any

from class_resolver.contrib.torch import lr_scheduler_resolver, optimizer_resolver
from pykeen.evaluation import evaluator_resolver
from pykeen.losses import loss_resolver
from pykeen.stoppers import stopper_resolver
from pykeen.training import training_loop_resolver

from ..errors import InputError
from ..settings import OPAQUE

_RESOLVERS: dict[str, Any] = {
    "loss": loss_resolver,
    "optimizer": optimizer_resolver,
    "lr_scheduler": lr_scheduler_resolver,
    "stopper": stopper_resolver,
    "training_loop": training_loop_resolver,
    "evaluator": evaluator_resolver,
}


def lookup(resolver: Any, query: Any, kind: str) -> type:
    try:
        return resolver.lookup(query)
    except KeyError as error:
        raise InputError(f"There is no {kind} {query!r}. Known are: {', '.join(sorted(resolver.options))}.") from error


def merged(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """A copy of ``base`` with the changes, where each ``*_kwargs`` is changed key by key."""
    out = {key: dict(value) if key.endswith("_kwargs") else value for key, value in base.items()}
    for key, value in changes.items():
        out[key] = {**out.get(key, {}), **value} if key.endswith("_kwargs") and isinstance(value, Mapping) else value
    return out


def as_started(preset: Mapping[str, Any], settings: Mapping[str, Any]) -> dict[str, Any]:
    """The preset with the values that it had in the release that started a run with these stored settings."""

    def plain(values: Mapping[str, Any]) -> dict[str, Any]:
        return {name: value for name, value in values.items() if OPAQUE not in str(value)}

    stored = {name: settings.get(name, value) for name, value in preset.items()}
    return plain({name: plain(value) if name.endswith("_kwargs") else value for name, value in stored.items()})


def override(preset: Mapping[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
    """The given arguments, and those of the preset that still apply beside them."""
    base = merged(preset, {})
    replaced = {
        name
        for name, resolver in _RESOLVERS.items()
        if name in given and (lookup(resolver, given[name], name),) != (base.get(name) and resolver.lookup(base[name]),)
    }
    for name in replaced:
        base.pop(f"{name}_kwargs", None)
    model, loop, training = (base.get(f"{name}_kwargs", {}) for name in ("model", "training_loop", "training"))
    if "optimizer" in replaced or any("clipping" in key for key in given.get("training_kwargs", ())):
        loop.pop("sparse_updates", None)
    if "lr_scheduler" in replaced:
        loop.pop("warmup", None)
    if "warmup" in given.get("training_loop_kwargs", ()):
        base = {key: value for key, value in base.items() if not key.startswith("lr_scheduler")}
    if "loss" in replaced:
        training.pop("label_smoothing", None)
    if "training_loop" in replaced or any(key.startswith("negative_sampler") for key in given):
        model.pop("link_limit", None)
    if (model | dict(given.get("model_kwargs", {}))).get("link_limit") is None:
        model.pop("neighbourhood_dim", None)
        model.pop("repeats", None)
    if "initialization" in given.get("model_kwargs", ()):
        loop.pop("diffusion", None)
    return merged(base, given)
