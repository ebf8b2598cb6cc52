"""Between a Recipe and the nested arguments of PyKEEN's pipeline, in which users give it and runs store it."""

import inspect
from collections.abc import Iterable, Mapping
from dataclasses import asdict, fields, replace
from typing import Any

from class_resolver.contrib.torch import lr_scheduler_resolver, optimizer_resolver
from pykeen.evaluation import evaluator_resolver
from pykeen.losses import loss_resolver
from pykeen.models import model_resolver
from pykeen.pipeline import pipeline
from pykeen.sampling import negative_sampler_resolver
from pykeen.stoppers import stopper_resolver
from pykeen.training import SLCWATrainingLoop, training_loop_resolver

from ..bridge.evaluator import HyperEvaluator
from ..engine.protocol import Protocol
from ..errors import InputError
from ..settings import describe
from .recipe import Component, Recipe

PYKEEN_ARGUMENTS = tuple(inspect.signature(pipeline).parameters)
#: Fields of a Recipe that are nested in PyKEEN's arguments
GROUPS = {
    "training_kwargs": ("num_epochs", "batch_size", "label_smoothing", "gradient_clipping_max_norm"),
    "training_loop_kwargs": ("num_candidates", "precision", "sparse_updates", "warmup", "diffusion"),
}
_RESOLVERS: dict[str, Any] = {
    "model": model_resolver,
    "loss": loss_resolver,
    "optimizer": optimizer_resolver,
    "lr_scheduler": lr_scheduler_resolver,
    "negative_sampler": negative_sampler_resolver,
    "stopper": stopper_resolver,
    "training_loop": training_loop_resolver,
    "evaluator": evaluator_resolver,
}
_NESTED = {*GROUPS["training_kwargs"], *GROUPS["training_loop_kwargs"], *_RESOLVERS, "protocol", "others"}
_PLAIN = [field.name for field in fields(Recipe) if field.name not in _NESTED]
#: Every argument that `overridden` takes
ARGUMENTS = {*PYKEEN_ARGUMENTS, *_PLAIN, "protocol"}
_NEEDS = {f"{name}_kwargs": name for name in ("lr_scheduler", "regularizer", "interaction", "result_tracker")}
_NEEDS |= {"dimensions": "interaction"}


def class_of(name: str, kind: Any) -> type:
    """The class that a component's name, class or instance stands for."""
    try:
        return _RESOLVERS[name].lookup(kind)
    except KeyError as error:
        known = ", ".join(sorted(_RESOLVERS[name].options))
        raise InputError(f"There is no {name} {kind!r}. Known are: {known}.") from error


