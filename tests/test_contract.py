"""What holds for every model."""

import copy
import pickle

import pytest
import torch
from helpers import MODELS, as_splits, assert_same_weights, build, first_batch, scorer_of, scores_of, with_inverse
from pykeen.evaluation import RankBasedEvaluator

import pykeen_hyper
from pykeen_hyper.engine.objectives import Batch, OneToN, SharedCandidates
from pykeen_hyper.engine.protocol import Protocol
from pykeen_hyper.engine.ranking import rank
from pykeen_hyper.engine.sampling import SampledNegatives
from pykeen_hyper.engine.scoring import Ranker
from pykeen_hyper.graph.queries import HEAD, QUALIFIER, TAIL, Examples, Queries
from pykeen_hyper.graph.statements import Statements
from pykeen_hyper.models.hrs.negatives import BernoulliSampler
from pykeen_hyper.ops.adam import adam_step
from pykeen_hyper.ops.dispatch import torch_only

STOCK = ["TransE", "TransH", "DistMult", "ComplEx", "RotatE", "TransD"]
every_model = pytest.mark.parametrize("name", MODELS)
both_ways = pytest.mark.parametrize("inverse", [False, True])


@pytest.fixture
def parts(name, statements, triples):
    return statements if name.startswith("Hy") else triples


def queries_of(factory):
    return Examples.every(factory.statements, qualifier_copies=2).queries


@pytest.mark.parametrize("name", [*MODELS, *STOCK])
@both_ways
@torch.no_grad()
def test_all_ways_of_scoring_agree(name, inverse, triples, either_path):
    model, batch = build(name, with_inverse(triples[0], inverse)), triples[2].mapped_triples[::7]
    heads, tails = scores_of(model)(Examples.every(Statements.from_triples(batch)).queries).chunk(2)
    close = {"rtol": 1e-4, "atol": 1e-4}
    torch.testing.assert_close(heads, model.predict_h(batch[:, 1:]), **close)
    torch.testing.assert_close(tails, model.predict_t(batch[:, :2]), **close)
    everyone = batch.repeat_interleave(model.num_entities, dim=0)
    everyone[:, 2] = torch.arange(model.num_entities).repeat(len(batch))
    torch.testing.assert_close(tails, model.predict_hrt(everyone).view_as(tails), **close)
    if not inverse and not name.startswith("Hy"):
        everyone = batch.repeat_interleave(model.num_entities, dim=0)
        everyone[:, 0] = torch.arange(model.num_entities).repeat(len(batch))
        torch.testing.assert_close(heads, model.predict_hrt(everyone).view_as(heads), **close)
        torch.testing.assert_close(model.predict_r(batch[:, ::2]).gather(1, batch[:, 1:2]), model.predict_hrt(batch))


@every_model
def test_kernels_give_the_gradients_of_the_torch_definition(name, parts):
    model, queries = build(name, parts[0]), queries_of(parts[2])
    ids = torch.randperm(model.num_entities)[:50]
    weights = torch.randn(len(queries), len(ids))

    def gradients(**options):
        total = (scorer_of(model, **options).scores(queries, ids) * weights).sum()
        return [
            grad.to_dense()
            for grad in torch.autograd.grad(total, list(model.get_grad_params()), materialize_grads=True)
        ]

    ours = gradients(sparse=True)
    with torch_only():
        torch.testing.assert_close(ours, gradients(), rtol=1e-3, atol=2e-3)


@pytest.mark.parametrize("name", [*MODELS, *STOCK])
@both_ways
def test_ranks_are_pykeens(name, inverse, triples):
    model = build(name, with_inverse(triples[0], inverse))
    arguments = {"additional_filter_triples": [part.mapped_triples for part in triples[:2]], "use_tqdm": False}
    ours, theirs = (
        kind(metrics="mr", add_defaults=False).evaluate(model, triples[2].mapped_triples, **arguments).to_flat_dict()
        for kind in (pykeen_hyper.HyperEvaluator, RankBasedEvaluator)
    )
    assert ours == pytest.approx(theirs, abs=0.05)  # rounding may swap two neighbours


@every_model
def test_scores_do_not_depend_on_the_batch(name, parts):
    scores, queries = scores_of(build(name, parts[0])), queries_of(parts[2])
    together = scores(queries)
    for i in range(0, len(queries), 17):
        torch.testing.assert_close(scores(queries[i : i + 1])[0], together[i], rtol=1e-4, atol=1e-4)


def test_a_query_keeps_nothing_of_its_answer(statements):
    known = statements[0].statements
    for slot in (HEAD, TAIL, QUALIFIER):
        asked = known.take(known.counts > 0)
        other = copy.deepcopy(asked)
        if slot == QUALIFIER:
            other.qualifiers[other.offsets[:-1], 1] = 3
        else:
            other.triples[:, 2 * slot] = 3
        first, second = (Queries.of(part, torch.full((len(asked),), slot)).statements for part in (asked, other))
        torch.testing.assert_close(vars(first), vars(second))
        assert (first.entities == -1).sum() == len(asked)


