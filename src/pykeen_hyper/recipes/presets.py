"""The presets by name. The papers' values are in paper.json, written as a user would give them."""

import json
from collections.abc import Mapping
from functools import cache
from importlib import resources
from typing import Any

from ..bridge.hrs import HRSModel
from ..bridge.splits import Splits
from ..bridge.transformer import HyTransformer
from ..errors import InputError, require_among
from .arguments import overridden
from .default import default_recipe
from .recipe import PRESETS, Recipe


@cache
def _paper_values() -> dict[str, Any]:
    return json.loads(resources.files(__package__).joinpath("paper.json").read_text())


def paper_protocol_changes(benchmark: str | None) -> Mapping[str, Any]:
    return _paper_values()["protocol"].get(benchmark, {})


def preset_recipe(preset: str, model: type, splits: Splits, benchmark: str | None, epochs: int | None) -> Recipe:
    """Only the papers' presets look at the ``benchmark``'s name."""
    require_among(PRESETS, preset=preset)
    if preset == "default":
        return default_recipe(model, splits, epochs)
    family = "HRS" if issubclass(model, HRSModel) else "HyTransformer" if issubclass(model, HyTransformer) else None
    if family is None or (preset == "paper-classification" and family != "HRS"):
        raise InputError(f"Neither paper has the recipe {preset!r} for {model.__name__}. Use the preset 'default'.")
    recipe = Recipe(preset)
    for layer in dict.fromkeys(("paper", preset)):
        for key in (family, model.__name__, f"{family} {benchmark}"):
            recipe = overridden(recipe, _paper_values()[layer].get(key, {}), paper_protocol_changes(benchmark))
    return recipe
