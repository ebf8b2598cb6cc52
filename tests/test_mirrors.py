import itertools

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import pykeen_hyper
from pykeen_hyper import StatementFactory
from pykeen_hyper.graph.mirrors import count_mirrored, families, find_mirrors
from pykeen_hyper.graph.splitting import split_rows
from pykeen_hyper.graph.statements import Statements


def links(relation, count, entities=300, seed=None):
    triples = np.random.default_rng(relation if seed is None else seed).integers(entities, size=(count, 3))
    triples[:, 1] = relation
    return triples


def copied(triples, relation, reverse):
    triples = (triples[:, ::-1] if reverse else triples).copy()
    triples[:, 1] = relation
    return triples


def found(*parts):
    return find_mirrors(np.concatenate(parts)).tolist()


KNOWS, OWNS = links(0, 400), links(1, 400)
MIRRORED = np.concatenate([KNOWS, copied(KNOWS, 0, True), OWNS, copied(OWNS, 2, True), copied(OWNS, 3, False)])


def test_each_kind_of_mirror_is_found():
    assert found(MIRRORED, links(4, 400)) == [[0, 0, 1], [1, 2, 1], [1, 3, 0], [2, 3, 1]]


def test_partly_stored_and_contained_mirrors_are_found():
    assert found(KNOWS, copied(KNOWS[:100], 0, True)) == [[0, 0, 1]]
    assert found(OWNS[:300], copied(OWNS[100:], 2, True)) == [[1, 2, 1]]
    assert found(OWNS, copied(OWNS[:10], 2, False)) == [[1, 2, 0]]


def test_the_inverse_of_a_relation_with_one_tail_is_found():
    star = np.array([[head, 0, 0] for head in range(1, 60)])
    assert found(star, copied(star, 2, True), OWNS) == [[0, 2, 1]]


def test_thousands_of_tiny_inverses_are_found():
    tiny = [links(relation, 3, entities=100_000) for relation in range(1500)]
    inverses = [copied(part, 1500 + relation, True) for relation, part in enumerate(tiny)]
    assert found(*tiny, *inverses) == [[relation, 1500 + relation, 1] for relation in range(1500)]


def test_other_links_between_two_entities_are_no_mirrors():
    assert found(KNOWS, copied(KNOWS[:20], 0, True)) == []
    assert found(OWNS, copied(OWNS[:200], 2, False), links(2, 200)) == []
    assert found(OWNS, copied(OWNS[:1], 2, True)) == []


def test_loops_and_repeated_rows_are_no_mirrors():
    loops = np.array([[entity, 0, entity] for entity in range(300)])
    assert found(loops) == found(loops, KNOWS, KNOWS, np.tile(copied(KNOWS[:5], 0, True), (50, 1))) == []


@pytest.mark.parametrize("others", [0, 5000])
def test_overlap_by_chance_is_no_mirror(others):
    dense = [links(relation, 40 + 12 * relation, entities=14) for relation in range(40)]
    assert found(*dense, links(40, others, entities=5000)) == []


def test_relations_that_share_a_popular_tail_are_no_mirrors():
    generator = np.random.default_rng(0)
    people = [
        [person, relation, generator.choice(5, p=[0.92, 0.02, 0.02, 0.02, 0.02])]
        for person in range(5, 500)
        for relation in (0, 1)
    ]
    assert found(people) == []


small = st.integers(0, 2)


@given(
    st.lists(st.tuples(small, small, small), max_size=12),
    st.lists(st.tuples(small, small, st.integers(0, 1)), max_size=3),
)
def test_families_and_counts_follow_their_definitions(triples, mirrors):
    def mirror(first, second):
        return first != second and any(
            {first[1], second[1]} == {relation, other} and first[::2] == (second[::-2] if reverse else second[::2])
            for relation, other, reverse in mirrors
        )

    expected = [triples.index(triple) for triple in triples]
    for _, (i, first), (j, second) in itertools.product(triples, enumerate(triples), enumerate(triples)):
        if mirror(first, second):
            expected[i] = min(expected[i], expected[j])
    assert families(triples, mirrors).tolist() == expected
    assert count_mirrored(triples[:4], triples[4:], mirrors) == sum(
        any(mirror(triple, other) for other in triples[4:]) for triple in triples[:4]
    )


def split(triples, seed=3, **options):
    statements = Statements.from_triples(torch.from_numpy(triples))
    return split_rows(statements, [0.8, 0.1, 0.1], torch.Generator().manual_seed(seed), **options)


def test_a_split_keeps_mirrors_together_and_holds_out_its_share():
    mirrors = find_mirrors(MIRRORED)
    training, *held_out = (MIRRORED[rows] for rows in split(MIRRORED))
    for part, other in itertools.combinations([training, *held_out], 2):
        assert count_mirrored(other, part, mirrors) == 0
    assert [len(part) for part in held_out] == pytest.approx([200, 200], abs=3)
    training, _, testing = (MIRRORED[rows] for rows in split(MIRRORED, mirrors=[]))
    assert count_mirrored(testing, training, mirrors) > 140


def test_a_split_with_mirrors_ignores_the_order_of_rows():
    assert sorted(MIRRORED[split(MIRRORED)[2]].tolist()) == sorted(
        MIRRORED[::-1][split(MIRRORED[::-1].copy())[2]].tolist()
    )


def test_the_mirror_of_a_learned_fact_is_not_held_out():
    learned = Statements.from_triples(torch.from_numpy(OWNS))
    new = np.concatenate([KNOWS, copied(OWNS, 2, True)])
    assert {int(relation) for rows in split(new, learned=learned)[1:] for relation in new[rows, 1]} == {0}


def test_a_graph_without_mirrors_splits_as_its_checkpoints_expect():
    triples = np.random.default_rng(0).integers(0, [20, 3, 20], (60, 3))
    assert [rows.tolist() for rows in split(triples)[1:]] == [[15, 23, 24, 27, 35, 48], [6, 12, 17, 21, 26]]


def test_a_random_graph_with_mirrors_scores_at_chance():
    factory = StatementFactory.from_labeled_triples([[f"e{h}", f"r{r}", f"e{t}"] for h, r, t in MIRRORED])
    result = pykeen_hyper.pipeline(training=factory, epochs=30, use_tqdm=False)
    assert result.get_metric("mrr") < 0.05  # chance is 0.02


def test_values_that_never_repeat_do_not_prevent_a_split():
    rows = [[f"a{i % 10}", "r", f"b{i // 10}", "id", f"row {i}"] for i in range(100)]
    parts = StatementFactory.from_labeled_triples(rows).split([0.8, 0.2])
    assert [part.num_triples for part in parts] == [80, 20]
