"""From a `mapped_triples` tensor back to its factory.

PyKEEN hands evaluators that bare tensor, but always the factory's own object. Looking qualifiers up by main triple
would be wrong, since statements share main triples.
"""

import hashlib
from typing import Any
from weakref import WeakValueDictionary

import torch
from pykeen.triples import CoreTriplesFactory, TriplesFactory
from torch import Tensor

from ..errors import InputError
from ..graph.graph import Graph
from ..graph.statements import Statements
from ..graph.vocabulary import Vocabulary
from ..models.scorer import reads_qualifiers
from .callers import variables_of

HOW_TO_DROP_QUALIFIERS = (
    "To use the main triples alone, say so: factory.without_qualifiers(), dataset_kwargs={'qualifiers': False}, "
    "or --drop-qualifiers on the command line."
)

_VOCABULARY = ("num_entities", "entity_to_id", "relation_to_id")
_factories: WeakValueDictionary[int, CoreTriplesFactory] = WeakValueDictionary()
_graphs: WeakValueDictionary[tuple[int, int, int], Graph] = WeakValueDictionary()


def register(factory: CoreTriplesFactory) -> None:
    _factories[id(factory.mapped_triples)] = factory


def factory_of(triples: Tensor) -> CoreTriplesFactory | None:
    """The factory whose ``mapped_triples`` is this very tensor: one of ours, or one of the running pipeline's."""
    pipeline = variables_of("pipeline")
    known = (_factories.get(id(triples)), *(pipeline.get(name) for name in ("training", "validation", "testing")))
    return next((factory for factory in known if getattr(factory, "mapped_triples", None) is triples), None)


def statements_of(factory: CoreTriplesFactory) -> Statements:
    statements = getattr(factory, "statements", None)
    if statements is None or (statements.triples is not factory.mapped_triples and not statements.has_qualifiers):
        return Statements.from_triples(factory.mapped_triples)
    if statements.triples is not factory.mapped_triples:
        raise InputError("mapped_triples was replaced, which parts it from its qualifiers. Use factory.take(rows).")
    return statements


def renumbered(factory: TriplesFactory, vocabulary: Vocabulary) -> Statements:
    """The factory's statements in the ids of another vocabulary, where a label that it lacks gets -1."""
    own = Vocabulary(factory.entity_to_id, factory.relation_to_id)
    pairs = ((own.entity_labels, vocabulary.entities), (own.relation_labels, vocabulary.relations))
    return statements_of(factory).renumber(
        *(torch.tensor([ids.get(label, -1) for label in labels], dtype=torch.long) for labels, ids in pairs)
    )


def graph_of(factory: CoreTriplesFactory) -> Graph:
    """The model, its training loop and its run get the same one, and so build each index once."""
    graph = Graph(statements_of(factory), factory.num_entities, factory.real_num_relations)
    return _graphs.setdefault((id(graph.statements), graph.num_entities, graph.num_relations), graph)


def fingerprint_of(factory: CoreTriplesFactory) -> str:
    """Differs between factories whose statements, their order or their labels differ."""
    digest = hashlib.sha256(repr([getattr(factory, name, None) for name in _VOCABULARY]).encode())
    for tensor in vars(statements_of(factory)).values():
        digest.update(tensor.flatten().numpy().data)
    return digest.hexdigest()[:16]


def require_same_vocabulary(first: Any, *others: Any) -> None:
    """Refuse factories, or models, in which one id means different things."""
    for other in others:
        for name in _VOCABULARY:
            ours, theirs = getattr(first, name, None), getattr(other, name, None)
            if ours is not None and theirs is not None and ours is not theirs and ours != theirs:
                raise InputError(
                    f"The data have different vocabularies ({name} differs), so their ids cannot be compared. Read the "
                    "files together with StatementFactory.from_paths(train, valid, test), or pass the training "
                    "factory's entity_to_id and relation_to_id."
                )


def require_qualifier_support(model: Any, statements: Statements) -> None:
    if statements.has_qualifiers and not reads_qualifiers(model):
        name = (model if isinstance(model, type) else type(model)).__name__
        raise InputError(f"{name} cannot read qualifiers; HyTransformer can. {HOW_TO_DROP_QUALIFIERS}")
