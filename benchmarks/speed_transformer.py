"""Rows of the speed table for Hy-Transformer."""

import contextlib
from unittest import mock

import torch
from common import after_each_step, dataset, now, seconds
from transcription import BATCH_SIZE, Trainer

from pykeen_hyper import HyperEvaluator, HyTransformer
from pykeen_hyper.engine.precision import fastest_dtype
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


class Stopwatch:
    """Times some steps after as many to warm up, then records the products of five more."""

    def __init__(self, steps):
        self.steps, self.done, self.times, self.recording = steps, 0, [], contextlib.ExitStack()

    def __call__(self):
        self.done += 1
        if self.done in (self.steps, 2 * self.steps):
            self.times.append(now())
        if self.done == 2 * self.steps:
            self.calls = self.recording.enter_context(recorded_products())
        if self.done == 2 * self.steps + 5:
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
    with contextlib.suppress(Enough), after_each_step(watch):
        experiment.run(use_tqdm=False)
    size = experiment.recipe.batch_size
    return size * steps / (watch.times[1] - watch.times[0]), 5 * size / replay(watch.calls)


def transcription_rate(name, device):
    splits = dataset(name)
    trainer = Trainer(splits.training.merge(splits.validation), device)
    trainer.step()
    steps = 4 if device == "cpu" else 40
    return trainer, steps * BATCH_SIZE / seconds(lambda: [trainer.step() for _ in range(steps)], repeats=2)


def training(device):
    trainer, plain = transcription_rate("wd50k", device)
    a = torch.randn(2048, 2048, device=device)
    peak = 2 * 2048**3 / seconds(lambda: a @ a, repeats=5)
    yield "the transcription, GFLOP/s", "`torch.mm` in float32", plain * trainer.flops_per_query / 1e9, peak / 1e9, True
    fastest = str(fastest_dtype(torch.device(device))).removeprefix("torch.")
    for preset, steps in (("paper", 20), ("default", 100)):
        for precision in dict.fromkeys((fastest, "float32")):
            settings = {"preset": preset, "training_loop_kwargs": {"precision": precision}}
            rate, alone = training_rates("wd50k", device, steps if device == "cpu" else 300, **settings)
            work = f"Hy-Transformer `{preset}` in {precision}, WD50K, training queries/s"
            yield work, "the transcription in float32", rate, plain, True
            if device == "cpu" and precision == fastest:
                yield "the same", "its matrix products alone", rate, alone, True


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
