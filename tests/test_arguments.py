"""Each argument of PyKEEN's pipeline, training loop and evaluator has its effect, or is refused."""

import inspect
import io

import pytest
import torch
from helpers import assert_same_weights, build
from pykeen.datasets import EagerDataset
from pykeen.evaluation import Evaluator
from pykeen.hpo import hpo_pipeline
from pykeen.pipeline import pipeline as stock_pipeline
from pykeen.stoppers import EarlyStopper, NopStopper
from pykeen.trackers import PythonResultTracker
from pykeen.training import TrainingLoop

from pykeen_hyper import HyperEvaluator, HyperTrainingLoop, InputError, StatementFactory, pipeline
from pykeen_hyper.engine.checkpoint import Checkpoint
from pykeen_hyper.engine.scoring import ModelScores
from pykeen_hyper.graph.synthetic import campus_rows
from pykeen_hyper.ops import progress

TRAIN, VALID, TEST = StatementFactory.from_labeled_triples(campus_rows(25)).without_qualifiers().split([0.6, 0.2, 0.2])
DATA = {"training": TRAIN, "validation": VALID, "testing": TEST}
NO_FILES = dict.fromkeys(DATA)
FEW_METRICS = {"metrics": ["mr", "mrr"], "add_defaults": False}
BY_INTERACTION = {"model": None, "model_kwargs": None, "interaction": "distmult", "dimensions": 4}
WORSENING = {"frequency": 1, "patience": 1, "larger_is_better": False, "metric": "mrr"}


class OnlyOneEpoch(NopStopper):
    def should_evaluate(self, epoch):
        return True

    should_stop = should_evaluate


def cases(table):
    return pytest.mark.parametrize("name", table)


def outcome(**changes):
    """The losses and the mean rank."""
    small = {"model": "DistMultHRS", "model_kwargs": {"embedding_dim": 4, "teacher_epochs": 1}, "epochs": 3}
    result = pipeline(**DATA | small | {"evaluator_kwargs": FEW_METRICS, "use_tqdm": False} | changes)
    return result.losses, result.get_metric("mr")


#: For each argument: a value that changes the outcome, and what else it needs
PIPELINE_CHANGES = {
    "dataset": (EagerDataset(TRAIN, VALID, TEST), NO_FILES | {"dataset": EagerDataset(TRAIN, TEST, VALID)}),
    "dataset_kwargs": ({"create_inverse_triples": False}, {}),
    "training": (TRAIN.take(range(50)), {}),
    "validation": (VALID.take([0]), {"use_testing_data": False}),
    "testing": (TEST.take([0]), {}),
    "evaluation_entity_whitelist": (next(TEST.labelled())[:3:2], {}),
    "evaluation_relation_whitelist": (["born in"], {}),
    "model": ("TransEHRS", {}),
    "model_kwargs": ({"embedding_dim": 6, "teacher_epochs": 1}, {}),
    "interaction": ("hole", BY_INTERACTION),
    "interaction_kwargs": ({"p": 2}, BY_INTERACTION | {"interaction": "transe", "interaction_kwargs": {"p": 1}}),
    "dimensions": (6, BY_INTERACTION),
    "loss": ("softplus", {}),
    "loss_kwargs": ({"reduction": "sum"}, {}),
    "regularizer": ("lp", {}),
    "regularizer_kwargs": ({"weight": 5.0}, {"regularizer": "lp"}),
    "optimizer": ("sgd", {}),
    "optimizer_kwargs": ({"lr": 0.5}, {}),
    "lr_scheduler": ("constantlr", {"lr_scheduler": "linearlr"}),
    "lr_scheduler_kwargs": ({"gamma": 0.1}, {"lr_scheduler": "exponential", "lr_scheduler_kwargs": {"gamma": 0.9}}),
    "training_loop": ("lcwa", {}),
    "training_loop_kwargs": ({"warmup": 0.9}, {}),
    "negative_sampler": ("bernoulli", {}),
    "negative_sampler_kwargs": ({"num_negs_per_pos": 3}, {}),
    "epochs": (2, {}),
    "training_kwargs": ({"batch_size": 7}, {}),
    "stopper": (OnlyOneEpoch, {}),
    "stopper_kwargs": (WORSENING, {}),
    "evaluator": ("macrorankbased", {}),
    "evaluator_kwargs": (FEW_METRICS | {"filtered": False}, {}),
    "evaluation_kwargs": ({"targets": ["head"]}, {}),
    "random_seed": (1, {}),
    "use_testing_data": (False, {}),
    "filter_validation_when_testing": (False, {}),
}
PIPELINE_REFUSALS = {
    "evaluation_fallback": {"evaluation_fallback": True},
    "device": {"device": "cuda:99"},
    "dimensions": {"dimensions": 4},
    "interaction_kwargs": {"interaction_kwargs": {"p": 1}},
    "regularizer_kwargs": {"regularizer_kwargs": {"weight": 1.0}},
    "lr_scheduler_kwargs": {"lr_scheduler_kwargs": {"gamma": 0.5}},
    "result_tracker_kwargs": {"result_tracker_kwargs": {"name": "a"}},
    "stopper_kwargs": {"stopper": None, "stopper_kwargs": {"patience": 1}},
    "negative_sampler_kwargs": {"training_loop": "lcwa", "negative_sampler_kwargs": {"num_negs_per_pos": 2}},
    "num_candidates": {"loss": "bcewithlogits", "training_loop_kwargs": {"num_candidates": 5}},
    "precision": {"negative_sampler": "basic", "training_loop_kwargs": {"precision": "bfloat16"}},
}


