"""Time and peak memory on a synthetic power-law graph, at a tenth of the size and at a million entities."""

import gc
import tempfile
import time
from contextlib import contextmanager
from unittest import mock

from common import apart, now, peak_gigabytes, run_groups, seconds

import pykeen_hyper
from pykeen_hyper.engine.training import Trainer
from pykeen_hyper.graph.synthetic import power_law


@contextmanager
def timed_epochs(rates, steps):
    """Note each epoch's queries per second, without its validation. It ends early if ``steps`` are given."""
    run_epoch = Trainer._epoch

    def timed(trainer, epoch, order):
        order = order[: steps and steps * trainer.batch_size]
        start, loss = now(), run_epoch(trainer, epoch, order)
        rates.append(len(order) / (now() - start))
        return loss

    with mock.patch.object(Trainer, "_epoch", timed):
        yield


def use(folder, device):
    start, run = time.perf_counter(), pykeen_hyper.load(folder, device=device)
    best = run.predict("e1", "r1", None).entity[0]
    return (
        time.perf_counter() - start,
        seconds(lambda: run.predict("e2", "r1", None)),
        seconds(lambda: run.explain("e1", "r1", best)),
        seconds(lambda: run.add([["new", "r1", best]])),
    )


def measure(model, entities, steps, device):
    """An epoch of the default recipe, its validation, evidence, the test and saving; then using the run."""
    statements = power_law(entities, 10 * entities, qualified=0.15 * (model == "HyTransformer"))
    labels = ({f"{kind}{i}": i for i in range(count)} for kind, count in (("e", entities), ("r", 500)))
    factory = pykeen_hyper.StatementFactory(statements, *labels)
    with tempfile.TemporaryDirectory() as folder, timed_epochs(rates := [], steps):
        start = time.perf_counter()
        metrics = pykeen_hyper.train(
            folder,
            training=factory,
            model=model,
            epochs=1,
            device=device,
            use_tqdm=False,
        ).metrics
        whole = time.perf_counter() - start
        del factory, statements
        gc.collect()
        uses = use(folder, device)
    times = (rates[0], metrics["evidence_seconds"], metrics["evaluate_seconds"], whole, *uses)
    return model, f"{entities:,}", *(f"{value:,.{int(value < 10)}f}" for value in times), f"{peak_gigabytes():.1f}"


def row(model, entities, steps):
    return lambda device: [apart(measure, model, entities, steps, device)]


if __name__ == "__main__":
    header = (
        "model",
        "entities",
        "training queries/s",
        "evidence, s",
        "test, s",
        "all of `train`, s",
        "load and predict, s",
        "predict again, s",
        "explain, s",
        "add, s",
        "peak GB",
    )
    run_groups(
        __doc__,
        header,
        {
            f"{name}-{size}{suffix}": row(name, size, steps)
            for name in ("DistMultHRS", "HyTransformer")
            for size in (100_000, 1_000_000)
            for suffix, steps in (("", None), ("-start", 300))
        },
    )
