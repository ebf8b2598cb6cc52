"""Starting from an earlier model, when the graph has gained facts, entities or relations."""

import torch
from pykeen.models import Model

from ..errors import InputError


@torch.no_grad()
def copy_weights(earlier: Model, model: Model) -> None:
    """Copy all that ``earlier`` has. Ids only grow, so its rows come first, and the rest keep their fresh start."""
    weights = dict(earlier.named_parameters())
    for name, new in model.named_parameters():
        old = weights.get(name)
        if old is None or old.shape[1:] != new.shape[1:] or old.numel() > new.numel():
            raise InputError(f"The earlier model has no {name} of this size. Keep the settings that shape the model.")
        new.view(-1)[: old.numel()] = old.flatten()
    model.post_parameter_update()