def merged(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """A copy of ``base`` with the changes, where each ``*_kwargs`` is changed key by key."""
    out = dict(base)
    for key, value in (*base.items(), *changes.items()):
        out[key] = {**out.get(key, {}), **value} if key.endswith("_kwargs") and isinstance(value, Mapping) else value
    return out


def to_arguments(recipe: Recipe) -> dict[str, Any]:
    """The arguments for PyKEEN's pipeline, and the recipe's own, without those that are at their default."""
    arguments = {name: value for name in _PLAIN if (value := getattr(recipe, name)) is not None}
    for name in _RESOLVERS:
        part = getattr(recipe, name)
        arguments |= {} if part.kind is None else {name: part.kind}
        arguments |= {f"{name}_kwargs": part.options} if part.options else {}
    for group, names in GROUPS.items():
        changed = {name: getattr(recipe, name) for name in names if getattr(recipe, name) != getattr(Recipe, name)}
        arguments = merged(arguments, {group: changed})
    arguments["training_kwargs"] |= {"num_epochs": recipe.num_epochs, "batch_size": recipe.batch_size}
    if recipe.evaluator.kind == "hyper" or recipe.protocol != Protocol():
        rules = asdict(recipe.protocol)
        arguments = merged(arguments, {"evaluator_kwargs": {"protocol": rules.pop("name"), "protocol_kwargs": rules}})
    return merged(arguments, recipe.others)


def to_settings(recipe: Recipe) -> dict[str, Any]:
    """The recipe as JSON. Progress bars and the place of checkpoints change no result, so they are left out."""
    settings = describe(to_arguments(recipe))
    settings.pop("use_tqdm", None)
    training = settings["training_kwargs"]
    return settings | {"training_kwargs": {key: training[key] for key in training if not key.startswith("checkpoint_")}}


def from_settings(settings: Mapping[str, Any]) -> Recipe:
    """The recipe of a stored run."""
    recipe = {name: value for name, value in settings.items() if name in ARGUMENTS and "dataset" not in name}
    return _with_arguments(Recipe(), recipe)


def overridden(recipe: Recipe, given: Mapping[str, Any], benchmark_rules: Mapping[str, Any]) -> Recipe:
    """The recipe with explicit arguments, and without what no longer applies beside them.

    ``benchmark_rules`` are the changes that the paper protocol has for this data.
    """
    protocol = given.get("protocol") or given.get("evaluator_kwargs", {}).get("protocol")
    if protocol not in (None, recipe.protocol.name):
        recipe = replace(recipe, protocol=Protocol.named(protocol, **(benchmark_rules if protocol == "paper" else {})))
    return _with_arguments(_without_conflicts(recipe, given), given)


def _with_arguments(recipe: Recipe, given: Mapping[str, Any]) -> Recipe:
    rest = merged(given, {})
    changes = {name: rest.pop(name) for name in _PLAIN if name in rest}
    for group, names in GROUPS.items():
        changes |= {name: rest[group].pop(name) for name in names if name in rest.get(group, ())}
    evaluator = rest.get("evaluator_kwargs", {})
    stated = evaluator.pop("protocol", recipe.protocol.name)
    rules = {"name": rest.pop("protocol", stated), **(evaluator.pop("protocol_kwargs", None) or {})}
    for name in _RESOLVERS:
        old = getattr(recipe, name)
        changes[name] = Component(rest.pop(name, old.kind), {**old.options, **rest.pop(f"{name}_kwargs", {})})
    others = merged(recipe.others, {name: value for name, value in rest.items() if value != {}})
    return replace(recipe, **changes, protocol=replace(recipe.protocol, **rules), others=others)


def _is_replaced(name: str, old: Any, new: Any) -> bool:
    if old is None or Component(new).is_built:
        return True
    return describe(new) != old and class_of(name, new) is not class_of(name, old)


def _without_conflicts(recipe: Recipe, given: Mapping[str, Any]) -> Recipe:
    """Reset the preset's values that do not go with the given arguments, such as its warm-up beside a scheduler."""
    replaced = {
        name
        for name in _RESOLVERS
        if name != "model" and name in given and _is_replaced(name, getattr(recipe, name).kind, given[name])
    }
    model_options, training = given.get("model_kwargs", {}), given.get("training_kwargs", {})
    reset = set(replaced)
    if "optimizer" in replaced or any("clipping" in name for name in training):
        reset.add("sparse_updates")
    if "lr_scheduler" in replaced:
        reset.add("warmup")
    if "warmup" in given.get("training_loop_kwargs", ()):
        reset.add("lr_scheduler")
    if "loss" in replaced:
        reset.add("label_smoothing")
    if "initialization" in model_options:
        reset.add("diffusion")
    if "training_loop" in replaced:
        reset.update(GROUPS["training_loop_kwargs"])
        if not issubclass(class_of("training_loop", given["training_loop"]), SLCWATrainingLoop):
            reset.add("negative_sampler")
    model = recipe.model
    if "training_loop" in replaced or any(name.startswith("negative_sampler") for name in given):
        model = model.without("link_limit")
    if model.updated(**model_options).options.get("link_limit") is None:
        model = model.without("neighbourhood_dim", "repeats")
    return replace(recipe, model=model, **{name: getattr(Recipe, name) for name in reset})


def explicit(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """A user's arguments in one spelling. As in PyKEEN, None means not given, but it switches off a stopper."""
    if unknown := [name for name in arguments if name not in ARGUMENTS]:
        raise InputError(f"The pipeline has no argument {unknown[0]!r}.")
    for name, value in arguments.items():
        if name.endswith("_kwargs") and not isinstance(value, Mapping | None) and name != "result_tracker_kwargs":
            raise InputError(f"{name} must be a dictionary, not {value!r}.")
    given = {name: value for name, value in arguments.items() if value is not None}
    given = merged(given, {"training_kwargs": {"num_epochs": given.pop("epochs")} if "epochs" in given else {}})
    for name, group in (("loss", "model_kwargs"), ("stopper", "training_kwargs")):
        if name in given.get(group, ()) and name not in given:
            given[name] = given[group].pop(name)
    if "stopper" in arguments or "stopper" in given:
        given["stopper"] = given.get("stopper") or "nop"
    if given.get("training_loop_kwargs", {}).get("precision") == "auto":
        del given["training_loop_kwargs"]["precision"]
    for name in ("evaluation_entity_whitelist", "evaluation_relation_whitelist"):
        if name in given:
            is_single = isinstance(given[name], str) or not isinstance(given[name], Iterable)
            given[name] = sorted(map(str, [given[name]] if is_single else given[name]))
    return given


def require_effect(recipe: Recipe) -> None:
    """Refuse the arguments that PyKEEN's pipeline would drop."""
    arguments = to_arguments(recipe)
    for name, needed in _NEEDS.items():
        if name in arguments and needed not in arguments:
            raise InputError(f"{name} has no effect without {needed}.")
    for name in (*_RESOLVERS, "regularizer", "interaction"):
        part = getattr(recipe, name, Component(arguments.get(name), arguments.get(f"{name}_kwargs", {})))
        if part.is_built and (part.options or name == "training_loop"):
            raise InputError(f"The {name} is already built, so its arguments cannot be set. Pass its class or name.")
        if name in ("loss", "regularizer") and part.kind and (recipe.model.is_built or name in recipe.model.options):
            raise InputError(f"{name} has no effect, since the model already has one.")
    if recipe.negative_sampler.options and not issubclass(
        class_of("training_loop", recipe.training_loop.kind), SLCWATrainingLoop
    ):
        raise InputError("negative_sampler_kwargs has no effect, since this training_loop has no negative sampler.")
    if recipe.stopper.options and recipe.stopper.kind in (None, "nop"):
        raise InputError("stopper_kwargs has no effect without a stopper.")
    if arguments.get("evaluation_fallback"):
        raise InputError("evaluation_fallback has no effect in PyKEEN. Set evaluation_kwargs.batch_size instead.")
    evaluator = recipe.evaluator
    if recipe.protocol != Protocol() and not issubclass(class_of("evaluator", evaluator.kind), HyperEvaluator):
        raise InputError('The paper protocol needs evaluator="hyper".')
    if evaluator.is_built and getattr(evaluator.kind, "protocol", Protocol()) != recipe.protocol:
        raise InputError("The evaluator was built for another protocol than the run's. Pass the same as protocol=.")
