"""The teacher: a first TransE run, from whose vectors the hierarchy is drawn."""

import torch
from torch import Tensor
from torch.nn import functional

from ...graph.graph import Graph
from ...ops.adam import adam_step
from ...ops.progress import progress_bar
from .margin import MarginKernel, Part
from .negatives import BernoulliSampler

_BATCH_SIZE = 4096
#: The most triples that a teacher is shown, unless its epochs are given
_BUDGET = 30_000_000


def uniform_vectors(rows: int, dim: int) -> Tensor:
    """TransE's start: uniform in +-6 / sqrt(dim), then scaled to unit length (Bordes et al., 2013)."""
    return functional.normalize(torch.empty(rows, dim).uniform_(-6 / dim**0.5, 6 / dim**0.5))


def fit_teacher(graph: Graph, *, dim: int, epochs: int | None) -> tuple[Tensor, Tensor]:
    """TransE's entity and relation vectors: L1 norm, margin loss, Bernoulli negatives, unit-length entities."""
    triples, entities, relations = graph.statements.triples, graph.num_entities, graph.num_relations
    epochs = max(3, min(50, _BUDGET // len(triples))) if epochs is None else epochs
    batch_size = min(_BATCH_SIZE, max(64, len(triples) // 16))
    vectors = [uniform_vectors(rows, dim).requires_grad_() for rows in (entities, relations)]
    parts = [Part(vectors[1], torch.arange(relations))]
    kernel = MarginKernel(vectors[0], parts, norm=1, margin=0.2 * dim**0.5, sparse=entities > 8 * batch_size)
    sampler = BernoulliSampler(mapped_triples=triples, num_entities=entities, num_relations=relations)
    optimizer = torch.optim.Adam(vectors)
    for epoch in progress_bar(iterable=range(epochs), desc="Teacher", unit="epoch", leave=False, delay=2):
        optimizer.param_groups[0]["lr"] = 0.01 * (1 - epoch / epochs)
        for rows in torch.randperm(len(triples)).split(64 * batch_size):
            pairs = torch.cat([triples[rows, None], sampler.corrupt_batch(triples[rows])], dim=1)
            for batch in torch.cat([pairs, pairs[..., 1:2]], dim=2).split(batch_size):
                kernel.backward(batch)
                adam_step(optimizer, unit_length={id(vectors[0])})
    return vectors[0].detach(), vectors[1].detach()
