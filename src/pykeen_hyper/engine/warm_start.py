"""Starting from an earlier model, when the graph has gained facts, entities or relations."""

from collections.abc import Mapping
from typing import Any

import torch
from pykeen.models import Model
from torch import Tensor

from ..bridge.factory import StatementFactory
from ..errors import InputError
from ..graph.statements import Statements
from ..models.hrs.hierarchy import Hierarchy

BY_ENTITY = ("entities", "entity_representations.")
_BY_RELATION = ("relations", "relation_representations.", "links.part_vectors")
#: These only ever grow at their end.
_APPENDED = (".clusters", ".sub_relations")


def _new_ids(old: Mapping[str, int], new: Mapping[str, int]) -> Tensor:
    return torch.tensor([new.get(label, -1) for label in sorted(old, key=old.__getitem__)])


def _carry(old: Tensor, new: Tensor, ids: Tensor, count: int) -> None:
    """Copy by label. Each of ``count`` ids may own several rows, such as a relation and its reciprocal."""
    new.view(count, -1)[ids[ids >= 0]] = old.reshape(len(ids), -1)[ids >= 0].to(new.device)


class WarmStart:
    """Matches an earlier model's entities and relations to those of new data, by label."""

    def __init__(self, model: Any, earlier: StatementFactory, now: StatementFactory) -> None:
        self.model, self.earlier, self.now = model, earlier, now
        self.entities = _new_ids(earlier.entity_to_id, now.entity_to_id)
        self.relations = _new_ids(earlier.relation_to_id, now.relation_to_id)
        if (self.entities < 0).all():
            raise InputError("The earlier run shares no entity with this data, so there is nothing to start from.")

    @property
    def learned(self) -> Statements:
        """What the earlier model was trained on, in the new ids. Labels that are gone have the id -1."""
        return self.earlier.statements.renumber(self.entities, self.relations)

    def hierarchy(self, triples: Tensor) -> Hierarchy:
        """The earlier hierarchy, in which each new relation is a cluster of its own, without sub-relations."""
        old, count = self.model.hierarchy, self.now.real_num_relations
        rows = count * (1 + self.model.use_inverse_triples)
        entities, relations = (torch.zeros(size, old.entities.shape[1]) for size in (self.now.num_entities, rows))
        clusters, options = torch.full((rows,), -1), torch.zeros(rows, old.options.shape[1], dtype=torch.long)
        _carry(old.entities, entities, self.entities, len(entities))
        for before, after in ((old.relations, relations), (old.clusters, clusters), (old.options, options)):
            _carry(before, after, self.relations, count)
        clusters[clusters < 0] = int(old.clusters.max()) + 1 + torch.arange(int((clusters < 0).sum()))

        # The teacher puts a new entity where its facts point, on average.
        heads, main, tails = triples.unbind(1)
        is_old = torch.zeros(len(entities), dtype=torch.bool).index_fill_(0, self.entities[self.entities >= 0], True)
        new, other, main = torch.cat([tails, heads]), torch.cat([heads, tails]), main.repeat(2) * (rows // count)
        useful = (~is_old[new] & is_old[other]).nonzero()[:, 0]
        signs = 1.0 - 2 * (useful >= len(triples))
        entities.index_add_(0, new[useful], entities[other[useful]] + signs[:, None] * relations[main[useful]])
        entities /= new[useful].bincount(minlength=len(entities)).clamp_min(1)[:, None]
        return Hierarchy(entities, relations, clusters, options, old.centroids.cpu().clone())

    @torch.no_grad()
    def __call__(self, model: Model) -> None:
        """Copy all weights that the earlier model has. New entities and relations keep their fresh start."""
        earlier = dict(self.model.named_parameters())
        for name, new in model.named_parameters():
            old = earlier.get(name)
            if old is None or old.shape[1:] != new.shape[1:]:
                raise InputError(
                    f"The earlier model has no {name} of this size. Keep the settings that shape the model."
                )
            if name.endswith(_APPENDED):
                new[: len(old)] = old
            elif name.startswith(BY_ENTITY):
                _carry(old, new, self.entities, self.now.num_entities)
            elif name.startswith(_BY_RELATION) or name == "loops":
                _carry(old, new, self.relations, self.now.real_num_relations)
            else:
                new.copy_(old)
        model.post_parameter_update()
