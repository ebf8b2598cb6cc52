"""The paths behind an answer, and rules as text."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from .. import kernels
from ..graph.queries import Queries
from ..ops.dispatch import launch
from .features import Describer
from .index import anchors_of, barred_families, index_of
from .rules import LONGEST, WORK, Rules

#: A rule that is right less often is no reason. Nor is one that does not double what popularity gives the entity.
LEAST_CONFIDENCE = 0.01


class Paths(NamedTuple):
    """For each query and each of its entities, the strongest rules first. An empty place is -1."""

    rules: Tensor
    strengths: Tensor
    #: The ids of the statements along a path of each rule, in the order in which it is written
    statements: Tensor
    #: Each entity's probability by popularity alone
    popularity: Tensor


def paths_to(describe: Describer, queries: Queries, entities: Tensor, most: int) -> Paths:
    """``entities`` has a row for each query. A rule's strength is its confidence, unless it is about a qualifier.

    Such a rule says only that a value and an entity meet in some statement. Where one of them meets many others, that
    says little about this query, so the confidence is shared among those.
    """
    graph, rules = describe.graph, torch.full((*entities.shape, most), -1)
    weights, edges = torch.zeros(rules.shape), torch.full((*rules.shape, LONGEST), -1)
    anchors = anchors_of(queries, graph, describe.rules.root_codes, several=describe.qualified)
    # An anchor without a kind has the weight 1.
    has_value = (graph.edges.roles.numpy()[anchors.kinds] % 3 == 2).any(1)
    anchors = anchors._replace(kinds=np.where(has_value, anchors.kinds, -1))
    # Of two rules that are about as confident, the shorter is the better reason.
    trie = describe.trie._replace(
        confidences=describe.trie.confidences * np.float32(0.9) ** describe.trie.depths.astype(np.float32)
    )
    index = index_of(graph, queries)
    arguments = (index, trie, anchors, barred_families(queries, graph), entities, rules, weights, edges)
    launch(kernels.walks.trace, len(queries), *arguments, size=len(queries) * WORK)
    shares = describe.popularity(queries).softmax(1).gather(1, entities)
    confidences = torch.cat([describe.rules.confidences, torch.zeros(1)])[rules]
    strengths, order = (confidences * weights).sort(descending=True, stable=True)
    rules = rules.gather(2, order).where(strengths >= (2 * shares[..., None]).clamp_min(LEAST_CONFIDENCE), -1)
    edges = edges.gather(2, order[..., None].expand_as(edges))
    edges[rules >= 0] = edges[rules >= 0].where(
        ~_backwards(describe.rules, rules[rules >= 0])[:, None], edges[rules >= 0].flip(1)
    )
    return Paths(rules, strengths, graph.edges.statements[edges].where(edges >= 0, -1), shares)


def _atom(roles: Sequence[int], ends: Sequence[str], labels: Sequence[str]) -> str:
    """An edge as ``relation(head, tail)``, or as ``relation(head, _, key=value)``."""
    places, qualifier, relation = ["_", "_"], "", ""
    for role, end in zip(roles, ends, strict=True):
        if role % 3 == 2:
            qualifier = f", {labels[role // 3]}={end}"
        else:
            places[role % 3], relation = end, labels[role // 3]
    return f"{relation}({', '.join(places)}{qualifier})"


def _backwards(rules: Rules, ids: Tensor | int) -> Tensor:
    """Rules are written from the head on, but one for a head query starts at the tail."""
    places = rules.roles[rules.paths[ids, 0].long()] % 3
    return places[..., 0] > places[..., 1]


def rule_text(rules: Rules, rule: int, labels: Sequence[str]) -> str:
    """As in ``speaks(X, Y) <= lives in(X, A), language(A, Y)``."""
    head, *body = rules.roles[[kind for kind in rules.paths[rule].tolist() if kind >= 0]].tolist()
    if _backwards(rules, rule):
        head, body = head[::-1], [roles[::-1] for roles in reversed(body)]
    names = ["X", *"ABCDE"[: len(body) - 1], "Y"]
    atoms = (_atom(roles, names[i : i + 2], labels) for i, roles in enumerate(body))
    return f"{_atom(head, 'XY', labels)} <= {', '.join(atoms)}"
