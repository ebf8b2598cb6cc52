"""Today's names for the weights in run folders and checkpoints of format 1."""

from collections.abc import Mapping

from torch import Tensor

_ENCODER = ("entities", "relations", "mask", "roles", "entity_norm", "relation_norm", "layers", "output")
_OWNERS = {name: f"network.encoder.{name}" for name in _ENCODER} | {"gate": "network.shortcut"}
_OWNERS |= {name: f"network.{name}" for name in ("loops", "links", "neighbourhood")}
_PARTS = {
    "ask": "query",
    "reader": "query",
    "remember": "key_value",
    "mix": "projection",
    "widen": "expand",
    "narrow": "contract",
    "part_vectors": "role_vectors",
}


def renamed(weights: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """Only Hy-Transformer's names have changed. The order of its parameters, which optimisers go by, has not."""
    if "roles" not in weights:
        return dict(weights)
    paths = (name.split(".") for name in weights)
    names = (
        ".".join([_OWNERS.get(first, first), *(_PARTS.get(part, part) for part in rest)]) for first, *rest in paths
    )
    return dict(zip(names, weights.values(), strict=True))
