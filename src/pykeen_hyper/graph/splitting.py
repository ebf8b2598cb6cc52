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
    qualifier_turns, main_turns = turns[statements.owners], torch.cat([turns, turns])
    needed = _first_mentions(statements.relations, torch.cat([turns, qualifier_turns]), len(firsts))
    needed[turns[torch.isin(family[: len(statements)], family[len(statements) :])]] = True
    everyone = needed | _first_mentions(statements.entities, torch.cat([main_turns, qualifier_turns]), len(firsts))
    if (~everyone).sum() < len(shares) - 1:  # as where each statement has a value of its own, which teaches nothing
        everyone = needed | _first_mentions(statements.entities[: len(main_turns)], main_turns, len(firsts))

    free = (~everyone).nonzero()[:, 0].flip(0)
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


def _first_mentions(ids: Tensor, turns: Tensor, count: int) -> Tensor:
    """Whether each of ``count`` turns is the first to mention some id."""
    earliest = ids.new_full((int(ids.max()) + 1,), count).scatter_reduce_(0, ids, turns, "amin")
    return earliest.bincount(minlength=count + 1)[:count] > 0


def held_out_share(statements: int) -> float:
    """A tenth, but no more than 10,000 statements: enough to measure with, and the rest is better spent on training."""
    return min(0.1, 10_000 / statements)
