"""Seeded splits that leak nothing."""

from collections.abc import Sequence

import torch
from numpy.typing import ArrayLike
from torch import Tensor

from ..errors import InputError
from .keys import group, triple_keys
from .mirrors import families, find_mirrors
from .statements import Statements


def split_rows(
    statements: Statements,
    shares: Sequence[float],
    generator: torch.Generator,
    *,
    mirrors: ArrayLike | None = None,
    learned: Statements | None = None,
) -> list[Tensor]:
    """The row numbers of each part, the training part first.

    Statements that share a main triple, or mirror each other, stay in one part. The ``mirrors`` are found in the
    statements unless they are given; with ``[]``, none is honoured. The training part holds every entity and relation.
    Where that leaves too few statements, the other parts shrink in proportion. Triples that a model has already
    ``learned`` stay in the training part too, with their mirrors.
    """
    triples = statements.triples if learned is None else torch.cat([statements.triples, learned.triples])
    mirrors = find_mirrors(triples.numpy()) if mirrors is None else mirrors
    family = torch.from_numpy(families(triples.numpy(), mirrors))
    firsts, numbers = group(family[: len(statements)])
    # Shuffling each family's least key, sorted, makes the split independent of the order of the rows.
    keys = torch.empty_like(firsts).scatter_reduce_(
        0, numbers, triple_keys(statements.triples), "amin", include_self=False
    )
    turns = keys.argsort()[torch.randperm(len(firsts), generator=generator)].argsort()[numbers]
    qualifier_turns = turns[statements.owners]
    needed = torch.zeros(len(firsts), dtype=torch.bool)
    for ids, mentions in (
        (statements.entities, torch.cat([turns, turns, qualifier_turns])),
        (statements.relations, torch.cat([turns, qualifier_turns])),
    ):
        earliest = ids.new_full((int(ids.max()) + 1,), len(firsts)).scatter_reduce_(0, ids, mentions, "amin")
        needed[earliest[earliest < len(firsts)]] = True
    needed[turns[torch.isin(family[: len(statements)], family[len(statements) :])]] = True

    free = (~needed).nonzero()[:, 0].flip(0)
    taken = turns.bincount()[free].cumsum(0)
    wanted = torch.tensor(shares[1:], dtype=torch.float64) * len(statements)
    if len(free) < len(wanted):
        raise InputError(
            f"Cannot split {len(statements):,} statements: only {len(free)} can be held out without taking an entity "
            "or relation away from training. Give more statements, or a test file of your own."
        )
    wanted *= min(1, int(taken[-1]) / float(wanted.sum()))
    parts, start = torch.zeros(len(firsts), dtype=torch.long), 0
    for part, total in enumerate(wanted.cumsum(0).round().long(), start=1):
        stop = int(torch.searchsorted(taken, total, right=True))
        stop = min(max(stop, start + 1), len(free) - (len(wanted) - part))
        parts[free[start:stop]], start = part, stop
    return [(parts[turns] == part).nonzero()[:, 0] for part in range(len(shares))]


def held_out_share(statements: int) -> float:
    """A tenth, but no more than 10,000 statements: enough to measure with, and the rest is better spent on training."""
    return min(0.1, 10_000 / statements)
