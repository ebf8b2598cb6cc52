import copy

import pytest
import torch
from helpers import SMALL_HRS, SMALL_TRANSFORMER, as_splits, assert_same_weights
from pykeen.pipeline import pipeline as stock_pipeline
from pykeen.stoppers import EarlyStopper
from pykeen.trackers import PythonResultTracker
from pykeen.training.callbacks import TrainingCallback
from pykeen.training.training_loop import NonFiniteLossError

from pykeen_hyper import InputError, pipeline


@pytest.fixture
def train(triples):
    def run(call=pipeline, **changes):
        arguments = {
            "model": "DistMultHRS",
            "model_kwargs": SMALL_HRS,
            "epochs": 4,
            "use_tqdm": False,
            "random_seed": 0,
        }
        return call(**as_splits(triples) | arguments | changes)

    return run


class Recorder(TrainingCallback):
    def __init__(self, interrupt_after=None):
        super().__init__()
        self.events, self.rates, self.states, self.interrupt_after = [], [], {}, interrupt_after

    def on_batch(self, epoch, batch, batch_loss, **_):
        if self.interrupt_after is not None and epoch > self.interrupt_after:
            raise KeyboardInterrupt

    def pre_step(self, **_):
        self.events.append(
            sum(float(p.grad.to_dense().square().sum()) for p in self.model.get_grad_params() if p.grad is not None)
            ** 0.5
        )

    def post_epoch(self, epoch, epoch_loss, **_):
        self.rates.append(self.optimizer.param_groups[0]["lr"])
        self.states[epoch] = copy.deepcopy(self.model.state_dict())

    def post_train(self, losses, **_):
        self.events.append("done")


@pytest.mark.parametrize("model", ["TransE", "TransH", "ComplEx", "RotatE", "ConvE"])
@pytest.mark.parametrize("loss", ["crossentropy", "bcewithlogits", "nssa"])
def test_stock_models_learn(model, loss, train):
    arguments = {"embedding_dim": 16} | ({"output_channels": 2} if model == "ConvE" else {})
    result = train(
        model=model, model_kwargs=arguments, loss=loss, stopper=None, epochs=6, training_kwargs={"batch_size": 1024}
    )
    assert result.losses[-1] < result.losses[0]


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_the_torch_definitions_train_too(preset, train, statements, either_path):
    for changes in ({}, as_splits(statements) | {"model": "HyTransformer", "model_kwargs": SMALL_TRANSFORMER}):
        losses = train(preset=preset, optimizer_kwargs={"lr": 0.01}, **changes).losses
        assert losses[-1] < losses[0]


@pytest.mark.parametrize("optimizer", ["sgd", "adagrad"])
@pytest.mark.parametrize(
    "sampler", [{}, {"negative_sampler": "basic", "negative_sampler_kwargs": {"filtered": True, "num_negs_per_pos": 2}}]
)
def test_other_optimisers_and_samplers(optimizer, sampler, train):
    losses = train(
        preset="paper",
        optimizer=optimizer,
        optimizer_kwargs={"lr": 30.0 if optimizer == "sgd" else 0.1},
        epochs=30,
        **sampler,
    ).losses
    assert sum(losses[-5:]) < 0.9 * sum(losses[:5])


def test_callbacks_trackers_and_schedulers(train):
    recorder, tracker = Recorder(), PythonResultTracker()
    result = train(
        result_tracker=tracker,
        lr_scheduler="exponential",
        lr_scheduler_kwargs={"gamma": 0.5},
        optimizer_kwargs={"lr": 0.08},
        training_kwargs={"callbacks": recorder, "batch_size": 10**4},
    )
    assert recorder.rates == [0.08, 0.04, 0.02, 0.01]
    assert len(recorder.events) == 5 and min(recorder.events[:4]) > 0 and recorder.events[4] == "done"
    assert [tracker.metrics[epoch]["loss"] for epoch in range(1, 5)] == result.losses


def test_the_rate_warms_up_and_falls(train):
    recorder = Recorder()
    train(
        optimizer_kwargs={"lr": 1.0},
        training_loop_kwargs={"warmup": 0.5},
        training_kwargs={"callbacks": recorder, "batch_size": 10**4},
    )
    assert recorder.rates == [0.5, 1, 1, 0.5]


def test_gradients_are_clipped(train):
    recorder = Recorder()
    clipping = {"callbacks": recorder, "batch_size": 10**4, "gradient_clipping_max_norm": 1e-3}
    train(
        optimizer="sgd", optimizer_kwargs={"lr": 2.0}, training_loop_kwargs={"warmup": None}, training_kwargs=clipping
    )
    moved = sum((recorder.states[2][name] - value).square().sum() for name, value in recorder.states[1].items())
    assert float(moved) ** 0.5 == pytest.approx(2e-3, rel=0.01)


