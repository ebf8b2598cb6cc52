import contextlib

import pytest
import torch
from helpers import SMALL_HRS, as_splits, build, with_inverse
from pykeen.losses import MarginRankingLoss
from pykeen.models import TransE
from pykeen.pipeline import pipeline
from pykeen.sampling import BernoulliNegativeSampler

import pykeen_hyper
from pykeen_hyper import DistMultHRS, InputError, StatementFactory, TransEHRS, TransHHRS
from pykeen_hyper.engine.sampling import KernelMargin, SampledNegatives
from pykeen_hyper.graph.graph import Graph
from pykeen_hyper.graph.statements import Statements
from pykeen_hyper.models.hrs import hierarchy
from pykeen_hyper.models.hrs.hierarchy import Hierarchy
from pykeen_hyper.models.hrs.negatives import BernoulliSampler
from pykeen_hyper.ops.dispatch import torch_only

ABC = StatementFactory.from_labeled_triples([["a", "r", "b"], ["a", "r", "c"]])


def by_hand(kind, **arguments):
    """The teacher puts b east of a, and c north of it. Sub-relation 1 points east, and 2 north."""
    teacher, centroids = torch.tensor([[0.0, 0], [1, 0], [0, 1]]), torch.tensor([[0.0, 0], [1, 0], [0, 1]])
    planted = Hierarchy(teacher, torch.zeros(1, 2), torch.tensor([0]), torch.tensor([[1, 2]]), centroids)
    model = kind(triples_factory=ABC, hierarchy=planted, embedding_dim=2, unit_length=False, random_seed=0, **arguments)
    model.entities.weight.data = torch.tensor([[1.0, 2], [3, 1], [0, -1]])
    model.relations.clusters.data = torch.tensor([[1.0, 0]])
    model.relations.own.data = torch.tensor([[0.0, 2]])
    model.relations.sub_relations.data = torch.tensor([[0.0, 0], [1, 1], [-2, 0]])
    if model.normals is not None:
        model.normals.weight.data = torch.tensor([[1.0, 0]])
    return model


@pytest.mark.parametrize(
    ("kind", "arguments", "expected"),
    [
        # r is (2, 3) for (a, b) and (-1, 2) for (a, c), so h + r - t is (0, 4) and (0, 5).
        (TransEHRS, {}, [-4, -5]),
        (TransEHRS, {"scoring_fct_norm": 2, "power_norm": True}, [-16, -25]),
        # The projection removes the entities' first values, which leaves (2, 4) and (-1, 5).
        (TransHHRS, {}, [-20, -26]),
        (DistMultHRS, {}, [1 * 2 * 3 + 2 * 3 * 1, 2 * 2 * -1]),
        # The other sub-relation would give (a, b) 1 and (a, c) -6.
        (DistMultHRS, {"assignment": "best"}, [12, -4]),
        (DistMultHRS, {"variant": "middle-bottom"}, [1 * 1 * 3 + 2 * 3 * 1, 2 * 2 * -1]),
    ],
)
def test_scores_worked_by_hand(kind, arguments, expected):
    model = by_hand(kind, **arguments)
    assert model.predict_hrt(ABC.mapped_triples)[:, 0].tolist() == expected
    assert model.predict_t(torch.tensor([[0, 0]]))[0, 1:].tolist() == expected


@pytest.mark.parametrize(("reduction", "divisor"), [("mean", 2), ("sum", 1)])
def test_regulariser_worked_by_hand(reduction, divisor):
    model = by_hand(TransEHRS, penalties=(1, 10, 100), loss=MarginRankingLoss(reduction=reduction)).train()
    model.score_hrt(ABC.mapped_triples)
    model.score_hrt(ABC.mapped_triples.repeat(5, 1))  # negatives do not count towards the batch size
    assert model.collect_regularization_term().item() == (1 * 1 + 10 * 4 + 100 * 6) / divisor


@pytest.mark.parametrize("name", ["TransE-L1", "TransE-L2", "TransH-L2", "TransH-L1", "DistMult-full", "DistMult-top"])
@pytest.mark.parametrize(("negatives", "sparse"), [(1, False), (3, True)])
def test_the_margin_kernel_gives_autograds_loss_and_gradients(name, negatives, sparse, triples):
    model, facts = build(name, triples[0], penalties=(0.1, 0.2, 0.3)).train(), triples[0].mapped_triples
    model.relations.sub_relations.data[0] = 0
    sampler = BernoulliSampler(mapped_triples=facts, num_negs_per_pos=negatives)
    kernel = KernelMargin(model, facts, sampler, sparse=sparse)
    batch = next(kernel.batches([torch.arange(200)]))
    loss = kernel.backward(batch, 1)
    ours = [parameter.grad.to_dense().clone() for parameter in model.get_grad_params()]
    plain = {"positives": batch["positives"], "negatives": batch["negatives"].contiguous(), "masks": None}
    for path in (contextlib.nullcontext, torch_only):  # PyKEEN's scoring, and the shorter one for other devices
        model.zero_grad()
        with path():
            assert loss == pytest.approx(float(SampledNegatives(model, facts, sampler, 0).backward(plain, 1)), rel=1e-5)
        torch.testing.assert_close(ours, [parameter.grad for parameter in model.get_grad_params()])