def test_the_outcome_repeats():
    """Or any difference would pass for an effect."""
    assert outcome() == outcome()


@cases(PIPELINE_CHANGES)
def test_a_pipeline_argument_changes_the_outcome(name):
    value, others = PIPELINE_CHANGES[name]
    assert outcome(**others | {name: value}) != outcome(**others)


@cases(PIPELINE_REFUSALS)
def test_a_pipeline_argument_without_effect_is_refused(name):
    with pytest.raises(InputError, match=name):
        outcome(**PIPELINE_REFUSALS[name])


def test_the_pipeline_tracks_and_keeps_what_it_is_asked_to(tmp_path):
    tracker, usual = PythonResultTracker(), DATA | {"model": "DistMult", "epochs": 1, "use_tqdm": False}
    result = pipeline(
        **usual,
        result_tracker=[tracker, "csv"],
        result_tracker_kwargs=[None, {"path": tmp_path / "log.csv"}],
        metadata={"title": "first"},
        clear_optimizer=False,
    )
    assert (tracker.run_name, tracker.metrics[1]["loss"]) == ("first", result.losses[0])
    assert str(result.losses[0]) in (tmp_path / "log.csv").read_text()
    assert result.training_loop.optimizer.state and pipeline(**usual).training_loop.optimizer is None


@pytest.mark.parametrize("call", [pipeline, stock_pipeline])
@pytest.mark.parametrize("shown", [True, False])
def test_use_tqdm_reaches_every_bar(call, shown, monkeypatch):
    bars, tqdm = {}, progress.tqdm

    def spy(**options):
        bars[options["desc"]] = bars.get(options["desc"]) or not options.get("disable")
        return tqdm(**options)

    monkeypatch.setattr(progress, "tqdm", spy)
    call(**DATA, model="TransEHRS", training_loop="hyper", evaluator="hyper", epochs=1, use_tqdm=shown)
    assert bars == dict.fromkeys(["Teacher", "Training", "Ranking"], shown)


def test_a_search_has_no_negative_sampler_to_ignore():
    search = DATA | {"model": "DistMult", "training_loop": "hyper", "evaluator": "hyper", "epochs": 1, "n_trials": 1}
    with pytest.raises(InputError, match="searches negative samplers only"):
        hpo_pipeline(**search, negative_sampler="bernoulli")
    assert not [name for name in hpo_pipeline(**search).study.best_params if "sampler" in name]


