"""The calls whose checkpoints are in fixtures/checkpoint-1/0.2.0. That release wrote each after its first epoch."""

import numpy as np
from pykeen.pipeline import pipeline

import pykeen_hyper

_PAIRS = [(f"e{i}", f"e{(i * i + step) % 23}") for i in range(23) for step in (1, 5, 9)]
MIRRORED = [row for a, b in _PAIRS for row in ([a, "owns", b], [b, "owned by", a])]
QUALIFIED = [[a, "met", b, "via", f"e{i % 4}"] for i, (a, b) in enumerate(_PAIRS)]
GROWN = [["a newcomer", "knows", "person 1"]]
GROWN += [[f"person {i}", "born in", f"city {city}"] for i in range(12) for city in range(4)]

_HRS = {"embedding_dim": 4, "teacher_dim": 4, "split_threshold": 5}
_SHARED = {"epochs": 3, "use_tqdm": False, "random_seed": 0, "device": "cpu"}
_EXACT = {"training_loop_kwargs": {"precision": "float32"}}


def train(name, folder, fixtures, **changes):
    """Returns the loss of each epoch, and the test MRR."""
    if name == "stock":
        triples = np.array(MIRRORED)
        training = pykeen_hyper.StatementFactory.from_labeled_triples(triples)
        saving = {"checkpoint_directory": folder, "checkpoint_name": "checkpoint", "checkpoint_frequency": 0}
        result = pipeline(
            training=training.take(range(120)),
            testing=training.take(range(120, 138)),
            model="DistMultHRS",
            model_kwargs=_HRS,
            training_loop="hyper",
            evaluator="hyper",
            lr_scheduler="exponential",
            lr_scheduler_kwargs={"gamma": 0.5},
            training_kwargs=saving,
            **_SHARED | changes,
        )
        return result.losses, result.get_metric("mrr")
    arguments = {
        "mirrored": {"training": MIRRORED, "model_kwargs": _HRS, **_EXACT},
        "paper": {"training": MIRRORED, "model_kwargs": _HRS, "preset": "paper", "model": "TransHHRS"},
        "transformer": {"training": QUALIFIED, "model_kwargs": {"embedding_dim": 4, "hidden_dim": 4}, **_EXACT},
        "continued": {"training": GROWN, "init_from": fixtures / "format-1" / "hrs", **_EXACT},
    }[name]
    metrics = pykeen_hyper.train(folder, resume=True, **_SHARED | arguments | changes).metrics
    return metrics["history"]["loss"], metrics.get("model_only", metrics["test"])["mrr"]