@pytest.mark.parametrize(("patience", "epochs_run"), [(2, 3), (9, 4)])
def test_the_best_weights_are_kept_however_the_run_ends(patience, epochs_run, train):
    recorder = Recorder()  # with this stopper, learning makes things worse, so the first epoch is the best
    stopper = {"frequency": 1, "patience": patience, "larger_is_better": False}
    result = train(stopper_kwargs=stopper, training_kwargs={"callbacks": recorder})
    assert (len(result.losses), result.stopper.best_epoch, recorder.events[-1]) == (epochs_run, 1, "done")
    torch.testing.assert_close(result.model.state_dict(), recorder.states[1], rtol=0, atol=0)
    assert isinstance(result.stopper, EarlyStopper) and not result.stopper.best_model_path.exists()


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"model": "HyTransformer", "model_kwargs": SMALL_TRANSFORMER},
        {"preset": "paper", "lr_scheduler": "multistep", "lr_scheduler_kwargs": {"milestones": [1, 3]}},
        {"stopper_kwargs": {"frequency": 1, "patience": 2, "larger_is_better": False}},
        {
            "call": stock_pipeline,
            "training_loop": "hyper",
            "model": "DistMult",
            "model_kwargs": {},
            "lr_scheduler": "exponential",
            "lr_scheduler_kwargs": {"gamma": 0.5},
        },
    ],
)
def test_resuming_reaches_the_unbroken_result(changes, train, tmp_path):
    saving = {"checkpoint_directory": tmp_path, "checkpoint_name": "a", "checkpoint_frequency": 0}
    with pytest.raises(KeyboardInterrupt):
        train(training_kwargs=saving | {"callbacks": Recorder(interrupt_after=2)}, **changes)
    recorder = Recorder()
    resumed, unbroken = train(training_kwargs=saving | {"callbacks": recorder}, **changes), train(**changes)
    assert min(recorder.states) == 3 and resumed.losses == unbroken.losses
    assert_same_weights(resumed.model, unbroken.model)


def test_a_checkpoint_refuses_other_data_and_settings(train, triples, tmp_path):
    saving = {"training_kwargs": {"checkpoint_directory": tmp_path, "checkpoint_name": "a"}}
    train(**saving)
    for changes, cause in (
        ({"training": triples[0].take(range(1, triples[0].num_triples))}, "data.training"),
        ({"optimizer_kwargs": {"lr": 0.5}}, "optimizer"),
        ({"random_seed": 5}, "random_seed"),
    ):
        with pytest.raises(InputError, match=f"different .*{cause}"):
            train(**saving, **changes)
    (tmp_path / "a" / "state.safetensors").write_bytes(b"torn")
    with pytest.raises(InputError, match="damaged"):
        train(**saving)


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_a_diverging_run_stops(preset, train):
    with pytest.raises(NonFiniteLossError):
        train(preset=preset, optimizer="sgd", optimizer_kwargs={"lr": 1e38}, stopper=None)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"training_kwargs": {"sub_batch_size": 4}}, "does not take sub_batch_size"),
        ({"protocol": "paper", "stopper": "early"}, "needs validation data"),
        ({"protocol": "paper", "evaluator": "rankbased"}, "paper protocol needs"),
        ({"preset": "paper", "model": "TransE"}, "Neither paper"),
        ({"model": "TransEHRZ"}, "no model 'TransEHRZ'"),
        ({"device": "cuda:99"}, "cannot be used here"),
        ({"model_kwargs": {"embedding_dim": 10**10}}, r"needs about .* GB.*embedding_dim"),
    ],
)
def test_what_cannot_be_honoured_is_refused(changes, message, train):
    with pytest.raises(InputError, match=message):
        train(**changes)


def test_each_epoch_has_an_order_of_its_own(train):
    orders = {}

    class Orders(TrainingCallback):
        def on_batch(self, epoch, batch, batch_loss, **_):
            orders.setdefault(epoch, []).extend(batch.rows.tolist())

    train(epochs=2, training_kwargs={"callbacks": Orders()})
    assert orders[1] != orders[2] and sorted(orders[1]) == sorted(orders[2]) == list(range(len(orders[1])))


def test_the_last_epoch_is_measured_whatever_the_frequency(train):
    history = train(stopper_kwargs={"frequency": 3}).training_loop.validation_history
    assert [epoch for epoch, _ in history] == [3, 4]
