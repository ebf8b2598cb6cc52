"""Running this module compiles the path kernels into numba's cache, the slowest first."""

import torch

from ..graph.graph import Graph
from ..graph.queries import Examples
from ..graph.synthetic import power_law
from .features import Describer, Prior
from .popularity import role_fits
from .reasons import paths_to
from .rules import LONGEST, Rules


def main() -> None:
    graph = Graph(power_law(100, 500, relations=3), 100, 3)
    everything, examples = torch.ones(len(graph), dtype=torch.bool), Examples.every(graph.statements)[:4]
    no_rules = Rules(graph.edges.roles, torch.zeros(0, 1 + LONGEST, dtype=torch.int32), torch.zeros(0, 6))
    describe = Describer(graph, no_rules, role_fits(graph, everything), qualified=False)
    describe(examples.queries, Prior(describe.popularity))
    Rules.mine(graph, everything, torch.Generator())
    paths_to(describe, examples.queries, examples.answers[:, None], 1)


if __name__ == "__main__":
    main()
