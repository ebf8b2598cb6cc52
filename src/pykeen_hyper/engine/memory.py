"""Refusing at the start a job that cannot fit."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil
import torch

from ..errors import InputError, require_positive
from ..graph.graph import Graph

#: By a line's controller in /proc/self/cgroup (none in v2): its mount, its limit, and the use that cannot be reclaimed
_CGROUPS = {
    "": ("sys/fs/cgroup", "memory.max", "anon"),
    "memory": ("sys/fs/cgroup/memory", "memory.limit_in_bytes", "total_rss"),
}


def cgroup_room(root: Path = Path("/")) -> Iterator[int]:
    """The bytes left under the limit of this process's control group, and of each group above it."""
    membership = root / "proc/self/cgroup"
    for line in membership.read_text().splitlines() if membership.exists() else ():
        _, controllers, path = line.split(":", 2)
        group = Path(path.lstrip("/"))
        for mount, limit, used in (_CGROUPS[name] for name in controllers.split(",") if name in _CGROUPS):
            for folder in (root / mount / part for part in (group, *group.parents)):
                with suppress(OSError, ValueError):  # a container sees only some groups, and "max" is no limit
                    statistics = dict(map(str.split, (folder / "memory.stat").read_text().splitlines()))
                    yield int((folder / limit).read_text()) - int(statistics.get(used, 0))


def available_bytes(device: torch.device) -> int:
    if device.type == "cuda":
        return torch.cuda.mem_get_info(device)[0]
    return min([psutil.virtual_memory().available, *cgroup_room()])


def require_memory(
    graph: Graph, device: torch.device, *, dim: int, batch_size: int, candidates: int, sparse: bool
) -> None:
    """``candidates`` is the number of entities that each query is scored against."""
    require_positive(embedding_dim=dim)
    batch_size = min(batch_size, 2 * len(graph))
    # Weights, Adam's two moments, the best weights and the table for ranking; dense gradients add two more.
    tables = 4 * graph.num_entities * dim * (5 if sparse else 7)
    scores = 12 * batch_size * min(candidates, graph.num_entities)
    facts = 150 * (len(graph) + len(graph.statements.qualifiers))
    if (needed := tables + scores + 100 * batch_size * dim + facts) > (free := available_bytes(device)):
        name, value = (
            ("model_kwargs.embedding_dim", dim) if tables > scores else ("training_kwargs.batch_size", batch_size)
        )
        raise InputError(
            f"This job needs about {needed / 1e9:,.1f} GB, and {free / 1e9:,.1f} GB are free. "
            f"Lower {name} (now {value:,})."
        )
