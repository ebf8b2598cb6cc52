"""Rows of the speed table for Hy-Transformer."""

import contextlib
import time
from unittest import mock

import torch
from common import dataset, seconds
from pykeen.training.callbacks import TrainingCallback
from transcription import BATCH_SIZE, Trainer

from pykeen_hyper import HyperEvaluator, HyTransformer
from pykeen_hyper.ops import products
from pykeen_hyper.recipes.experiment import Experiment


class Enough(Exception):
    pass


@contextlib.contextmanager
def recorded_products():
    """The operands of each matrix product. One set is kept for each shape, so that replaying them fits the cache."""
    calls, kept, multiply = [], {}, products._product

    def record(a, b, bias=None):
        calls.append(kept.setdefault((a.shape, a.stride(), b.shape, b.stride(), a.dtype), (a.detach(), b.detach())))
        return multiply(a, b, bias)

    with mock.patch.object(products, "_product", record):
        yield calls


def replay(calls):
    def multiply():
        for operands in calls:
            products._product(*operands)

    return seconds(multiply, repeats=3)


class Stopwatch(TrainingCallback):
    """Times some steps after as many to warm up, then records the products of a few more."""

    def __init__(self, steps):
        super().__init__()
        self.steps, self.times, self.recording = steps, [], contextlib.ExitStack()

    def post_batch(self, epoch, batch, **_):
        self.times.append(time.perf_counter())
        if len(self.times) == 2 * self.steps + 1:
            self.calls = self.recording.enter_context(recorded_products())
        if len(self.times) == 2 * self.steps + 6:
            self.recording.close()
            raise Enough


def training_rates(name, device, steps, **arguments):
    """Our queries per second, and those of our matrix products alone."""
    splits, watch = dataset(name), Stopwatch(steps)
    experiment = Experiment(
        training=splits.training,
        validation=splits.validation,
        testing=splits.testing,
        protocol="paper",
        device=device,
        **arguments,
    )
    with contextlib.suppress(Enough):
        experiment.run(training_kwargs={"callbacks": watch}, use_tqdm=False)
    size = experiment.recipe.batch_size
    return size * steps / (watch.times[2 * steps] - watch.times[steps]), 5 * size / replay(watch.calls)


def transcription_rate(name, device):
    splits = dataset(name)
    trainer = Trainer(splits.training.merge(splits.validation), device)
    trainer.step()
    return trainer, 4 * BATCH_SIZE / seconds(lambda: [trainer.step() for _ in range(4)], repeats=2)


def training(device):
    trainer, plain = transcription_rate("wd50k", device)
    a = torch.randn(2048, 2048, device=device)
    peak = 2 * 2048**3 / seconds(lambda: (a @ a).sum().item(), repeats=5)
    yield "the transcription, GFLOP/s", "`torch.mm` in float32", plain * trainer.flops_per_query / 1e9, peak / 1e9, True
    rates = {}
    for preset, steps in (("paper", 20), ("default", 100)):
        rates[preset], alone = training_rates("wd50k", device, steps, preset=preset)
        yield f"Hy-Transformer `{preset}`, WD50K, training queries/s", "the transcription", rates[preset], plain, True
        if device == "cpu":
            yield "the same", "its matrix products alone", rates[preset], alone, True
    single = training_rates("wd50k", device, 100, training_loop_kwargs={"precision": "float32"})[0]
    yield "the same in float32", "bfloat16", single, rates["default"], True


def ranking(device):
    splits = dataset("wd50k")
    model = HyTransformer(triples_factory=splits.training, random_seed=0).to(device)
    known = [splits.training.mapped_triples, splits.validation.mapped_triples]

    def evaluate():
        HyperEvaluator().evaluate(model, splits.testing.mapped_triples, additional_filter_triples=known, use_tqdm=False)

    with recorded_products() as calls:
        evaluate()
    queries = 2 * splits.testing.num_triples
    if device == "cpu":
        yield (
            "Hy-Transformer, WD50K, ranking queries/s",
            "its matrix products alone",
            queries / seconds(evaluate),
            queries / replay(calls),
            True,
        )


def paper_budget(device):
    """What a fiftieth of the transcription's 400 epochs is on this machine."""
    for name in ("wd50k100", "wd50k", "jf17k", "wikipeople"):
        trainer, rate = transcription_rate(name, device)
        whole = 400 * len(trainer.tokens) / rate / 60
        yield f"a fiftieth of 400 epochs, {name}, minutes", "the transcription", whole / 50, whole, False
