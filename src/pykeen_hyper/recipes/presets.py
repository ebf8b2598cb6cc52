"""Recipes, as arguments for PyKEEN's pipeline."""

import json
from collections.abc import Mapping
from functools import cache
from importlib import resources
from typing import Any

from ..bridge.hrs import HRSModel
from ..bridge.splits import Splits
from ..bridge.transformer import HyTransformer
from ..errors import InputError, require_among
from .default import default_recipe
from .merging import merged

PRESETS = ("default", "paper", "paper-classification")


@cache
def _paper_values() -> dict[str, Any]:
    return json.loads(resources.files(__package__).joinpath("paper.json").read_text())


def paper_protocol_changes(benchmark: str | None) -> Mapping[str, Any]:
    return _paper_values()["protocol"].get(benchmark, {})


def recipe(preset: str, model: type, splits: Splits, benchmark: str | None, epochs: int | None) -> dict[str, Any]:
    """A preset's arguments. Only the papers' presets look at the ``benchmark``'s name."""
    require_among(PRESETS, preset=preset)
    if preset == "default":
        return default_recipe(model, splits, epochs)
    family = "HRS" if issubclass(model, HRSModel) else "HyTransformer" if issubclass(model, HyTransformer) else None
    if family is None or (preset == "paper-classification" and family != "HRS"):
        raise InputError(f"Neither paper has the recipe {preset!r} for {model.__name__}. Use the preset 'default'.")
    arguments: dict[str, Any] = {}
    for layer in dict.fromkeys(("paper", preset)):
        for key in (family, model.__name__, f"{family} {benchmark}"):
            arguments = merged(arguments, _paper_values()[layer].get(key, {}))
    return arguments
