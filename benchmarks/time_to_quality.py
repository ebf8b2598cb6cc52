"""Rows of the speed table for the time to a validation MRR of 0.30 on FB15k-237. Measuring it is off the clock."""

import time
from itertools import count

import torch
from common import apart, dataset
from pykeen.models import ComplEx
from pykeen.training import LCWATrainingLoop
from pykeen.training.callbacks import TrainingCallback

import pykeen_hyper

GOAL = 0.30


def validation_mrr(model):
    splits = dataset("fb15k237")
    known = [splits.training.mapped_triples, splits.testing.mapped_triples]
    results = pykeen_hyper.HyperEvaluator().evaluate(
        model, splits.validation.mapped_triples, additional_filter_triples=known, use_tqdm=False
    )
    return results.get_metric("mrr")


def ours(device, variant):
    """The shortest run of the default recipe that gets there, with its teacher."""
    splits = dataset("fb15k237")
    data = {"training": splits.training, "validation": splits.validation, "testing": splits.validation}
    for epochs in count(1):
        result = pykeen_hyper.pipeline(
            **data, model_kwargs={"variant": variant}, epochs=epochs, stopper=None, device=device, use_tqdm=False
        )
        if (mrr := validation_mrr(result.model)) >= GOAL:
            return result.train_seconds, mrr


class Finish(TrainingCallback):
    def __init__(self):
        super().__init__()
        self.seconds, self.mrr, self.start = 0, 0, time.perf_counter()

    def post_epoch(self, **_):
        self.seconds += time.perf_counter() - self.start
        self.mrr = validation_mrr(self.model)
        self.training_loop._should_stop = self.mrr >= GOAL
        self.start = time.perf_counter()


def theirs(device, *, dim=64, rate=0.02, decay=0.2, batch_size=256, epochs=4):
    """ComplEx, which PyKEEN scores by matrix product, with reciprocal relations and a softmax over all entities."""
    plain = dataset("fb15k237").training
    training = plain.with_statements(plain.statements, inverse=True)
    start = {
        f"{kind}_initializer": lambda weights: torch.nn.init.normal_(weights, std=0.1)
        for kind in ("entity", "relation")
    }
    model = ComplEx(
        triples_factory=training, embedding_dim=dim, loss="crossentropy", regularizer=None, random_seed=0, **start
    )
    loop = LCWATrainingLoop(
        model=model.to(device),
        triples_factory=training,
        optimizer="adam",
        optimizer_kwargs={"lr": rate, "weight_decay": decay, "decoupled_weight_decay": True},
        lr_scheduler="linear",
        lr_scheduler_kwargs={"start_factor": 1, "end_factor": 0, "total_iters": epochs},
        automatic_memory_optimization=False,
    )
    finish = Finish()
    loop.train(training, num_epochs=epochs, batch_size=batch_size, callbacks=finish, use_tqdm=False)
    return finish.seconds, finish.mrr


def rows(device):
    their_seconds, their_mrr = apart(theirs, device)
    for variant in ("full", "base"):
        seconds, mrr = apart(ours, device, variant)
        work = f'DistMultHRS, `variant="{variant}"`, seconds to MRR {GOAL:.2f}'
        yield work, "PyKEEN's ComplEx", seconds, their_seconds, False
    yield "the latter's MRR by then", "PyKEEN's ComplEx", mrr, their_mrr, True