@every_model
def test_it_learns_repeatably_and_survives_saving(name, parts, tmp_path):
    kind, arguments = MODELS[name]

    def trained(seed):
        settings = {"model_kwargs": arguments, "training_kwargs": {"batch_size": 128}, "stopper": None}
        return pykeen_hyper.pipeline(
            **as_splits(parts), model=kind, **settings, epochs=4, random_seed=seed, use_tqdm=False
        )

    first = trained(1)
    assert first.losses[-1] < first.losses[0]
    assert_same_weights(first.model, trained(1).model)
    assert first.losses != trained(2).losses
    pykeen_hyper.save(first, tmp_path)
    queries = queries_of(parts[2])
    for twin in (pykeen_hyper.load(tmp_path, device=first.model.device).model, pickle.loads(pickle.dumps(first.model))):
        assert scores_of(twin.cpu())(queries).equal(scores_of(first.model.cpu())(queries))


@every_model
def test_scoring_in_tiles_changes_nothing(name, parts):
    model, queries = build(name, parts[0]), Examples.every(parts[2].statements).queries
    expected = scores_of(model)(queries)
    torch.testing.assert_close(scores_of(model, tile=7)(queries), expected, rtol=1e-4, atol=1e-4)


@every_model
def test_new_tensors_go_to_the_models_device(name, parts):
    """Without a GPU: a tensor that is made on the default device, and not the model's, fails here."""
    model, facts = build(name, parts[0], loss="crossentropy").train(), parts[2].statements
    scores_of(model)(queries_of(parts[2]))  # the graph's indexes are built on the CPU
    optimizer = torch.optim.Adam(model.train().get_grad_params())
    for parameter in model.get_grad_params():
        optimizer.state[parameter] = {
            "step": torch.zeros(()),
            "exp_avg": parameter.detach() * 0,
            "exp_avg_sq": parameter.detach() * 0,
        }
    with torch_only(), torch.device("meta"):
        scorer, queries = scorer_of(model, sparse=True), Examples.every(facts, qualifier_copies=1)
        for objective in (SharedCandidates(scorer, queries, 0.1, 20), OneToN(scorer, queries, 0.1)):
            assert objective.backward(first_batch(objective, 8), 1).is_cpu
            adam_step(optimizer)
            model.zero_grad()
        paper = Protocol.named("paper")
        ranker = Ranker.of(scores_of(model)).without(paper.excluded([facts], model.num_entities))
        assert rank(
            ranker, paper.examples(facts), paper.known([facts], paper.examples(facts), model.device)
        ).better.is_cpu


@every_model
def test_a_step_for_other_devices_has_the_cpus_result_and_never_waits(name, parts):
    """Tensors on the meta device have no values, so whatever would wait for a GPU fails there."""
    queries = Examples.every(parts[0].statements, qualifier_copies=1, ids=torch.arange(parts[0].num_triples))

    def step(kind, device, *sample):
        model = build(name, parts[0], loss="crossentropy")
        model.penalties = (0, 0, 0)  # as in the default preset: adding their gradient to a sparse one would wait
        objective = kind(scorer_of(model, sparse=True), queries, 0.1, *sample)
        batch = first_batch(objective, 16)
        vars(objective).update({key: x.to(device) for key, x in vars(objective).items() if torch.is_tensor(x)})
        optimizer = torch.optim.Adam(model.to(device).train(device == "meta").get_grad_params(), lr=1, eps=1)
        objective.backward(Batch(*(part.to(device) for part in batch)), 1)
        adam_step(optimizer)
        return model.state_dict()

    for kind, *sample in ((SharedCandidates, 20), (OneToN,)):
        expected = step(kind, "cpu", *sample)
        with torch_only():
            torch.testing.assert_close(step(kind, "cpu", *sample), expected, rtol=1e-3, atol=1e-4)
            if not name.startswith("TransH-L1"):  # it takes a batch's relations in turn
                step(kind, "meta", *sample)


@pytest.mark.parametrize("name", ["HyTransformer", "HyTransformer-links"])
@pytest.mark.parametrize(("kind", "sample"), [(SharedCandidates, [None]), (OneToN, [])])
def test_filling_batches_up_to_one_size_changes_no_gradient(name, kind, sample, parts):
    model = build(name, parts[0], loss="crossentropy")
    objective = kind(scorer_of(model), scorer_of(model).examples(), 0.1, *sample)
    counts = objective.examples.queries.statements.counts
    rows = [counts.argsort()[part] for part in (slice(8), slice(-8, None), slice(None, None, len(counts) // 7))]

    def gradients(batches):
        parameters = list(model.get_grad_params())
        return [torch.autograd.grad(objective.total(batch), parameters, materialize_grads=True) for batch in batches]

    expected = gradients(objective.batches(rows))
    with torch_only():
        batches = list(objective.batches(rows))
        assert len({len(batch.queries.statements.qualifiers) for batch in batches}) == 1
        torch.testing.assert_close(gradients(batches), expected, rtol=1e-3, atol=1e-5)


@pytest.mark.parametrize("name", ["TransE-L1", "TransH-L2", "DistMult-full"])
def test_a_step_with_sampled_negatives_never_waits(name, triples):
    model, facts = build(name, triples[0]).to("meta").train(), triples[0].mapped_triples
    sampler = BernoulliSampler(mapped_triples=facts)
    sampler.corrupt_head_probability = sampler.corrupt_head_probability.to("meta")
    objective = SampledNegatives(model, facts.to("meta"), sampler, 0)
    assert objective.backward(first_batch(objective, 16), 1).is_meta