def test_bernoulli_negatives(triples):
    facts = triples[0].mapped_triples
    ours, theirs = (
        kind(mapped_triples=facts, num_negs_per_pos=50) for kind in (BernoulliSampler, BernoulliNegativeSampler)
    )
    used = facts[:, 1].unique()
    torch.testing.assert_close(ours.corrupt_head_probability[used], theirs.corrupt_head_probability[used])
    changed = ours.corrupt_batch(facts) != facts[:, None]
    assert (changed.sum(-1) == 1).all() and not changed[..., 1].any()
    assert changed[..., 0].float().mean() == pytest.approx(
        float(theirs.corrupt_head_probability[facts[:, 1]].mean()), abs=0.01
    )


def test_both_k_means_steps_find_what_is_planted():
    entities = torch.tensor([[0.0, 0], [5, 0], [5.2, 0], [0, 7], [0, 7.2]])
    relations = torch.tensor([[9.0, 0], [0, 9], [9, 1]])
    facts = torch.tensor([[0, 0, 1], [0, 0, 2], [0, 0, 3], [0, 0, 4], [0, 1, 1], [0, 1, 3]])
    found = Hierarchy.cluster(facts, entities, relations, clusters=2, splits=2, threshold=2)
    assert found.clusters[0] == found.clusters[2] != found.clusters[1]
    assert found.options.tolist() == [[1, 2], [0, 0], [0, 0]]
    torch.testing.assert_close(torch.tensor(sorted(found.centroids[1:].tolist())), torch.tensor([[0, 7.1], [5.1, 0]]))


def test_many_relations_are_clustered_at_a_cost_that_grows_with_their_number(monkeypatch):
    products, k_means = [], hierarchy._k_means
    monkeypatch.setattr(hierarchy, "_k_means", lambda x, count: products.append(len(x) * count) or k_means(x, count))
    relations = torch.randn(2000, 8).repeat_interleave(3, dim=0) + 1e-4 * torch.randn(6000, 8)
    facts = torch.zeros(1, 3, dtype=torch.long)
    found = Hierarchy.cluster(facts, torch.zeros(1, 8), relations, clusters=2000, splits=1, threshold=0).clusters
    assert sum(products) < 6000 * 2000 / 10
    assert found.unique().tolist() == list(range(2000))
    assert (found.view(-1, 3).diff() == 0).all(1).float().mean() > 0.98


def test_the_mirrored_sub_relation_takes_the_pairs_that_point_backwards():
    entities, facts = torch.tensor([[0.0, 0], [4, 1], [4, -1]]), torch.tensor([[0, 0, 1], [0, 0, 2]])
    found = Hierarchy.cluster(facts, entities, torch.ones(1, 2), clusters=1, splits=2, threshold=0, mirror=True)
    assert found.centroids[1:].tolist() == [[4, 0], [-4, 0]]
    assert found.annotate(torch.cat([facts, facts.flip(1)]))[:, 3].tolist() == [1, 1, 2, 2]


def test_a_rare_relation_borrows_more_of_its_cluster():
    factory = StatementFactory.from_labeled_triples([list("arb"), list("asb"), list("bsc"), list("csa")])
    model = build("DistMult-top", with_inverse(factory), pace=0.2, borrowing=1)
    model.relations.own.data[:], model.relations.clusters.data[:] = 0, 1
    assert model.relations()[:, 0, 0].tolist() == pytest.approx([0.6, 0.6, 0.4, 0.4])


def test_the_loop_bias_moves_only_loops():
    model, everything = by_hand(DistMultHRS, loop_bias=True), torch.tensor([[0, 0], [1, 0], [2, 0]])
    before = model.predict_t(everything)
    model.loops.data -= 0.5
    assert (model.predict_t(everything, slice_size=2) - before).equal(-4 * torch.eye(3))


def test_a_reciprocal_pair_has_the_mirrored_sub_relation(triples):
    hierarchy, facts = build("DistMult-full", with_inverse(triples[0])).hierarchy, triples[0].mapped_triples
    forward = facts * torch.tensor([1, 2, 1])
    subs, backward = hierarchy.members()[1], forward.flip(1) + torch.tensor([0, 1, 0])
    there, back = (subs[hierarchy.annotate(part)[:, 3]] for part in (forward, backward))
    assert there.any() and hierarchy.centroids[there].equal(-hierarchy.centroids[back])


