"""What a user's statements are like."""

from itertools import combinations
from typing import Any

import numpy as np

from ..graph.mirrors import count_mirrored, find_mirrors
from .numbering import Part, read_together
from .sources import Source

#: A relation with at most this many statements is rare.
RARE = 20


def inspect(*sources: Source, **options: Any) -> dict[str, Any]:
    """Counts, qualifiers, rare and mirrored relations and, for several files, their overlap.

    The first file's figures stand at the top level; `files` has those of every file, and `overlap` those of each pair.
    The options are those of `StatementFactory.from_path`.
    """
    options.pop("create_inverse_triples", None)
    read = read_together(sources, **options)
    relations = {number: label for label, number in read.relation_to_id.items()}
    files = [_describe(part, relations) for part in read.parts]
    if len(files) == 1:
        return files[0]
    # From all files, since a split may have parted every fact from its mirror.
    mirrors = find_mirrors(np.concatenate([part.statements.triples for part in read.parts]))
    return {**files[0], "files": files, "overlap": [_compare(*pair, mirrors) for pair in combinations(read.parts, 2)]}


def _describe(part: Part, relations: dict[int, str]) -> dict[str, Any]:
    statements = part.statements
    uses = np.bincount(statements.triples[:, 1]).tolist()
    rare = sorted((count, relations[i]) for i, count in enumerate(uses) if 0 < count <= RARE)
    mirrors = [(relations[r], relations[s], reverse) for r, s, reverse in find_mirrors(statements.triples).tolist()]
    return {
        "file": part.metadata["path"],
        "statements": len(statements),
        "entities": int(np.count_nonzero(np.bincount(statements.entities))),
        "relations": int(np.count_nonzero(np.bincount(statements.relations))),
        "qualifiers": len(statements.qualifiers),
        "share_with_qualifiers": int(np.count_nonzero(statements.counts)) / len(statements),
        "statements_by_qualifier_count": {
            str(i): n for i, n in enumerate(np.bincount(statements.counts).tolist()) if n
        },
        "rare_relations": {label: count for count, label in rare},
        "symmetric_relations": [first for first, second, _ in mirrors if first == second],
        "inverse_relations": [[first, second] for first, second, reverse in mirrors if reverse and first != second],
        "duplicate_relations": [[first, second] for first, second, reverse in mirrors if not reverse],
        "notes": part.metadata["notes"],
        "reading": part.metadata["reading"],
    }


def _compare(first: Part, second: Part, mirrors: np.ndarray) -> dict[str, Any]:
    ours, theirs = second.statements, first.statements
    mirrored = count_mirrored(ours.triples, theirs.triples, mirrors)
    return {
        "first": first.metadata["path"],
        "second": second.metadata["path"],
        "statements": int(np.isin(ours.keys(), theirs.keys()).sum()),
        "main_triples": int(np.isin(ours.keys(qualifiers=False), theirs.keys(qualifiers=False)).sum()),
        "mirrored": mirrored,
        "mirrored_share": mirrored / len(ours),
        "with_unseen_head_or_tail": int((~np.isin(ours.triples[:, ::2], theirs.entities).all(1)).sum()),
    }
