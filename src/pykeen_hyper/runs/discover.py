"""Questions about the whole graph: missing facts, and similar entities."""

import torch
from pykeen.models import ERModel
from torch import Tensor
from torch.nn import functional

from ..engine.ranking import Ranker, require_finite
from ..errors import InputError
from ..graph.answers import AnswerIndex
from ..graph.keys import group, triple_keys
from ..graph.queries import HEAD, Queries
from ..graph.statements import Statements
from ..models.forms import as_real
from ..ops.allocator import reusing_memory
from ..ops.progress import progress_bar
from ..ops.top import top_scores


def missing_facts(ranker: Ranker, triples: Tensor, top: int) -> tuple[Tensor, Tensor]:
    """The ``top`` unknown triples that complete a (head, relation) or (relation, tail) of ``triples``, with scores.

    Raw scores do not compare between queries. A score here is the logarithm of the candidate's softmax share times the
    number of known answers, so 0 means as likely as those are on average. Only one batch of scores is held at a time.
    """
    queries = Queries.every(Statements.from_triples(triples))
    known = AnswerIndex(queries)
    keys = known.keys(queries)
    firsts, _ = ranker.distinct(queries, keys)
    best, best_scores = triples[:0], torch.empty(0, device=triples.device)
    with reusing_memory():
        for part in progress_bar(iterable=list(ranker.batches(len(firsts))), desc="Searching", unit="batch", delay=2):
            batch = queries[firsts[part]]
            scores, (rows, answers) = ranker.scores(batch), known.lookup(keys[firsts[part]])
            shifts = require_finite(rows.bincount().log() - scores.logsumexp(1))
            sides = 2 * (batch.slots != HEAD)
            scores[rows, answers] = -torch.inf
            scores.scatter_(1, batch.triples.gather(1, 2 - sides[:, None]), -torch.inf)  # no loops
            bar = best_scores[-1] if len(best_scores) == top else -torch.inf
            hopeful = (scores.amax(1) + shifts > bar).nonzero()[:, 0]
            values, entities = top_scores(scores[hopeful], top)
            # A triple can be found from both sides, so twice as many are taken and then merged.
            values, places = (values + shifts[hopeful, None]).flatten().topk(min(2 * top, values.numel()))
            rows = hopeful[places // entities.shape[1]]
            found = batch.triples[rows].scatter_(1, sides[rows, None], entities.flatten()[places, None])
            best_scores, order = torch.cat([best_scores, values]).sort(descending=True, stable=True)
            best = torch.cat([best, found])[order]
            kept = group(triple_keys(best))[0][:top]
            best, best_scores = best[kept], best_scores[kept]
    return best[best_scores.isfinite()], best_scores[best_scores.isfinite()]


@torch.no_grad()
def entity_vectors(ranker: Ranker) -> Tensor:
    """The vectors that the model scores with. A complex one is its real and imaginary parts in turn."""
    if ranker.lookup.table.shape[1]:
        return ranker.lookup.table
    if not isinstance(ranker.model, ERModel) or not ranker.model.entity_representations:
        raise InputError(f"{type(ranker.model).__name__} has no entity vectors.")
    return as_real(ranker.model.entity_representations[0]()).flatten(1)


def nearest(vectors: Tensor, entity: int, top: int) -> tuple[Tensor, Tensor]:
    """The cosine similarities and ids of the ``top`` other entities."""
    similarities = vectors @ functional.normalize(vectors[entity], dim=0) / vectors.norm(dim=1).clamp_min(1e-12)
    similarities[entity] = -torch.inf
    return similarities.topk(min(top, len(vectors) - 1))
