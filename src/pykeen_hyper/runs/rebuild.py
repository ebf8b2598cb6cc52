"""A model as a name, JSON arguments and tensors, and back."""

import json
from collections.abc import Callable, Mapping
from typing import Any

import torch
from pykeen.losses import loss_resolver
from pykeen.models import Model, model_resolver
from pykeen.utils import NoRandomSeedNecessary
from torch import Tensor
from torch.overrides import TorchFunctionMode

from ..bridge.factory import StatementFactory
from ..engine.migration import renamed
from ..errors import InputError
from ..models.hrs.hierarchy import Hierarchy
from ..settings import OPAQUE, model_arguments

#: Arguments with these in their names matter only in training.
_TRAINING_ONLY = ("initializer", "constrainer", "regularizer")


class _WithoutRandomStart(TorchFunctionMode):
    """For parameters that are about to be replaced. Drawing them takes seconds in a large model."""

    def __torch_function__(self, function: Callable[..., Any], _: Any, arguments: Any = (), options: Any = None) -> Any:
        if function is Tensor.normal_ and isinstance(arguments[0], torch.nn.Parameter):
            return arguments[0]
        return function(*arguments, **(options or {}))


def weights_of(model: Model) -> dict[str, Tensor]:
    state = {
        name: value
        for name, value in model.state_dict().items()
        if "regularizer" not in name and not name.startswith("loss.")
    }
    addresses = [value.data_ptr() for value in state.values()]
    # safetensors refuses tensors that share memory.
    return {
        name: value.contiguous() if addresses.count(value.data_ptr()) == 1 else value.clone()
        for name, value in state.items()
    }


def describe_model(model: Model, settings: Mapping[str, Any]) -> dict[str, Any]:
    name, loss = type(model).__name__, loss_resolver.normalize_cls(type(model.loss))
    arguments = {
        k: v for k, v in model_arguments(model, settings).items() if not any(word in k for word in _TRAINING_ONLY)
    }
    named = model_resolver.normalize(name) in model_resolver.options and model_resolver.lookup(name) is type(model)
    handmade = not hasattr(model, "arguments") and (
        OPAQUE in str(settings.get("model")) or settings.get("model_kwargs", {}) is None
    )
    if not named or handmade or OPAQUE in json.dumps(arguments):
        raise InputError(
            f"This {name} cannot be saved without pickle. Give the model by name, and its arguments as plain values."
        )
    return {
        "name": name,
        "arguments": arguments | {"predict_with_sigmoid": model.predict_with_sigmoid},
        "loss": loss if loss in loss_resolver.options else None,
        "inverse_triples": model.use_inverse_triples,
        "entities": model.num_entities,
        "relations": model.num_real_relations,
    }


def build_model(
    description: Mapping[str, Any], training: StatementFactory, added: int, weights: Mapping[str, Tensor]
) -> Model:
    """The model knows neither the last ``added`` training statements nor the labels that came with them."""
    if added:
        labels = ((training.entity_to_id, description["entities"]), (training.relation_to_id, description["relations"]))
        entities, relations = ({label: i for label, i in ids.items() if i < size} for ids, size in labels)
        learned = training.statements.take(slice(training.num_triples - added))
        training = StatementFactory(learned, entities, relations, training.create_inverse_triples)
    arguments, weights = dict(description["arguments"]), renamed(weights)
    if hierarchy := {name.partition(".")[2]: value for name, value in weights.items() if name.startswith("hierarchy.")}:
        arguments["hierarchy"] = Hierarchy(**{name: value.clone() for name, value in hierarchy.items()})
    with torch.random.fork_rng(devices=[]), _WithoutRandomStart():
        kind: Any = model_resolver.lookup(description["name"])
        model = kind(triples_factory=training, loss=description["loss"], random_seed=NoRandomSeedNecessary, **arguments)
    if different := set(weights) ^ set(weights_of(model)):
        raise ValueError(f"the weights do not fit the model: {sorted(different)[:3]}")
    model.load_state_dict(weights, strict=False)
    return model.eval()
