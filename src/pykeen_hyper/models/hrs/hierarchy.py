"""The frozen part of an HRS model: the teacher's vectors, the relation clusters and the sub-relations (section 3.1)."""

import warnings
from typing import Any, Self

import torch
from torch import Tensor, nn
from torch.nn import functional

from ... import kernels
from ...graph.graph import Graph
from ...graph.statements import offsets_of
from ...ops.dispatch import draw_seed, launch
from .teacher import fit_teacher

#: The most triples of one relation that k-means is run on
_SAMPLE = 10_000
#: The most clusters that one k-means finds, and into how many groups the relations are first divided for more
_MOST_CLUSTERS, _COARSE_GROUPS = 512, 16


def _k_means(points: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Each point's group, numbered without gaps, and the centroids. Equal points can make for fewer groups."""
    from sklearn.cluster import KMeans
    from sklearn.exceptions import ConvergenceWarning

    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        fitted = KMeans(min(count, len(points)), n_init=1, random_state=draw_seed()).fit(points.numpy())
    used, groups = torch.from_numpy(fitted.labels_).long().unique(return_inverse=True)
    return groups, torch.from_numpy(fitted.cluster_centers_)[used]


def _cluster_relations(vectors: Tensor, count: int) -> Tensor:
    """Each vector's cluster. k-means costs vectors times clusters, so for many it runs within coarse groups."""
    count = min(count, len(vectors))
    coarse = _k_means(vectors, count if count <= _MOST_CLUSTERS else _COARSE_GROUPS)[0]
    sizes = coarse.bincount()
    if count <= _MOST_CLUSTERS or len(sizes) == 1:
        return coarse
    # Each group gets one cluster, and its share of the others.
    shares = offsets_of(sizes - 1) * (count - len(sizes)) // (len(vectors) - len(sizes))
    clusters, total = torch.empty_like(coarse), 0
    for rows, share in zip(coarse.argsort(stable=True).split(sizes.tolist()), shares.diff().tolist(), strict=True):
        clusters[rows] = total + _cluster_relations(vectors[rows], 1 + share)
        total = int(clusters[rows].max()) + 1
    return clusters


class Hierarchy(nn.Module):
    """Which cluster each relation is in, and which sub-relations it has. Relation ids are the model's."""

    #: The teacher's vectors, (entities, dim) and (relations, dim)
    entities: Tensor
    relations: Tensor
    #: Each relation's cluster
    clusters: Tensor
    #: Each relation's sub-relations, (relations, options), padded with the first. Number 0 stands for none.
    options: Tensor
    #: Each sub-relation's centroid among the teacher's t - h
    centroids: Tensor

    def __init__(
        self, entities: Tensor, relations: Tensor, clusters: Tensor, options: Tensor, centroids: Tensor
    ) -> None:
        super().__init__()
        tensors = (entities, relations, clusters, options, centroids)
        for name, tensor in zip(("entities", "relations", "clusters", "options", "centroids"), tensors, strict=True):
            self.register_buffer(name, tensor.contiguous())

    @classmethod
    def fit(
        cls,
        graph: Graph,
        *,
        teacher: tuple[Tensor, Tensor] | None,
        teacher_dim: int,
        teacher_epochs: int | None,
        seed: Any,
        **options: Any,
    ) -> Self:
        """Fit a teacher, unless its entity and relation vectors are given, and then `cluster` with the ``options``."""
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed if isinstance(seed, int) else draw_seed())
            teacher = teacher or fit_teacher(graph, dim=teacher_dim, epochs=teacher_epochs)
            return cls.cluster(graph.statements.triples, *teacher, **options)

    @classmethod
    def cluster(
        cls,
        triples: Tensor,
        entities: Tensor,
        relations: Tensor,
        *,
        clusters: int | Tensor,
        splits: int,
        threshold: int,
        mirror: bool = False,
    ) -> Self:
        """Cluster the teacher's relations, and split each with more than ``threshold`` triples into ``splits``.

        With ``mirror``, the last of those is for pairs that point the other way: its centroid is minus the mean t - h.
        """
        from threadpoolctl import threadpool_limits

        counts = triples[:, 1].bincount(minlength=len(relations))
        options = torch.zeros(len(relations), splits, dtype=torch.long)
        centroids, total = [entities.new_zeros(1, entities.shape[1])], 1
        shuffled = triples[torch.randperm(len(triples))]
        by_relation = shuffled[shuffled[:, 1].argsort(stable=True)].split(counts.tolist())
        with threadpool_limits(1):  # sums over several threads would make the result vary
            if not isinstance(clusters, Tensor):
                clusters = _cluster_relations(relations, clusters)
            for relation in (counts > threshold).nonzero()[:, 0] if splits > 1 else ():
                heads, _, tails = by_relation[relation][:_SAMPLE].unbind(1)
                offsets = entities[tails] - entities[heads]
                found = _k_means(offsets, splits - mirror)[1] if splits - mirror > 1 else offsets.mean(0, keepdim=True)
                found = torch.cat([found, -offsets.mean(0, keepdim=True)]) if mirror else found
                if len(found) > 1:
                    options[relation] = total
                    options[relation, : len(found)] += torch.arange(len(found))
                    centroids.append(found)
                    total += len(found)
        return cls(entities, relations, clusters, options if total > 1 else options[:, :1], torch.cat(centroids))

    def with_reciprocals(self) -> Self:
        """For ids 2r and 2r + 1: a reciprocal mirrors its relation, with clusters and sub-relations of its own."""

        def interleave(forward: Tensor, backward: Tensor) -> Tensor:
            return torch.stack([forward, backward], dim=1).flatten(0, 1)

        return type(self)(
            self.entities,
            interleave(self.relations, -self.relations),
            interleave(2 * self.clusters, 2 * self.clusters + 1),
            interleave(self.options, (self.options + len(self.centroids) - 1) * (self.options > 0)),
            torch.cat([self.centroids, -self.centroids[1:]]),
        )

    def grown(self, graph: Graph, *, inverse: bool) -> Self:
        """For a graph with further entities and relations. A new relation is a cluster of its own, and is not split."""
        stride, known = 1 + inverse, len(self.entities)
        added = stride * graph.num_relations - len(self.relations)
        entities = functional.pad(self.entities.cpu(), (0, 0, 0, graph.num_entities - known))
        relations, options = (functional.pad(part.cpu(), (0, 0, 0, added)) for part in (self.relations, self.options))
        clusters = torch.cat([self.clusters.cpu(), int(self.clusters.max()) + 1 + torch.arange(added)])

        # The teacher puts a new entity where its facts point, on average.
        heads, main, tails = graph.statements.triples.unbind(1)
        new, other, main = torch.cat([tails, heads]), torch.cat([heads, tails]), main.repeat(2) * stride
        useful = ((new >= known) & (other < known)).nonzero()[:, 0]
        signs = 1.0 - 2 * (useful >= len(graph))
        entities.index_add_(0, new[useful], entities[other[useful]] + signs[:, None] * relations[main[useful]])
        entities /= new[useful].bincount(minlength=len(entities)).clamp_min(1)[:, None]
        return type(self)(entities, relations, clusters, options, self.centroids.cpu().clone())

    def teacher_vectors(self, entities: Tensor | None) -> Tensor:
        return self.entities if entities is None else self.entities[entities]

    def option_centroids(self, relations: Tensor | None) -> Tensor:
        return self.centroids[self.options if relations is None else self.options[relations]]

    def members(self) -> tuple[Tensor, Tensor]:
        """The relation and the sub-relation of each whole vector: first the sub-relations', then the relations'."""
        each, subs = torch.arange(len(self.options)), torch.arange(len(self.centroids))
        owners = torch.zeros_like(subs).index_put_((self.options,), each[:, None] * (self.options > 0))
        return torch.cat([owners, each]), torch.cat([subs, torch.zeros_like(each)])

    def annotate(self, triples: Tensor) -> Tensor:
        """Triples on the CPU, each followed by its place among the `members`."""
        out = functional.pad(triples, (0, 1))
        rows, size = out.view(-1, 4), triples.numel() * self.entities.shape[1]
        launch(kernels.margin.assign, len(rows), rows, self.entities, self.centroids, self.options, size=size)
        return out
