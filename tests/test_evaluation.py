import numpy as np
import pytest
import torch
from helpers import build
from pykeen.evaluation import RankBasedEvaluator
from pykeen.pipeline import pipeline
from pykeen.triples import TriplesFactory

from pykeen_hyper import HyperEvaluator, InputError, StatementFactory
from pykeen_hyper.bridge.splits import Splits
from pykeen_hyper.engine.baseline import frequency_baseline
from pykeen_hyper.engine.classification import best_threshold, corrupt
from pykeen_hyper.engine.protocol import Protocol
from pykeen_hyper.graph.keys import triple_keys
from pykeen_hyper.graph.statements import Statements
from pykeen_hyper.ops.top import top_scores
from pykeen_hyper.runs.metrics import ranks_of
from pykeen_hyper.runs.predictor import Predictor, RunParts


def evaluate(evaluator, model, parts, **options):
    known = [part.mapped_triples for part in parts[:-1]]
    return evaluator.evaluate(
        model, parts[-1].mapped_triples, additional_filter_triples=known, use_tqdm=False, **options
    )


@pytest.mark.parametrize("name", ["TransE", "DistMult"])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"targets": ["tail"]},
        {"targets": ["head"], "batch_size": 3},
        {"restrict_entities_to": list(range(90)), "pre_filtered_triples": False},
    ],
)
def test_every_metric_is_pykeens_when_scores_tie(name, options, triples, either_path):
    model = build(name, triples[0], embedding_dim=2)
    for parameter in model.parameters():
        parameter.data = torch.randint(-1, 2, parameter.shape).float()
    ours, theirs = (evaluate(kind(), model, triples, **options) for kind in (HyperEvaluator, RankBasedEvaluator))
    assert ours.get_metric("optimistic.mr") + 5 < ours.get_metric("pessimistic.mr")
    assert ours.to_flat_dict() == pytest.approx(theirs.to_flat_dict(), rel=1e-4, abs=1e-5)


def test_unfiltered_ranks(triples):
    model, facts = build("DistMult", triples[0]), triples[2].mapped_triples
    scores = model.predict_t(facts[:, :2])
    expected = (scores >= scores.gather(1, facts[:, 2:])).sum(1).double().mean()
    assert evaluate(HyperEvaluator(filtered=False), model, triples).get_metric("tail.mr") == pytest.approx(expected)


@pytest.mark.parametrize(
    ("protocol", "candidates"),
    [
        # Of a b c d e x y z, the query's other answer c is filtered; d and e answer other questions.
        ({}, 7),
        # x, y and z are no candidates, and c's qualifiers are in another order.
        ({"protocol": "paper"}, 5),
        ({"protocol": "paper", "protocol_kwargs": {"all_candidates": True}}, 8),
        # Once cut to one qualifier, d answers the same question.
        ({"protocol": "paper", "protocol_kwargs": {"max_qualifiers": 1}}, 4),
    ],
)
def test_what_each_protocol_filters(protocol, candidates):
    known = [["a", "r", "c", "l", "y", "k", "x"], ["a", "r", "d", "k", "x", "l", "z"], ["a", "r", "e"]]
    parts = StatementFactory.from_paths(known, [["a", "r", "b", "k", "x", "l", "y"]])
    evaluator = HyperEvaluator(clear_on_finalize=False, metrics="mr", add_defaults=False, **protocol)
    evaluate(evaluator, build("HyTransformer", parts[0]), parts)
    assert evaluator.num_candidates["tail"][0].tolist() == [candidates]


def test_rows_that_share_a_main_triple_keep_their_own_qualifiers(statements):
    whole = statements[0]
    both = whole.take(whole.statements.counts.nonzero()[:2, 0]).statements
    both = whole.with_statements(Statements(both.triples[[0, 0]], both.offsets, both.qualifiers.flip(0)))
    model, evaluator = build("HyTransformer", whole), HyperEvaluator()
    alone = [evaluate(evaluator, model, [both.take([row])]).get_metric("mr") for row in (0, 1)]
    assert alone[0] != alone[1]
    assert evaluate(evaluator, model, [both]).get_metric("mr") == pytest.approx(np.mean(alone))


def test_triples_of_no_factory_are_refused_if_qualifiers_matter(statements):
    with pytest.raises(InputError, match="belong to no factory"):
        HyperEvaluator().evaluate(build("HyTransformer", statements[0]), statements[2].mapped_triples.clone())


@pytest.mark.parametrize("name", ["TransE", "TransE-L1", "TransE-L2", "TransH-best", "HyTransformer"])
def test_a_nan_score_is_an_error(name, triples, either_path):
    model = build(name, triples[0])
    table = next(parameter for parameter in model.parameters() if len(parameter) == model.num_entities)
    bystander = next(i for i in range(model.num_entities) if i not in triples[2].mapped_triples)
    table.data[bystander, 0] = torch.nan
    with pytest.raises(FloatingPointError, match="NaN"):
        evaluate(HyperEvaluator(), model, triples)


def test_factories_built_apart_are_refused():
    rows = [np.array([[head, "r", "b"]]) for head in "ac"]
    ours = list(map(StatementFactory.from_labeled_triples, rows))
    with pytest.raises(InputError, match="different vocabularies"):
        evaluate(HyperEvaluator(), build("TransE", ours[0]), ours)
    training, testing = map(TriplesFactory.from_labeled_triples, rows)
    with pytest.raises(InputError, match="different vocabularies"):
        pipeline(training=training, testing=testing, model="TransE", evaluator="hyper", epochs=1, use_tqdm=False)


def test_the_frequency_baseline_by_hand():
    training = [row.split() for row in ("a r x", "b r x", "c r y", "d s c")]
    splits = Splits.of(*StatementFactory.from_paths(training, [["d", "r", "y"]]))
    # The tail y is behind x. The head d is behind a, b and x, and ties with y; c is filtered.
    predictor = Predictor(RunParts(None, splits, Protocol(), {}, {}))
    assert ranks_of(frequency_baseline(predictor.graph), predictor, splits.validation.statements).tolist() == [
        [4.5],
        [2],
    ]


def test_the_best_threshold_by_hand():
    assert best_threshold(np.array([1.0, 2, 3, 3, 5, 6]), np.array([False, False, True, True, False, True])) == 2.5
    assert best_threshold(np.array([1.0, 2]), np.array([True, True])) < 1


def test_corruptions_are_unknown_and_of_the_right_kind(triples):
    known, true = Statements.cat([part.statements for part in triples]), triples[1].statements
    false, _ = corrupt(true, known, triples[0].num_entities, seed=0)
    assert ((false.triples != true.triples).sum(1) == 1).all()
    assert not torch.isin(triple_keys(false.triples), triple_keys(known.triples)).any()
    for side in (0, 2):
        assert torch.isin(
            false.triples[:, 1] << 32 | false.triples[:, side], known.triples[:, 1] << 32 | known.triples[:, side]
        ).all()


@pytest.mark.parametrize("width", [3, 5000])
def test_top_scores(width):
    scores = torch.randn(20, width)
    scores[0, -1] = 9
    torch.testing.assert_close(tuple(top_scores(scores, 5)), tuple(scores.topk(min(5, width))))
