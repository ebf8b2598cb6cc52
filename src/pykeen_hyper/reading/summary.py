"""What a user's statements are like."""

from itertools import combinations
from typing import Any

import torch

from ..bridge.factory import StatementFactory
from ..bridge.splits import overlap
from .sources import Source

#: A relation with at most this many statements is rare.
RARE = 20


def inspect(*sources: Source, **options: Any) -> dict[str, Any]:
    """Counts, qualifiers, rare relations and, for several files, their overlap.

    The first file's figures stand at the top level; `files` has those of every file, and `overlap` those of each pair.
    The options are those of `StatementFactory.from_path`.
    """
    factories = StatementFactory.from_paths(*sources, **options)
    files = [_describe(factory) for factory in factories]
    if len(files) == 1:
        return files[0]
    return {**files[0], "files": files, "overlap": [_compare(*pair) for pair in combinations(factories, 2)]}


def _describe(factory: StatementFactory) -> dict[str, Any]:
    statements = factory.statements
    uses = statements.triples[:, 1].bincount().tolist()
    rare = sorted((count, factory.relation_id_to_label[i]) for i, count in enumerate(uses) if 0 < count <= RARE)
    return {
        "file": factory.metadata["path"],
        "statements": len(statements),
        "entities": int(statements.entities.bincount().count_nonzero()),
        "relations": int(statements.relations.bincount().count_nonzero()),
        "qualifiers": len(statements.qualifiers),
        "share_with_qualifiers": int(statements.counts.count_nonzero()) / len(statements),
        "statements_by_qualifier_count": {str(i): n for i, n in enumerate(statements.counts.bincount().tolist()) if n},
        "rare_relations": {label: count for count, label in rare},
        "notes": factory.metadata["notes"],
    }


def _compare(first: StatementFactory, second: StatementFactory) -> dict[str, Any]:
    unseen = ~torch.isin(second.mapped_triples[:, ::2], first.statements.entities).all(1)
    return {
        "first": first.metadata["path"],
        "second": second.metadata["path"],
        **overlap(second.statements, first.statements),
        "with_unseen_head_or_tail": int(unseen.sum()),
    }
