"""Refusing at the start a job that cannot fit."""

import contextlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import psutil
import torch

from ..bridge.factory import StatementFactory
from ..errors import InputError, require_positive


def available_bytes(device: torch.device) -> int:
    if device.type == "cuda":
        return torch.cuda.mem_get_info(device)[0]
    free = psutil.virtual_memory().available
    with contextlib.suppress(OSError, ValueError):  # a container's limit, if there is one
        free = min(free, int(Path("/sys/fs/cgroup/memory.max").read_text()) - psutil.Process().memory_info().rss)
    return free


def require_memory(factory: StatementFactory, arguments: Mapping[str, Any], device: torch.device) -> None:
    """``arguments`` are those of the pipeline."""
    loop = arguments.get("training_loop_kwargs", {})
    dim = arguments.get("model_kwargs", {}).get("embedding_dim", 200)
    batch_size = arguments.get("training_kwargs", {}).get("batch_size") or 256
    require_positive(embedding_dim=dim, batch_size=batch_size, num_candidates=loop.get("num_candidates"))
    batch_size = min(batch_size, 2 * factory.num_triples)
    # Weights, Adam's two moments, the best weights and the table for ranking; dense gradients add two more.
    tables = 4 * factory.num_entities * dim * (5 if loop.get("sparse_updates") else 7)
    sampled = arguments.get("loss") == "crossentropy" and loop.get("num_candidates", 2048)
    candidates = (
        0
        if arguments.get("negative_sampler")
        else min(batch_size + sampled if sampled else 2**62, factory.num_entities)
    )
    batch = batch_size * (12 * candidates + 100 * dim)
    facts = 150 * (factory.num_triples + len(factory.statements.qualifiers))
    if (needed := tables + batch + facts) > (free := available_bytes(device)):
        advice = (
            f"model_kwargs.embedding_dim (now {dim:,})"
            if tables > 12 * batch_size * candidates
            else f"training_kwargs.batch_size (now {batch_size:,})"
        )
        raise InputError(
            f"This job needs about {needed / 1e9:,.1f} GB, and {free / 1e9:,.1f} GB are free. Lower {advice}."
        )