def new_loop(**options):
    model = build("DistMult", TRAIN, loss="crossentropy", regularizer=None, entity_constrainer=None)
    return HyperTrainingLoop(model=model, triples_factory=TRAIN, **{"precision": "float32"} | options)


def trained(loop=None, **changes):
    loop = loop or new_loop()
    loop.train(**{"triples_factory": TRAIN, "num_epochs": 3, "batch_size": 32, "use_tqdm": False} | changes)
    return loop


TRAIN_CHANGES = {
    "triples_factory": (TRAIN.take(range(50)), {}),
    "num_epochs": (2, {}),
    "batch_size": (7, {}),
    "label_smoothing": (0.3, {}),
    "drop_last": (True, {}),
    "gradient_clipping_max_norm": (1e-9, {}),
    "gradient_clipping_norm_type": (1.0, {"gradient_clipping_max_norm": 1e-7}),
    "gradient_clipping_max_abs_value": (1e-9, {}),
}
TRAIN_REFUSALS = {
    "slice_size": 2,
    "sub_batch_size": 2,
    "sampler": "schlichtkrull",
    "only_size_probing": True,
    "num_workers": 1,
    "pin_memory": True,
    "checkpoint_on_failure": True,
    "checkpoint_directory": "unnamed",
    "checkpoint_frequency": 0,
    "callbacks_kwargs": {"prefix": "a"},
    "gradient_clipping_norm_type": 1.0,
    "continue_training": True,
}
LOOP_REFUSALS = {"mode": "training", "loss_weighter": "relation", "automatic_memory_optimization": True}


@cases(TRAIN_CHANGES)
def test_an_argument_of_train_changes_the_losses(name):
    value, others = TRAIN_CHANGES[name]
    usual, again, changed = (trained(**others | more).losses_per_epochs for more in ({}, {}, {name: value}))
    assert usual == again != changed


@cases(TRAIN_REFUSALS | LOOP_REFUSALS)
def test_an_argument_that_the_loop_lacks_is_refused(name):
    with pytest.raises(InputError, match=name):
        trained(**{name: TRAIN_REFUSALS[name]}) if name in TRAIN_REFUSALS else new_loop(**{name: LOOP_REFUSALS[name]})


def test_continue_training_reaches_the_unbroken_result():
    unbroken, continued = trained(num_epochs=5), trained(trained(), num_epochs=5, continue_training=True)
    assert continued.losses_per_epochs == unbroken.losses_per_epochs
    assert_same_weights(continued.model, unbroken.model)
    assert len(trained(continued, num_epochs=2).losses_per_epochs) == 2
    with pytest.raises(InputError, match="clear_optimizer=False"):
        trained(trained(clear_optimizer=True), num_epochs=5, continue_training=True)


def test_a_stopper_ends_train():
    loop = new_loop()
    stopper = EarlyStopper(loop.model, HyperEvaluator(), TRAIN, VALID, frequency=1, patience=1, relative_delta=1e9)
    assert len(trained(loop, num_epochs=9, stopper=stopper).losses_per_epochs) == 2


@pytest.mark.parametrize(("minutes", "writes"), [(0, 3), (60, 1)])
def test_checkpoints_come_at_their_frequency(minutes, writes, tmp_path, monkeypatch):
    paths = []
    monkeypatch.setattr(Checkpoint, "save", lambda self, *_: paths.append(self.path.parent))
    trained(checkpoint_directory=tmp_path, checkpoint_name="a", checkpoint_frequency=minutes)
    assert paths == [tmp_path / "a"] * writes


@pytest.mark.parametrize(("by_batch", "end"), [(True, "6/6"), (False, "3/3")])
def test_the_training_bar(by_batch, end):
    layout = {"file": (text := io.StringIO()), "desc": "Mine"}
    trained(use_tqdm=True, use_tqdm_batch=by_batch, tqdm_kwargs=layout, batch_size=TRAIN.num_triples)
    assert "Mine: 100%" in text.getvalue() and end in text.getvalue()


