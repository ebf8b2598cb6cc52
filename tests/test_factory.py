import copy
import pickle

import pytest
import torch
from helpers import rows_of
from hypothesis import given
from hypothesis import strategies as st
from pykeen.datasets import Dataset, EagerDataset
from pykeen.triples import TriplesFactory

from pykeen_hyper import InputError, StatementFactory
from pykeen_hyper.bridge.owners import factory_of

ROWS = [row.split() for row in ("a r b k x", "a r b k y l z", "b s c", "c r d l a")]


@pytest.fixture
def factory():
    return StatementFactory.from_labeled_triples(ROWS)


def test_qualifiers_are_unpadded_and_share_the_vocabulary(factory):
    assert factory.mapped_triples.shape == (4, 3)
    assert factory.statements.counts.tolist() == [1, 2, 0, 1]
    assert "".join(factory.entity_to_id) == "abcdxyz" and "".join(factory.relation_to_id) == "klrs"


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (lambda f: f.take([3, 1]), [3, 1]),
        (lambda f: f.new_with_restriction(relations=["r"]), [0, 1, 3]),
        (lambda f: f.new_with_restriction(entities=["b", "c", "d"]), [2, 3]),
        (lambda f: f.clone_and_exchange_triples(f.mapped_triples), [0, 1, 2, 3]),
        (lambda f: f.clone_and_exchange_triples(f.mapped_triples[[3, 2]]), [3, 2]),
        (lambda f: f.take([3]).merge(f.take([0])), [3, 0]),
        (lambda f: f.take([1]).condense(relations=True), [1]),
        (lambda f: f.with_labels(f.entity_to_id, f.relation_to_id), [0, 1, 2, 3]),
        (lambda f: pickle.loads(pickle.dumps(f)), [0, 1, 2, 3]),
        (copy.deepcopy, [0, 1, 2, 3]),
    ],
)
def test_qualifiers_stay_with_their_rows(factory, change, expected):
    changed = change(factory)
    assert rows_of(changed) == [ROWS[i] for i in expected]
    assert factory_of(changed.mapped_triples) is changed and factory_of(factory.mapped_triples) is factory


@pytest.mark.parametrize("rows", [[1], [3, 2, 1, 0]])
def test_triples_that_leave_their_qualifiers_open_are_refused(factory, rows):
    with pytest.raises(InputError, match=r"take\(rows\)"):
        factory.clone_and_exchange_triples(factory.mapped_triples[rows])


def test_qualifiers_go_only_when_asked(factory):
    assert rows_of(factory.without_qualifiers()) == [list("arb"), list("bsc"), list("crd")]
    with pytest.raises(InputError, match="without_qualifiers"):
        factory.to_core_triples_factory()


def test_the_binary_form_keeps_labels_and_qualifiers(tmp_path):
    factory = StatementFactory.from_labeled_triples(
        [["NA", "x_inverse", "007", "null", "7"]], create_inverse_triples=True
    )
    assert StatementFactory.from_path_binary(factory.to_path_binary(tmp_path)) == factory
    assert factory != factory.without_qualifiers()
    with pytest.raises(InputError, match=r"StatementFactory\.from_path_binary"):
        TriplesFactory.from_path_binary(tmp_path)


def test_pykeen_loads_the_binary_form_of_plain_triples(triples, tmp_path):
    dataset = EagerDataset(*triples)
    dataset.to_directory_binary(tmp_path)
    for loaded in (
        TriplesFactory.from_path_binary(tmp_path / "training"),
        Dataset.from_directory_binary(tmp_path).training,
    ):
        assert loaded.mapped_triples.equal(triples[0].mapped_triples)
        assert loaded.entity_to_id == triples[0].entity_to_id


def test_duplicates_are_merged_and_counted():
    factory = StatementFactory.from_labeled_triples(
        [r.split() for r in ("a r b k x l y", "a r b l y k x k x", "a r b", "a r b")]
    )
    assert rows_of(factory) == [list("arbkxly"), list("arb")]
    assert factory.metadata["notes"] == {"duplicates merged": 2, "repeated qualifiers merged": 1}


def test_a_given_vocabulary_drops_no_row(factory):
    with pytest.raises(InputError, match="'new'"):
        StatementFactory.from_labeled_triples([["a", "r", "new"]], entity_to_id=factory.entity_to_id)


labels = st.sampled_from("abcdef")
graphs = st.lists(
    st.tuples(labels, st.sampled_from("rs"), labels, st.sampled_from("kl"), st.sampled_from("uvwxyz")),
    min_size=40,
    unique=True,
)


@given(graphs, st.integers(0, 1000))
def test_splits_cover_everything_and_leak_nothing(rows, seed):
    whole = StatementFactory.from_labeled_triples([*rows, *((a, "t", b) for a in "abcdef" for b in "abcdef")])
    parts = whole.split([0.8, 0.1, 0.1], random_state=seed)
    assert sorted(row for part in parts for row in rows_of(part)) == sorted(rows_of(whole))
    mains = [{tuple(row[:3]) for row in rows_of(part)} for part in parts]
    assert all(mains) and sum(map(len, mains)) == len(set.union(*mains))
    assert len(parts[0].statements.entities.unique()) == whole.num_entities
    assert len(parts[0].statements.relations.unique()) == whole.num_relations


def test_a_split_follows_its_seed_and_shares_but_not_the_order_of_rows(statements):
    whole = statements[0].merge(*statements[1:])
    tested = [
        sorted(rows_of(f.split(0.9, random_state=s)[1]))
        for f, s in ((whole, 1), (whole.take(torch.randperm(whole.num_triples)), 1), (whole, 2))
    ]
    assert tested[0] == tested[1] != tested[2]
    assert len(tested[0]) == pytest.approx(whole.num_triples / 10, abs=2)


def test_too_little_to_split(factory):
    with pytest.raises(InputError, match="Cannot split 4 statements"):
        factory.split([0.8, 0.1, 0.1])
