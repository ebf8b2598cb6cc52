"""Synthetic statements, for trying things out and for benchmarks."""

import numpy as np
import torch

from .statements import Statements, offsets_of

_FIELDS = ("physics", "biology", "history", "law", "music", "medicine")
_DEGREES = ("BSc", "MSc", "PhD")


def campus_rows(people: int = 400, seed: int = 0) -> list[list[str]]:
    """Numbered people, where they studied and where they work. Which university it was depends on the qualifiers."""
    random = np.random.default_rng(seed)
    rows = [[f"university {u}", "located in", f"city {u % 6}"] for u in range(18)]
    for number in range(people):
        person, city, field = f"person {number}", random.integers(6), _FIELDS[random.integers(len(_FIELDS))]
        rows += [[person, "born in", f"city {city}"], [person, "field of work", field]]
        for level in range(random.integers(1, 4)):
            university = 6 * level + (city + level) % 6
            rows.append([person, "educated at", f"university {university}", "degree", _DEGREES[level], "major", field])
        rows.append([person, "employer", f"institute of {field} {city % 2}", "role", f"grade {level + 1}"])
    return rows


def power_law(
    entities: int, statements: int, *, relations: int = 500, qualified: float = 0.0, seed: int = 0
) -> Statements:
    """A graph with a few hubs and a long tail, in which a relation leads from one of 100 communities to another."""
    random = np.random.default_rng(seed)

    def skewed(limit: int, size: int) -> np.ndarray:
        return ((limit + 1) ** random.random(size)).astype(np.int64) - 1

    heads, main = random.permutation(statements) % entities, skewed(relations, statements)
    tails = np.minimum(skewed(entities // 100, statements) * 100 + (heads + main) % 100, entities - 1)
    counts = (random.random(statements) < qualified) * random.geometric(0.6, statements)
    qualifiers = np.stack([skewed(relations, counts.sum()), skewed(entities, counts.sum())], axis=1)
    triples = torch.from_numpy(np.stack([heads, main, tails], axis=1))
    return Statements(triples, offsets_of(torch.from_numpy(counts)), torch.from_numpy(qualifiers))