def test_the_evaluation_loss_is_the_trained_objective():
    tracker = PythonResultTracker()
    loop = new_loop(optimizer_kwargs={"lr": 0.0}, result_tracker=tracker)
    options = {"triples_factory": TRAIN, "prefix": "again"}
    trained(loop, batch_size=10**4, callbacks="evaluation-loss", callbacks_kwargs=options)
    assert tracker.metrics[1]["again.loss"] == pytest.approx(loop.losses_per_epochs[0], rel=1e-5)


def mean_rank(**changes):
    torch.manual_seed(0)
    usual = {"model": build("DistMult", TRAIN), "mapped_triples": TEST.mapped_triples, "use_tqdm": False}
    return HyperEvaluator(**FEW_METRICS).evaluate(**usual | changes).get_metric("mr")


ONE_RELATION = {"restrict_relations_to": [int(TEST.mapped_triples[0, 1])]}
EVALUATE_CHANGES = {
    "model": (build("TransE", TRAIN), {}),
    "mapped_triples": (VALID.mapped_triples, {}),
    "additional_filter_triples": (TRAIN.mapped_triples, {}),
    "restrict_entities_to": (TEST.mapped_triples[:, ::2].unique(), {}),
    "restrict_relations_to": (ONE_RELATION["restrict_relations_to"], {"pre_filtered_triples": False}),
    "targets": (["tail"], {}),
}


@cases(EVALUATE_CHANGES)
def test_an_argument_of_evaluate_changes_the_ranks(name):
    value, others = EVALUATE_CHANGES[name]
    assert mean_rank(**others) == mean_rank(**others) != mean_rank(**others, **{name: value})


def test_triples_outside_a_restriction_are_refused_or_dropped():
    with pytest.raises(InputError, match="outside the restriction"):
        mean_rank(**ONE_RELATION)
    inside = mean_rank(mapped_triples=TEST.new_with_restriction(relations=[next(TEST.labelled())[1]]).mapped_triples)
    assert mean_rank(**ONE_RELATION, pre_filtered_triples=False) == inside
    assert mean_rank(**ONE_RELATION, do_time_consuming_checks=False) == inside


@pytest.mark.parametrize(("name", "value"), [("slice_size", 2), ("targets", ["relation"])])
def test_an_argument_that_the_evaluator_lacks_is_refused(name, value):
    with pytest.raises(InputError, match=name):
        mean_rank(**{name: value})


def test_the_evaluators_batches_bar_and_device(monkeypatch):
    sizes, scores, layout = [], ModelScores.__call__, {"file": (text := io.StringIO()), "desc": "Mine", "delay": 0}
    monkeypatch.setattr(ModelScores, "__call__", lambda self, asked: sizes.append(len(asked)) or scores(self, asked))
    mean_rank(tqdm_kwargs=layout)
    assert not text.getvalue() and sizes.pop() > 3
    model, moves = build("DistMult", TRAIN), []
    monkeypatch.setattr(model, "to", lambda device: moves.append(device) or model)
    mean_rank(model=model, batch_size=3, use_tqdm=True, tqdm_kwargs=layout, device=torch.device("cpu"))
    assert max(sizes) == 3 and "Mine: 100%" in text.getvalue() and moves == [torch.device("cpu")]


@pytest.mark.parametrize(
    ("function", "in_tables", "in_own_tests"),
    [
        (stock_pipeline, PIPELINE_CHANGES | PIPELINE_REFUSALS, "result_tracker metadata clear_optimizer use_tqdm"),
        (
            TrainingLoop.train,
            TRAIN_CHANGES | TRAIN_REFUSALS,
            "stopper clear_optimizer checkpoint_name callbacks use_tqdm use_tqdm_batch tqdm_kwargs",
        ),
        (
            Evaluator.evaluate,
            EVALUATE_CHANGES,
            "pre_filtered_triples do_time_consuming_checks slice_size batch_size device use_tqdm tqdm_kwargs",
        ),
    ],
)
def test_this_file_covers_every_argument(function, in_tables, in_own_tests):
    assert not set(inspect.signature(function).parameters) - {"self", *in_tables, *in_own_tests.split()}
