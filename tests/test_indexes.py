"""A graph's indexes, against their definitions."""

from collections import Counter
from itertools import permutations

import numpy as np
import pytest
import torch
from helpers import build, scores_of

from pykeen_hyper.errors import InputError
from pykeen_hyper.evidence.features import stored_answers
from pykeen_hyper.evidence.gaps import AnswerCounts
from pykeen_hyper.evidence.index import index_of
from pykeen_hyper.evidence.popularity import _role_counts, _whole_counts
from pykeen_hyper.graph import nearby
from pykeen_hyper.graph.answers import ImpliedAnswers
from pykeen_hyper.graph.edges import find_edges
from pykeen_hyper.graph.graph import Graph
from pykeen_hyper.graph.keys import is_among
from pykeen_hyper.graph.queries import Examples
from pykeen_hyper.graph.synthetic import power_law
from pykeen_hyper.models.transformer.links import _SEVERAL, _link_index


@pytest.fixture(params=[0, 1, 400])
def graph(request):
    """With loops, repeated triples, and entities that have no statement."""
    statements = power_law(30, request.param, relations=4, qualified=0.4)
    statements.triples[:, 2] = torch.randint(25, (len(statements),))
    return Graph(statements, 33, 4)


def listed_edges(graph, starts, between_values):
    """(entity, its role, the neighbour's role, neighbour, statement), sorted."""
    rows, statements = [], graph.statements
    for i, (head, relation, tail) in enumerate(statements.triples.tolist()):
        places = [(head, 3 * relation), (tail, 3 * relation + 1)]
        places += [(value, 3 * key + 2) for key, value in statements.take(slice(i, i + 1)).qualifiers.tolist()]
        rows += [
            (entity, role, other, neighbour, i)
            for (entity, role), (neighbour, other) in permutations(places, 2)
            if starts[entity] and (between_values or role % 3 < 2 or other % 3 < 2)
        ]
    return sorted(rows)


def rows_of(edges, last):
    owners = torch.repeat_interleave(edges.offsets.diff())
    return list(map(tuple, torch.column_stack([owners, edges.roles[edges.kinds], edges.neighbours, last]).tolist()))


@pytest.mark.parametrize("between_values", [False, True])
def test_edges_are_all_pairs_of_places_in_order(graph, between_values):
    starts = torch.rand(graph.num_entities) < 0.8
    edges = find_edges(graph.statements, starts, between_values=between_values)
    assert rows_of(edges, edges.statements) == listed_edges(graph, starts, between_values)
    assert edges.roles.tolist() == sorted(map(list, {row[1:3] for row in rows_of(edges, edges.statements)}))


@pytest.mark.parametrize(("few", "many"), [(0, 0), (0, 9), (1, 1), (7, 300)])
def test_is_among_agrees_with_torch_whichever_side_is_larger(few, many):
    keys, others = torch.randint(-99, 99, (few + many,), generator=torch.Generator().manual_seed(0)).split([few, many])
    assert torch.equal(is_among(keys, others), torch.isin(keys, others))
    assert torch.equal(is_among(others, keys), torch.isin(others, keys))


def test_an_id_past_the_vocabulary_reaches_no_kernel():
    with pytest.raises(InputError, match="not in the vocabulary"):
        find_edges(power_law(30, 100), torch.ones(29, dtype=torch.bool), between_values=False)


def test_segments_lead_back_and_families_have_their_edges(graph):
    index, rows = index_of(graph), rows_of(graph.edges, graph.edges.statements)
    sizes = Counter(row[:3] for row in rows)
    segments = list(sizes)
    assert np.diff(index.starts).tolist() == list(sizes.values())
    assert np.repeat(range(33), np.diff(index.firsts)).tolist() == [segment[0] for segment in segments]
    assert graph.edges.roles[index.kinds].tolist() == [list(segment[1:]) for segment in segments]
    assert [segments[back] for back in index.backs] == [(row[3], row[2], row[1]) for row in rows]
    for entity, kinds in enumerate(np.split(index.kinds, index.firsts[1:-1])):
        assert int(index.masks[entity]) % 2**64 == sum({1 << kind % 64 for kind in kinds.tolist()})
    for family, own in enumerate(np.split(index.family_edges, index.family_starts[1:-1])):
        assert own.tolist() == np.flatnonzero(graph.families[graph.edges.statements] == family).tolist()
    assert (_whole_counts(graph) != _role_counts(graph, graph.statements)).nnz == 0
    assert _whole_counts(graph).nnz == _role_counts(graph, graph.statements).nnz


def test_links_are_distinct_edges_with_their_only_source(graph):
    families, sources = graph.families.tolist(), {}
    for *link, statement in listed_edges(graph, [True] * 33, True):
        sources.setdefault(tuple(link), set()).add(families[statement])
    counts = Counter(link[0] for link in sources)
    expected = [
        (*link, min(own) if len(own) == 1 else _SEVERAL) for link, own in sources.items() if counts[link[0]] <= 50
    ]
    links = _link_index(graph, 50, False, torch.device("cpu"))
    assert rows_of(links, links.sources) == expected


def test_a_part_of_the_graph_answers_as_the_whole_does(statements, monkeypatch):
    training = statements[0]
    examples = Examples.every(training.statements, qualifier_copies=1)
    batches = [examples[rows].queries for rows in torch.randperm(len(examples))[:120].split(2)]

    def answers():
        graph = Graph(training.statements, training.num_entities, training.real_num_relations)
        implied, scores = ImpliedAnswers(graph.statements), scores_of(build("HyTransformer-links", training))
        return [(implied.lookup(queries), stored_answers(queries, graph), scores(queries)) for queries in batches]

    whole, covering, parts = answers(), nearby.LazyIndex.covering, {}

    def noting(index, keys):
        found = covering(index, keys)
        parts.setdefault(index, []).append(index._last[1] is not None)
        return found

    monkeypatch.setattr(nearby, "_SCAN_FIXED", 0)
    monkeypatch.setattr(nearby.LazyIndex, "covering", noting)
    torch.testing.assert_close(answers(), whole)
    assert [(uses[1], uses[-1]) for uses in parts.values()] == [(True, False)] * 3  # first parts, and then the whole


def test_gaps_do_not_depend_on_which_relations_were_asked_before(statements):
    facts = statements[0].statements
    whole, asked = AnswerCounts(facts), AnswerCounts(facts)
    whole.open_queries(facts.triples[:1, 1])  # which must not be counted twice
    queries, counts = whole.open_queries(facts.triples[:, 1].unique())
    expected = whole.expected_gaps(queries, counts)
    for rows in queries.by_relation().flip(0).split(40):
        torch.testing.assert_close(asked.expected_gaps(queries[rows], counts[rows]), expected[rows])
