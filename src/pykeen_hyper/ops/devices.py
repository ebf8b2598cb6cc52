"""Choosing a device."""

import torch

from ..errors import InputError


def choose_device(name: str | torch.device | None) -> torch.device:
    """By default a GPU if there is one. PyKEEN would run on the CPU when the one asked for is missing."""
    if name is None:
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    try:
        return torch.empty(0, device="cuda" if name == "gpu" else name).device
    except (RuntimeError, AssertionError, ImportError) as error:
        raise InputError(f"The device {str(name)!r} cannot be used here: {str(error).splitlines()[0]}") from error
