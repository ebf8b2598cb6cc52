"""Rows of the speed table for the time to a validation MRR of 0.30 on FB15k-237. Measuring it is off the clock."""

import time
from itertools import count

import torch
from common import dataset
from pykeen.models import ComplEx
from pykeen.training import LCWATrainingLoop
from pykeen.training.callbacks import TrainingCallback

import pykeen_hyper

GOAL = 0.30
#: PyKEEN is stopped after this many times our own time.
PATIENCE = 10


def validation_mrr(model):
    splits = dataset("fb15k237")
    known = [splits.training.mapped_triples, splits.testing.mapped_triples]
    results = pykeen_hyper.HyperEvaluator().evaluate(
        model, splits.validation.mapped_triples, additional_filter_triples=known, use_tqdm=False
    )
    return results.get_metric("mrr")


def ours(device):
    """The shortest run of the default recipe that gets there, with its teacher."""
    splits = dataset("fb15k237")
    data = {"training": splits.training, "validation": splits.validation, "testing": splits.validation}
    for epochs in count(1):
        result = pykeen_hyper.pipeline(**data, epochs=epochs, stopper=None, device=device, use_tqdm=False)
        if (mrr := validation_mrr(result.model)) >= GOAL:
            return result.train_seconds, mrr


class Finish(TrainingCallback):
    def __init__(self, limit):
        super().__init__()
        self.limit, self.seconds, self.mrr, self.start = limit, 0, 0, time.perf_counter()

    def post_epoch(self, **_):
        self.seconds += time.perf_counter() - self.start
        self.mrr = validation_mrr(self.model)
        self.training_loop._should_stop = self.mrr >= GOAL or self.seconds > self.limit
        self.start = time.perf_counter()


def theirs(device, limit, *, dim=64, rate=0.01, decay=0.0, batch_size=512):
    """ComplEx, which PyKEEN scores by matrix product, with reciprocal relations and a softmax over all entities."""
    plain = dataset("fb15k237").training
    training = plain.with_statements(plain.statements, inverse=True)
    model = ComplEx(triples_factory=training, embedding_dim=dim, loss="crossentropy", regularizer="no", random_seed=0)
    for table in (*model.entity_representations, *model.relation_representations):
        table.initializer = lambda weights: torch.nn.init.normal_(weights, std=0.1)
    optimizer = torch.optim.AdamW(model.to(device).get_grad_params(), lr=rate, weight_decay=decay)
    loop = LCWATrainingLoop(
        model=model, triples_factory=training, optimizer=optimizer, automatic_memory_optimization=False
    )
    finish = Finish(limit)
    loop.train(training, num_epochs=1000, batch_size=batch_size, callbacks=finish, use_tqdm=False)
    return finish.seconds, finish.mrr


def rows(device):
    our_seconds, our_mrr = ours(device)
    their_seconds, their_mrr = theirs(device, PATIENCE * our_seconds)
    yield f"seconds to MRR {GOAL:.2f}", "PyKEEN's ComplEx", our_seconds, their_seconds, False
    yield "the MRR by then", "PyKEEN's ComplEx", our_mrr, their_mrr, True
