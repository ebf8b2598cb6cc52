"""Time and peak memory on a synthetic power-law graph, at a tenth of the size and at a million entities."""

import tempfile
import time
from contextlib import contextmanager
from unittest import mock

from common import apart, now, peak_gigabytes, run_groups, seconds

import pykeen_hyper
from pykeen_hyper.engine.training import Trainer
from pykeen_hyper.graph.synthetic import power_law


@contextmanager
def short_epochs(rates):
    """End an epoch after 300 steps, as all steps cost the same, and note their queries per second."""
    run_epoch = Trainer._epoch

    def short(trainer, epoch, order):
        start, order = now(), order[: 300 * trainer.batch_size]
        loss = run_epoch(trainer, epoch, order)
        rates.append(len(order) / (now() - start))
        return loss

    with mock.patch.object(Trainer, "_epoch", short):
        yield


def measure(model, entities, device):
    """The start of the default recipe, its validation, the test, saving, loading and a first prediction."""
    statements = power_law(entities, 10 * entities, qualified=0.15 * (model == "HyTransformer"))
    labels = ({f"{kind}{i}": i for i in range(count)} for kind, count in (("e", entities), ("r", 500)))
    factory = pykeen_hyper.StatementFactory(statements, *labels)
    with tempfile.TemporaryDirectory() as folder, short_epochs(rates := []):
        start = time.perf_counter()
        metrics = pykeen_hyper.train(
            folder,
            training=factory,
            model=model,
            epochs=1,
            evidence=False,
            device=device,
            use_tqdm=False,
        ).metrics
        whole = time.perf_counter() - start
        del factory, statements
        answer = seconds(lambda: pykeen_hyper.load(folder, device=device).predict("e1", "r1", None))
    times = (rates[0], metrics["evaluate_seconds"], whole, answer)
    return model, f"{entities:,}", *(f"{value:,.{int(value < 10)}f}" for value in times), f"{peak_gigabytes():.1f}"


def sizes(model):
    def rows(device):
        for entities in (100_000, 1_000_000):
            yield apart(measure, model, entities, device)

    return rows


if __name__ == "__main__":
    header = (
        "model",
        "entities",
        "training queries/s",
        "test, s",
        "all of `train`, s",
        "load and predict, s",
        "peak GB",
    )
    run_groups(__doc__, header, {name: sizes(name) for name in ("DistMultHRS", "HyTransformer")})