def test_the_start_is_the_teachers_with_zero_clusters_and_sub_relations(triples):
    teacher = TransE(triples_factory=triples[0], embedding_dim=12, random_seed=0)
    model = TransHHRS(triples_factory=triples[0], teacher=teacher, random_seed=0, **SMALL_HRS)
    model.relations.clusters.data += 1
    model.reset_parameters_()
    torch.testing.assert_close(model.entities.weight, teacher.entity_representations[0]())
    torch.testing.assert_close(model.relations.own, teacher.relation_representations[0]())
    assert len(model.relations.sub_relations) > 1
    assert not model.relations.clusters.any() and not model.relations.sub_relations.any()


def test_the_teacher_learns_and_stays_frozen(triples):
    settings = {"model": "TransEHRS", "preset": "paper", "model_kwargs": {"embedding_dim": 24}, "use_tqdm": False}
    short, long = (pykeen_hyper.pipeline(**as_splits(triples), epochs=epochs, **settings).model for epochs in (1, 3))
    torch.testing.assert_close(short.hierarchy.state_dict(), long.hierarchy.state_dict(), rtol=0, atol=0)
    torch.testing.assert_close(long.entities.weight.norm(dim=1), torch.ones(long.num_entities))
    entities, (heads, relations, tails) = long.hierarchy.entities, triples[0].mapped_triples.unbind(1)
    distances = torch.cdist(entities[heads] + long.hierarchy.relations[relations], entities, p=1)
    assert (distances < distances.gather(1, tails[:, None])).float().mean() < 0.1


def test_clusters_by_label(triples):
    ids = triples[0].relation_to_id
    clusters = build(
        "DistMult-full", triples[0], clusters={"born in": "place", "located in": "place"}
    ).hierarchy.clusters
    assert clusters[ids["born in"]] == clusters[ids["located in"]]
    assert len(clusters.unique()) == len(ids) - 1


@pytest.mark.parametrize("inverse", [False, True])
@pytest.mark.parametrize("loop", ["slcwa", "lcwa", "hyper"])
def test_a_tiny_odd_graph_trains(inverse, loop):
    factory = StatementFactory.from_labeled_triples([["a", "r", "b"], ["b", "r", "c"], ["c", "once", "c"]])
    arguments = {"num_clusters": 300, "split_threshold": 0, "num_sub_relations": 5, "teacher_epochs": 2}
    result = pipeline(
        training=with_inverse(factory, inverse),
        testing=factory,
        model="TransHHRS",
        model_kwargs=arguments,
        training_loop=loop,
        epochs=2,
    )
    hierarchy = result.model.hierarchy
    assert len(hierarchy.clusters.unique()) == 2 * (1 + inverse)  # no more clusters than relations
    assert [len(row[row > 0].unique()) for row in hierarchy.options[:: 1 + inverse]] == [
        0,
        2,
    ]  # nor splits than triples
    assert not result.model.entities.weight.allclose(hierarchy.entities, atol=1e-4)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"variant": "top"}, "variant must be one of"),
        ({"teacher": (torch.zeros(2, 4), torch.zeros(1, 4))}, "3 entities"),
        ({"teacher": (torch.zeros(3, 4), torch.zeros(1, 4))}, "Change embedding_dim"),
        ({"clusters": {"s": 1}}, "does not have"),
        ({"base": "transd"}, "one vector per"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(InputError, match=message):
        pykeen_hyper.HRSModel(triples_factory=ABC, **arguments)


@pytest.mark.parametrize("arguments", [None, {"base": "transe", "base_kwargs": {"p": 1}}])
def test_the_bare_interaction_is_refused(arguments):
    with pytest.raises(InputError, match="TransEHRS"):
        pipeline(training=ABC, testing=ABC, interaction="hrs", interaction_kwargs=arguments, dimensions=4)


def test_the_teacher_puts_a_new_entity_where_its_facts_point():
    entities, relations = torch.tensor([[1.0, 0], [0, 4]]), torch.tensor([[2.0, 2]])
    known = Hierarchy(entities, relations, torch.tensor([0]), torch.tensor([[0]]), torch.zeros(1, 2))
    facts = Statements.from_triples(torch.tensor([[0, 0, 2], [3, 0, 1], [0, 0, 4], [4, 0, 1]]))
    grown = known.grown(Graph(facts, 5, 2), inverse=False)
    assert grown.entities[2:].tolist() == [[3, 2], [-2, 2], [0.5, 2]]
    assert grown.clusters.tolist() == [0, 1]
